"""The processes that carry conversations: at most one at a time for each, and none running after its delete."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.conversations.cascade import ConversationCascade
from stead.desktopnode.conversations.commands import arguments, check_prompt
from stead.desktopnode.conversations.importing import Importer
from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.preferences.agents import NamedAgent
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.processes.starting import ProcessStarter, StartOptions
from stead.desktopnode.storage.commands import encode_command
from stead.messages.errors import InvalidInput, NotReady, TooLarge
from stead.messages.naming import numbered
from stead.messages.said import CONVERSATION_VARIABLE

if TYPE_CHECKING:
    from stead.desktopnode.preferences.reading import UserSettings

_TITLE_CHARS = 60


def next_process_id(conversation: Conversation) -> str:
    """Two callers that race arrive at the same id, and so at one process."""
    return str(uuid.uuid5(uuid.UUID(conversation.id), str(len(conversation.process_ids))))


class ConversationProcesses(Feature):
    """The `owner_id` of the options is bound to the process besides the conversation."""

    def __init__(
        self,
        foundation: Foundation,
        cascade: ConversationCascade,
        processes: Processes,
        starter: ProcessStarter,
        settings: Callable[[], "UserSettings"],
    ) -> None:
        super().__init__(foundation)
        self.cascade, self.table = cascade, cascade.table
        self.importer = Importer(foundation, self.table)
        self._processes = processes
        self._starter = starter
        self._settings = settings

    def start(self, conversation: Conversation, options: StartOptions, prompt: str | None, *, resume: bool) -> Process:
        check_prompt(prompt)
        if last := self._live(conversation):
            self._hosts.catch_up(last.host)
        if last := self._live(conversation):
            if not self._core.rows.is_listed(last.host, last.id):  # a replay finishes a start that got no answer
                return self._start(conversation, last.command, replace(options, process_id=last.id), prompt)
            if prompt:
                cause = f"{last.name} is carrying it already, and takes no prompt now."
                raise InvalidInput(cause, hint=f"stead send {last.id[:8]} TEXT")
            return last
        return (self.resume if resume else self._run)(conversation, options, prompt)

    def resume(self, conversation: Conversation, options: StartOptions, prompt: str | None) -> Process:
        """An agent keeps its sessions on its machine. Without one that it can have, it begins anew."""
        if any("{session}" in word for word in conversation.resume_command):
            host = self._catalog.tasks.require(conversation.task_id).host
            for last_host, process_id in self._core.bindings.of(conversation.id)[-1:]:
                if last_host == host:
                    self.importer.import_from(host, process_id)
                else:
                    self.table.set(conversation.id, session_id=None)
            conversation = self.table.require(conversation.id)
        return self._run(
            conversation, options, prompt, () if conversation.lacks_session else conversation.resume_command
        )

    def begin(
        self,
        task: Task,
        name: str | None,
        agent: NamedAgent,
        first: Sequence[str],
        options: StartOptions,
        prompt: str | None,
    ) -> Process:
        """Starts a task's agent in a new conversation. A start that was refused leaves none."""
        self._hosts.reach(_workspace_of(task)[0])
        with self._core.store.write():
            if state := self.importer.states.get(options.process_id):
                conversation_id = state.conversation_id
            else:
                conversation_id = self._insert(task, name, agent, options.script)
                self.importer.states.add(options.process_id, conversation_id, prompt)
        try:
            return self._run(self.table.require(conversation_id), options, prompt, first, is_verbatim=name is None)
        except BaseException:
            with self._core.store.write():
                if (made := self.table.get(conversation_id)) and not (made.process_ids or made.message_count):
                    self.table.erase(conversation_id)
            raise

    def _live(self, conversation: Conversation) -> Process | None:
        last = self._processes.get(conversation.process_ids[-1]) if conversation.process_ids else None
        return last if last and last.is_live and not last.delete_pending else None

    def _insert(self, task: Task, name: str | None, agent: NamedAgent, script: str | None) -> str:
        command = encode_command(())
        with suppress(TooLarge):  # a host takes longer ones than a conversation keeps
            command = command if script else encode_command(agent.command)
        stem = name or script or PurePath(agent.command[0]).name
        stem = "".join(filter(str.isprintable, stem))[:_TITLE_CHARS].strip() or "agent"
        taken = {each.title for each in self.table.of(task.id)}
        title = next(each for each in numbered(stem) if each not in taken)
        conversation_id = self.table.insert(task.id, title, command, encode_command(agent.resume)).id
        self.table.set(conversation_id, of_agent=True, agent=name, is_verbatim=name is None)
        return conversation_id

    def _run(
        self,
        conversation: Conversation,
        options: StartOptions,
        prompt: str | None,
        command: Sequence[str] = (),
        *,
        is_verbatim: bool = False,
    ) -> Process:
        """By default it runs the conversation's own command."""
        if not command:
            command, is_verbatim = conversation.command, self.table.is_verbatim(conversation.id)
        if not (command or options.script):
            raise InvalidInput(
                f"The conversation {conversation.title!r} has no command to start.",
                hint=f"stead conversation edit {conversation.id[:8]} -- COMMAND",
            )
        agent = self._settings().agent(conversation.agent)[1] if conversation.agent else None
        values = {"id": conversation.id} | ({"session": conversation.session_id} if conversation.session_id else {})
        with self._core.store.write():
            if options.process_id not in self.table.require(conversation.id).process_ids:
                self.importer.states.add(options.process_id, conversation.id, prompt)
        if agent:
            options = replace(options, env={**dict.fromkeys(agent.clears, ""), **(options.env or {})})
        return self._start(
            conversation, arguments(command, agent, {} if is_verbatim else values, prompt), options, prompt
        )

    def _start(
        self, conversation: Conversation, command: Sequence[str], options: StartOptions, prompt: str | None
    ) -> Process:
        task = self._catalog.tasks.require(conversation.task_id)
        host, workspace_id = _workspace_of(task)
        own = replace(
            options, owner_id=conversation.id, env={**(options.env or {}), CONVERSATION_VARIABLE: conversation.id}
        )
        if options.owner_id:
            self._core.bindings.bind(options.owner_id, host, options.process_id)
        try:
            self._starter.start(workspace_id, command, own, agent_of=task.id if conversation.of_agent else None)
            process = self._processes.require(options.process_id)
        finally:
            if options.owner_id and self._core.rows.get(host, options.process_id) is None:
                self._core.bindings.unbind(options.owner_id, host, options.process_id)
            # A delete that came just before the binding was made could not see this process.
            if was_deleted := self.table.get(conversation.id) is None:
                with self._core.store.write():
                    is_restorable = self.table.has_row(conversation.id)
                    (self.cascade.suspend if is_restorable else self.cascade.remove)(conversation.id)
        if was_deleted:
            raise self.table.not_found(conversation.id)
        if prompt:
            self.importer.record(process.id)
        return process


def _workspace_of(task: Task) -> tuple[str, str]:
    if task.host is None or task.workspace_id is None:
        raise NotReady(f"The task {task.name!r} has no workspace to run in.")
    return task.host, task.workspace_id
