"""The processes that carry conversations: at most one at a time for each, and none running after its delete."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.conversations.cascade import ConversationCascade
from stead.desktopnode.conversations.commands import arguments, check_prompt
from stead.desktopnode.conversations.importing import Importer
from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.naming.names import numbered
from stead.desktopnode.preferences.agents import NamedAgent
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.storage.commands import encode_command
from stead.messages.errors import InvalidInput, NotReady, TooLarge
from stead.messages.said import CONVERSATION_VARIABLE

if TYPE_CHECKING:
    from stead.desktopnode.preferences.reading import UserSettings

_TITLE_CHARS = 60


class Launch(NamedTuple):
    process_id: str
    options: Mapping[str, Any]  # of `Processes.start`
    prompt: str | None = None
    owner_id: str | None = None  # an entity that is bound to the process, besides the conversation


class ConversationProcesses(Feature):
    def __init__(
        self,
        foundation: Foundation,
        cascade: ConversationCascade,
        processes: Processes,
        settings: Callable[[], "UserSettings"],
    ) -> None:
        super().__init__(foundation)
        self.cascade, self.table = cascade, cascade.table
        self.importer = Importer(foundation, self.table)
        self._processes = processes
        self._settings = settings

    def start(self, conversation_id: str, resume: bool, prompt: str | None, options: Mapping[str, Any]) -> Process:
        check_prompt(prompt)
        conversation = self.table.require(conversation_id)
        if last := self._live(conversation):
            self._hosts.catch_up(last.host)
        if last := self._live(conversation):
            if not self.importer.is_listed(last.host, last.id):  # a replay finishes a start that got no answer
                return self._start(conversation, last.command, Launch(last.id, options, prompt))
            if prompt:
                cause = f"{last.name} is carrying it already, and takes no prompt now."
                raise InvalidInput(cause, hint=f"stead send {last.id[:8]} TEXT")
            return last
        # Two callers that race arrive at the same id, and so at one process.
        process_id = uuid.uuid5(uuid.UUID(conversation.id), str(len(conversation.process_ids)))
        launch = Launch(str(process_id), options, prompt)
        return self.resume(conversation, launch) if resume else self._run(conversation, launch)

    def resume(self, conversation: Conversation, launch: Launch) -> Process:
        """An agent keeps its sessions on its machine. Without one that it can have, it begins anew."""
        if any("{session}" in word for word in conversation.resume_command):
            host = self._catalog.tasks.require(conversation.task_id).host
            for last_host, process_id in self._core.bindings.of(conversation.id)[-1:]:
                if last_host == host:
                    self.importer.import_from(host, process_id)
                else:
                    self.table.set(conversation.id, session_id=None)
            conversation = self.table.require(conversation.id)
        return self._run(conversation, launch, () if conversation.lacks_session else conversation.resume_command)

    def begin(self, task: Task, name: str | None, agent: NamedAgent, first: Sequence[str], launch: Launch) -> Process:
        """Starts a task's agent in a new conversation. A start that was refused leaves none."""
        self._hosts.reach(_workspace_of(task)[0])
        with self._core.store.write():
            state = self.importer.states.get(launch.process_id)
            conversation_id = state.conversation_id if state else self._insert(task, name, agent, launch)
        try:
            return self._run(self.table.require(conversation_id), launch, first, is_verbatim=name is None)
        except BaseException:
            with self._core.store.write():
                if (made := self.table.get(conversation_id)) and not (made.process_ids or made.message_count):
                    self.table.erase(conversation_id)
            raise

    def _live(self, conversation: Conversation) -> Process | None:
        last = self._processes.get(conversation.process_ids[-1]) if conversation.process_ids else None
        return last if last and last.is_live and not last.delete_pending else None

    def _insert(self, task: Task, name: str | None, agent: NamedAgent, launch: Launch) -> str:
        script, command = launch.options["script"], encode_command(())
        with suppress(TooLarge):  # a host takes longer ones than a conversation keeps
            command = command if script else encode_command(agent.command)
        stem = name or script or PurePath(agent.command[0]).name
        stem = "".join(filter(str.isprintable, stem))[:_TITLE_CHARS].strip() or "agent"
        taken = {each.title for each in self.table.of(task.id)}
        title = next(each for each in numbered(stem, "-{}") if each not in taken)
        conversation_id = self.table.insert(task.id, title, command, encode_command(agent.resume)).id
        self.table.set(conversation_id, of_agent=True, agent=name, is_verbatim=name is None)
        self.importer.states.add(launch.process_id, conversation_id, launch.prompt)
        return conversation_id

    def _run(
        self, conversation: Conversation, launch: Launch, command: Sequence[str] = (), *, is_verbatim: bool = False
    ) -> Process:
        """By default it runs the conversation's own command."""
        if not command:
            command, is_verbatim = conversation.command, self.table.is_verbatim(conversation.id)
        if not (command or launch.options.get("script")):
            raise InvalidInput(
                f"The conversation {conversation.title!r} has no command to start.",
                hint=f"stead conversation edit {conversation.id[:8]} -- COMMAND",
            )
        agent = self._settings().agent(conversation.agent)[1] if conversation.agent else None
        values = {"id": conversation.id} | ({"session": conversation.session_id} if conversation.session_id else {})
        with self._core.store.write():
            if launch.process_id not in self.table.require(conversation.id).process_ids:
                self.importer.states.add(launch.process_id, conversation.id, launch.prompt)
        if agent:
            env = dict.fromkeys(agent.clears, "") | dict(launch.options["env"] or {})
            launch = launch._replace(options={**launch.options, "env": env})
        return self._start(
            conversation, arguments(command, agent, {} if is_verbatim else values, launch.prompt), launch
        )

    def _start(self, conversation: Conversation, command: Sequence[str], launch: Launch) -> Process:
        task = self._catalog.tasks.require(conversation.task_id)
        host, workspace_id = _workspace_of(task)
        options = {**launch.options, "env": {**(launch.options["env"] or {}), CONVERSATION_VARIABLE: conversation.id}}
        if launch.owner_id:
            self._core.bindings.bind(launch.owner_id, host, launch.process_id)
        try:
            process = self._processes.start(
                workspace_id,
                command,
                process_id=launch.process_id,
                owner_id=conversation.id,
                agent_of=task.id if conversation.of_agent else None,
                **options,
            )
        finally:
            if launch.owner_id and self._core.rows.get(host, launch.process_id) is None:
                self._core.bindings.unbind(launch.owner_id, host, launch.process_id)
            # A delete that came just before the binding was made could not see this process.
            if was_deleted := self.table.get(conversation.id) is None:
                with self._core.store.write():
                    is_restorable = self.table.has_row(conversation.id)
                    (self.cascade.suspend if is_restorable else self.cascade.remove)(conversation.id)
        if was_deleted:
            raise self.table.not_found(conversation.id)
        if launch.prompt:
            self.importer.record(process.id)
        return process


def _workspace_of(task: Task) -> tuple[str, str]:
    if task.host is None or task.workspace_id is None:
        raise NotReady(f"The task {task.name!r} has no workspace to run in.")
    return task.host, task.workspace_id
