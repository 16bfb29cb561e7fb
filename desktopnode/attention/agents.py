"""`desk.agents`."""

from collections.abc import Mapping, Sequence

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.processes.api import Process, Processes
from stead.messages.errors import NotFound, NotReady
from stead.messages.hints import pasteable
from stead.messages.process import TerminalSize

_USUAL_TERMINAL = TerminalSize()


class Agents(Feature):
    def __init__(self, foundation: Foundation, processes: Processes) -> None:
        super().__init__(foundation)
        self._processes = processes

    def get(self, task_id: str) -> Process | None:
        """Returns the task's agent, running or not, or None if it has had none."""
        task = self._catalog.tasks.require(task_id)
        processes = self._processes.list(task.workspace_id, host=task.host) if task.workspace_id else []
        return next((each for each in reversed(processes) if each.agent_of == task.id), None)

    def start(
        self,
        task_id: str,
        command: Sequence[str] = (),
        *,
        script: str | None = None,
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = _USUAL_TERMINAL,
        skip_setup: bool = False,
        process_id: str | None = None,
    ) -> Process:
        """Starts the task's agent, in place of one that has ended. Raises `NameTaken` while that one runs.

        The same `process_id` again starts nothing. A host of 0.1 runs it as any other process, with no `agent_of`.
        """
        return self._processes.start(
            _workspace_id(self._catalog.tasks.require(task_id)),
            command,
            script=script,
            env=env,
            terminal=terminal,
            open_input=True,
            skip_setup=skip_setup,
            process_id=process_id,
            agent_of=task_id,
        )

    def restart(
        self,
        task_id: str,
        command: Sequence[str] = (),
        *,
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = _USUAL_TERMINAL,
    ) -> Process:
        """Stops the task's agent, and starts this command or else the same one, at the workspace's root."""
        task = self._catalog.tasks.require(task_id)
        if task.host:
            self._hosts.catch_up(task.host)
        last = self.get(task_id)
        if not command and (last is None or last.script):
            cause = f"ran the script {last.script}" if last else "was never started"
            hint = pasteable("stead run", task.name, as_agent=True, then=["COMMAND"])
            raise NotFound(f"The agent of {task.name!r} {cause}, so there is no command to repeat.", hint=hint)
        if last:
            self._processes.stop(last.id)
        return self.start(task_id, command or (last.command if last else ()), env=env, terminal=terminal)


def _workspace_id(task: Task) -> str:
    if task.workspace_id is None:
        raise NotReady(f"The task {task.name!r} has no workspace to run in.")
    return task.workspace_id
