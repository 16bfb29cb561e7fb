"""Telling hosts which of the workspaces that Stead did not make have tasks, so that they take checkpoints there."""

from collections import defaultdict
from concurrent.futures import Future

from stead.desktopnode.runtime.core import DesktopCore
from stead.messages import codec
from stead.messages.checkpoint import NoteTasks
from stead.messages.errors import Unsupported
from stead.messages.workspace import WORKSPACE, Origin, WorkspaceKind

# Most worktrees are made by Stead. SQLite passes over those, which is faster than decoding them.
_MADE = codec.encode("origin") + codec.encode(Origin.MADE)
_TASKS = """
    SELECT b.host, b.resource_id, t.id, b.active FROM tasks t JOIN bindings b ON b.owner_id = t.id
    JOIN mirror m ON m.host = b.host AND m.id = b.resource_id WHERE m.listing = 'listed' AND NOT instr(m.body, ?)
"""


class TaskNotices:
    """It compares the tasks with the mirror, so a notice that was not sent, or was lost, is sent the next time."""

    def __init__(self, core: DesktopCore) -> None:
        self._core = core
        self._too_old: set[str] = set()  # the epochs of hosts that lack the verb

    def tell(self) -> None:
        """Tells the hosts that are connected, and waits for them."""
        sent: list[tuple[str, Future[None]]] = []
        for host, verb in self._due():
            connection = self._core.connections.get(host)
            position = connection.session.position if connection and connection.is_reachable else None
            if connection and position and position.epoch not in self._too_old:
                sent.append((position.epoch, connection.send(verb)))
        self._too_old.update(epoch for epoch, answer in sent if isinstance(answer.exception(), Unsupported))

    def _due(self) -> list[tuple[str, NoteTasks]]:
        tasks: defaultdict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
        for host, workspace_id, task_id, is_active in self._core.store.rows(_TASKS, _MADE):
            tasks[host, workspace_id][task_id] = is_active
        due = []
        for (host, workspace_id), own in tasks.items():
            row = self._core.rows.get(host, workspace_id)
            if row and (record := row.body(WORKSPACE)) and record.kind is not WorkspaceKind.DIRECTORY:
                present = [key for key, is_active in own.items() if is_active and key not in record.task_ids]
                gone = [key for key, is_active in own.items() if not is_active and key in record.task_ids]
                due += [(host, NoteTasks(workspace_id, present, gone))] if present or gone else []
        return due
