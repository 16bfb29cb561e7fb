"""What the keys do to the selected row. Each only calls the API; the screen changes when the events arrive."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from textual.app import App

from stead import AsyncDesktopNode, AttentionState, Overview, SetupState, SteadError, WorkspaceKind
from stead.desktopnode.apps.dashboard.alerts import Alerts
from stead.desktopnode.apps.dashboard.answering import Answers
from stead.desktopnode.apps.dashboard.dialogs import Notice
from stead.desktopnode.apps.dashboard.history import open_history
from stead.desktopnode.apps.dashboard.landing import Landings
from stead.desktopnode.apps.dashboard.moving import move
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.processes import Processes
from stead.desktopnode.apps.dashboard.rows import Row, TrashRow
from stead.desktopnode.apps.dashboard.starting import Starts
from stead.desktopnode.apps.dashboard.text import explained
from stead.desktopnode.apps.dashboard.trash import Trash
from stead.desktopnode.apps.dashboard.updating import Updates
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import printable


class Actions:
    def __init__(
        self,
        app: App[Any],
        desk: AsyncDesktopNode,
        overview: Overview,
        palette: Palette,
        alerts: Alerts,
        select_task: Callable[[str], None],
    ) -> None:
        self.bench = bench = Workbench(app, desk, overview, select_task)
        self._trash = trash = Trash(bench)
        self._landings = landings = Landings(bench)
        updates, starts, processes = Updates(bench), Starts(bench), Processes(bench, alerts)
        # These only put a screen up, and the next key waits for that.
        self._openers: dict[str, Callable[[Row], Awaitable[None]]] = {
            "new": starts.new_task,
            "start_agent": starts.start_agent,
            "answer": Answers(bench).open,
            "attach": processes.attach,
            "shell": processes.shell,
            "history": lambda row: open_history(bench, palette, row),
            "land": landings.land,
            "unland": landings.unland,
            "update": updates.update,
            "push": updates.push,
            "pull": updates.pull,
        }
        self._errands: dict[str, Callable[[Row], Coroutine[Any, Any, None]]] = {
            "mark_seen": processes.mark_seen,
            "stop": processes.stop,
            "logs": processes.logs,
            "open_port": processes.open_port,
            "approve": processes.approve,
            "delete": trash.delete,
            "restore": trash.restore,
            "retry": trash.retry,
            "untrack": trash.untrack,
            "empty": trash.empty,
            "empty_all": trash.empty_all,
            "move": lambda row: move(bench, row),
            "copy_path": self._copy_path,
            "sync": self._sync,
        }

    async def do(self, name: str, row: Row) -> None:
        if name in self._openers:
            try:
                await self._openers[name](row)
            except SteadError as error:
                await self.bench.app.push_screen(Notice("That did not work", explained(error)))
        else:
            self.bench.begin(self._errands[name](row))

    def offered(self, row: Row) -> list[tuple[str, str]]:
        """The keys that apply to this row, the most pressing first."""
        overview = self.bench.overview
        if row.pending(overview):
            return [("r", "retry"), ("x", "untrack anyway"), ("u", "restore")]
        if isinstance(row, TrashRow):
            return [("u", "restore"), ("e", "empty"), ("E", "empty all")]
        undoing = {("u", "undo"): self._trash.can_undo}
        if (workspace := row.workspace(overview)) is None:
            applicable: dict[tuple[str, str], object] = {("n", "new"): True, **undoing}
            applicable["d", "delete"] = row.task(overview) or row.project(overview)
        else:
            task, git, attention = row.task(overview), workspace.git, workspace.attention
            is_worktree = workspace.kind is WorkspaceKind.WORKTREE
            landing, update = self._landings.state(workspace), self.bench.activities.get(workspace.id, "")
            is_stopped = is_worktree and wording.awaits_solving(git)
            is_idle = is_worktree and not (wording.operation(git) or update)
            applicable = {
                ("U", "go on"): is_stopped and not update,
                ("L", landing): landing,
                ("", update): update,
                ("T", "approve"): workspace.setup is SetupState.NEEDS_TRUST,
                ("i", "answer"): workspace.active,
                ("m", "seen"): attention and attention.state in (AttentionState.FINISHED, AttentionState.FAILED),
                **undoing,
                ("a", "attach"): workspace.active,
                ("o", "open port"): workspace.listening_ports,
                ("L", "land"): is_idle and git and (git.ahead or git.dirty) and not landing,
                ("U", "update"): is_idle and git and git.behind,
                ("A", "agent"): task
                and not any(each.agent_of == task.id and each.is_live for each in workspace.processes),
                ("n", "new"): True,
                ("t", "shell"): True,
                ("d", "delete"): True,
            }
        return [key for key, applies in applicable.items() if applies]

    async def _copy_path(self, row: Row) -> None:
        if workspace := row.workspace(self.bench.overview):
            self.bench.app.copy_to_clipboard(printable(workspace.path))
            self.bench.tell(f"Copied {workspace.path}")

    async def _sync(self, row: Row) -> None:
        await self.bench.desk.sync()
        self.bench.tell(wording.in_sync(await self.bench.desk.hosts.list()))
