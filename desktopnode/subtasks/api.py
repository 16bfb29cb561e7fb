"""`desk.subtasks`."""

import hashlib
import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import msgspec

from stead._locking import locked
from stead.desktopnode.agents.api import Agents
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.subtasks import SubtaskOrigin
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.processes.api import Process
from stead.desktopnode.processes.terminals import Terminals
from stead.desktopnode.storage.commands import encode_command
from stead.desktopnode.tasks.api import Tasks
from stead.messages.errors import InvalidInput, NotAllowed, NotFound, NotReady
from stead.messages.status import UNFINISHED_STATUSES

_LOCK_POLL_S = 0.05


class StartedSubtask(msgspec.Struct, frozen=True):
    task: Task
    agent: Process | None  # None if it has been removed since
    is_repeat: bool  # an earlier call had done it all


class Subtasks(Feature):
    """A process that these calls start or type into can neither approve scripts nor empty the trash."""

    def __init__(
        self, foundation: Foundation, tasks_for: Callable[[SubtaskOrigin], Tasks], agents: Agents, terminals: Terminals
    ) -> None:
        super().__init__(foundation)
        self._tasks_for = tasks_for
        self._agents = agents
        self._terminals = terminals
        self._table = self._catalog.subtasks

    def ancestors(self) -> dict[str, tuple[str, ...]]:
        """Returns, by the id of each sub-task, deleted or not, the id of its parent, of that one's parent and so on."""
        return self._table.ancestors()

    def start(
        self,
        project_id: str,
        name: str,
        command: Sequence[str] = (),
        *,
        parent_id: str | None = None,
        agent: str | None = None,
        prompt: str | None = None,
    ) -> StartedSubtask:
        """Creates a task and starts its agent. The same call again finishes that, or returns it, until it is deleted.

        With `parent_id` it starts from that task's branch, on its host, and so lands there. Its agent is then by
        default the parent's named one. Raises `TooMany` past 20 sub-tasks below one task, or past 100 in an hour. Those
        without a parent count together in each project.
        """
        encode_command(command)
        if not (command or agent or prompt):
            raise InvalidInput("A sub-task needs a prompt, an agent or a command.")
        origin = SubtaskOrigin(parent_id, _digest(project_id, name, [*command], agent, prompt))
        agent = self._checked_agent(command, agent, prompt, parent_id)
        with self._alone(project_id, name):
            task = self._created(project_id, name, origin)
            request = self._table.begin(task.id, origin.request, str(uuid.uuid4()))
            if not request.is_done:
                self._hosts.catch_up(task.host or "")
                if self._agents.get(task.id) is None:
                    self._agents.start(task.id, command, agent=agent, prompt=prompt, process_id=request.process_id)
                self._table.finish(task.id, origin.request)
            return StartedSubtask(task, self._agents.get(task.id), bool(request.is_done))

    def answer(
        self, task_id: str, request_id: str, text: str = "", *, enter: bool = True, keys: Sequence[str] = ()
    ) -> bool:
        """Types into the task's agent, as `desk.terminals.send` does. Returns False if the same call had done that."""
        if (agent := self._agents.get(task_id)) is None:
            raise NotFound(f"{self._catalog.tasks.require(task_id).name!r} has no agent to answer.")
        digest = _digest(request_id, text, enter, [*keys])
        with self._alone(task_id):  # or two answers would be typed into one line
            request = self._table.begin(task_id, digest, agent.id)
            if not request.is_done:
                self._terminals.send(request.process_id, text, enter=enter, keys=keys, request_id=digest)
                self._table.finish(task_id, digest)
            return not request.is_done

    def _checked_agent(
        self, command: Sequence[str], agent: str | None, prompt: str | None, parent_id: str | None
    ) -> str | None:
        if parent_id and not command and agent is None and (parents := self._agents.conversation(parent_id)):
            agent = parents.agent
        return self._agents.check(command, agent=agent, prompt=prompt)

    def _created(self, project_id: str, name: str, origin: SubtaskOrigin) -> Task:
        create = self._tasks_for(origin).create
        if task_id := self._table.made_for(origin):
            task = self._catalog.tasks.require(task_id)
            workspace = self._catalog.workspaces.get(task.workspace_id, task.host)
            if not (workspace and workspace.status in UNFINISHED_STATUSES):
                return task
            return create(project_id, task.name, host=task.host, fetch=not origin.parent_id)
        if origin.parent_id is None:
            return create(project_id, name)
        parent = self._catalog.tasks.require(origin.parent_id)
        if parent.project_id != project_id:
            raise NotAllowed(f"A sub-task of {parent.name!r} belongs to its project, {parent.project!r}.")
        self._hosts.refresh([parent.host] if parent.host else [])
        workspace = self._catalog.workspaces.of_task(parent)
        if workspace.git and (workspace.git.operation or not workspace.git.branch):
            cause = f"has an unfinished {workspace.git.operation}" if workspace.git.operation else "is on no branch"
            raise NotReady(f"{parent.name!r} {cause}, so a sub-task would have nowhere to land.", hint="git status")
        return create(project_id, name, host=parent.host, base="HEAD", from_workspace_id=workspace.id, fetch=False)

    def _alone(self, *subject: str) -> AbstractContextManager[None]:
        return locked(self._core.claims / _digest(*subject), lambda: self._core.journal.pause(_LOCK_POLL_S))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
