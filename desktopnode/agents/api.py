"""`desk.agents`."""

import uuid
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.conversations.commands import check_prompt
from stead.desktopnode.conversations.processes import ConversationProcesses
from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.preferences.agents import NamedAgent
from stead.desktopnode.preferences.reading import UserSettings
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.processes.starting import StartOptions
from stead.messages.errors import InvalidInput, NameTaken, NotFound
from stead.messages.hints import pasteable
from stead.messages.kinds import check_id
from stead.messages.lists import require_command_list
from stead.messages.terminal import TerminalSize

_USUAL_TERMINAL = TerminalSize()


class Agents(Feature):
    def __init__(
        self,
        foundation: Foundation,
        processes: Processes,
        conversations: ConversationProcesses,
        settings: Callable[[], UserSettings],
    ) -> None:
        super().__init__(foundation)
        self._processes = processes
        self._conversations = conversations
        self._settings = settings

    def get(self, task_id: str) -> Process | None:
        """Returns the task's agent, running or not, or None if it has had none."""
        task = self._catalog.tasks.require(task_id)
        processes = self._processes.list(task.workspace_id, host=task.host) if task.workspace_id else []
        return next((each for each in reversed(processes) if each.agent_of == task.id), None)

    def conversation(self, task_id: str) -> Conversation | None:
        """Returns the conversation of the task's latest agent, or None."""
        table, last = self._conversations.table, self.get(task_id)
        if last and (state := self._conversations.importer.states.get(last.id)):
            return table.get(state.conversation_id)
        return next((each for each in table.of(task_id) if each.of_agent), None)

    def check(self, command: Sequence[str] = (), *, agent: str | None = None, prompt: str | None = None) -> str | None:
        """Raises what `start` would for these, before a task is made. Returns the named agent that is meant."""
        require_command_list(command)
        if command and agent is not None:
            raise InvalidInput("Give a command or a named agent, and not both.", hint="")
        check_prompt(prompt)
        return None if command else self._settings().agent(agent)[0]

    def start(
        self,
        task_id: str,
        command: Sequence[str] = (),
        *,
        agent: str | None = None,
        prompt: str | None = None,
        resume: bool = False,
        unattended: bool = False,
        script: str | None = None,
        name: str | None = None,
        subfolder: str = "",
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = _USUAL_TERMINAL,
        open_input: bool = True,
        followed: bool = False,
        skip_setup: bool = False,
        process_id: str | None = None,
        owner_id: str | None = None,
    ) -> Process:
        """Starts the task's agent, in place of one that has ended. Raises `NameTaken` while that one runs.

        It is a command as given, a script, the `agent` of that name in the user's settings, or else their default
        agent. It gets a new conversation, which begins with `prompt`. With `resume`, the last agent goes on in its own.
        `unattended` runs it with no terminal and no input, unless it is a named agent with no command for that. The
        other options are those of `desk.processes.start`. A host of 0.1 runs it as any other process, with no
        `agent_of`.
        """
        task = self._catalog.tasks.require(task_id)
        options = StartOptions(
            process_id=check_id(process_id or str(uuid.uuid4())),
            script=script,
            name=name,
            subfolder=subfolder,
            env=env,
            terminal=terminal,
            open_input=open_input,
            followed=followed,
            skip_setup=skip_setup,
            owner_id=owner_id,
        )
        self._refuse_second(task, options.process_id)
        if resume:
            if command or script or agent is not None:
                raise InvalidInput("An agent is resumed as it was started, so give no other.", hint="")
            check_prompt(prompt)
            return self._conversations.resume(self._resumable(task), options, prompt)
        if script is None:
            agent = self.check(command, agent=agent, prompt=prompt)
        else:
            self.check([script, *command], agent=agent, prompt=prompt)
        named = NamedAgent(command=tuple(command)) if agent is None else self._settings().agents[agent]
        if unattended and (agent is None or named.unattended):
            options = replace(options, terminal=None, open_input=False)
        first = (unattended and named.unattended) or named.command
        return self._conversations.begin(task, agent, named, first, options, prompt)

    def restart(
        self,
        task_id: str,
        command: Sequence[str] = (),
        *,
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = _USUAL_TERMINAL,
    ) -> Process:
        """Stops the task's agent, and starts this command or else resumes the same agent, at the workspace's root."""
        require_command_list(command)
        task = self._catalog.tasks.require(task_id)
        if task.host:
            self._hosts.catch_up(task.host)
        last, conversation = self.get(task_id), self.conversation(task_id)
        resume = bool(not command and conversation and conversation.command)
        if not (command or resume) and (last is None or last.script):
            raise _nothing_to_repeat(task, f"ran the script {last.script}" if last else "was never started")
        if last:
            self._processes.stop(last.id)
        command = command or (last.command if last and not resume else ())
        return self.start(task_id, command, resume=resume, env=env, terminal=terminal)

    def _refuse_second(self, task: Task, process_id: str) -> None:
        """The host would too, but only after a conversation had been made."""
        if (last := self.get(task.id)) and last.is_live and last.id != process_id:
            self._hosts.catch_up(last.host)
            if (last := self.get(task.id)) and last.is_live:
                raise NameTaken(f"Its agent, {last.name}, is still running.", hint=f"stead stop {last.id[:8]}")

    def _resumable(self, task: Task) -> Conversation:
        if conversation := self.conversation(task.id):
            return conversation
        raise _nothing_to_repeat(task, "has no conversation")


def _nothing_to_repeat(task: Task, cause: str) -> NotFound:
    hint = pasteable("stead run", task.name, as_agent=True, then=["COMMAND"])
    return NotFound(f"The agent of {task.name!r} {cause}, so there is no command to repeat.", hint=hint)
