"""The processes that carry conversations: at most one at a time for each, and none running after its delete."""

import uuid
from collections.abc import Mapping
from typing import Any

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.conversations.table import Conversation, ConversationTable
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.sync.rows import ListingState
from stead.messages.errors import InvalidInput, NotReady
from stead.messages.process import RemoveProcess, StopProcess

_ID_ARGUMENT = "{id}"


class ConversationProcesses(Feature):
    def __init__(
        self, foundation: Foundation, table: ConversationTable, resources: Resources, processes: Processes
    ) -> None:
        super().__init__(foundation)
        self.table = table
        self._resources = resources
        self._processes = processes

    def start(self, conversation_id: str, resume: bool, env: Mapping[str, str], **options: Any) -> Process:
        options["env"] = {**env, "STEAD_CONVERSATION_ID": conversation_id}
        conversation = self.table.require(conversation_id)
        if last := self._live(conversation):
            self._hosts.catch_up(last.host)
        if last := self._live(conversation):
            # A replay starts nothing new, and finishes a start that got no answer.
            return self._start(conversation, last.id, last.command, options)
        # Two callers that race arrive at the same id, and so at one process.
        process_id = uuid.uuid5(uuid.UUID(conversation.id), str(len(conversation.process_ids)))
        return self._start(conversation, str(process_id), _command(conversation, resume), options)

    def remove(self, conversation_id: str) -> None:
        """Tombstones its processes, whose logs go with them."""
        for host, process_id in self._core.bindings.of(conversation_id):
            if (row := self._core.rows.get(host, process_id)) and row.delete_verb != RemoveProcess.verb:
                self._resources.delete(process_id, host=host)
        self._core.bindings.release(conversation_id)

    def remove_with(self, task_id: str) -> None:
        """For a deleted task that is being erased."""
        for task in self._catalog.tasks.deleted(id=task_id):
            for conversation_id in self.table.ids_of(task.id, task.deleted_at):
                self.remove(conversation_id)

    def _suspend(self, conversation_id: str) -> None:
        """Has its processes stopped, now or when their host is back, and keeps their logs and the way back to them."""
        for host, process_id in self._core.bindings.of(conversation_id):
            if (row := self._core.rows.get(host, process_id)) and not row.is_tombstone:
                # Only a removal also holds off a start that is still on its way.
                verb = StopProcess if row.listing == ListingState.LISTED else RemoveProcess
                self._core.tombstones.write(host, verb(process_id))
                self._hosts.wake(host)
        self._core.bindings.set_active(conversation_id, False)

    def owner_of(self, entity_id: str) -> str | None:
        return conversation.task_id if (conversation := self.table.get(entity_id)) else None

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        """Only hides them, so that it costs the same however many messages they have, and a restore finds them."""
        for conversation_id in self.table.ids_of(owner_id, None):
            self.table.set(conversation_id, deleted_at=deleted_at)
            self._suspend(conversation_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        for conversation_id in self.table.ids_of(owner_id, deleted_at):
            self.table.set(conversation_id, deleted_at=None)
            self._core.bindings.set_active(conversation_id, True)
            for host, process_id in self._core.bindings.of(conversation_id):
                if (row := self._core.rows.get(host, process_id)) and (row.wanted_at or 0) >= deleted_at:
                    self._core.tombstones.withdraw(host, process_id)

    def _live(self, conversation: Conversation) -> Process | None:
        last = self._processes.get(conversation.process_ids[-1]) if conversation.process_ids else None
        return last if last and last.is_live and not last.delete_pending else None

    def _start(
        self, conversation: Conversation, process_id: str, command: tuple[str, ...], options: Mapping[str, Any]
    ) -> Process:
        task = self._catalog.tasks.require(conversation.task_id)
        if task.workspace_id is None:
            raise NotReady(f"The task {task.name!r} has no workspace to run in.")
        try:
            process = self._processes.start(
                task.workspace_id, command, process_id=process_id, owner_id=conversation.id, **options
            )
        finally:
            # A delete that came just before the binding was made could not see this process.
            if was_deleted := self.table.get(conversation.id) is None:
                with self._core.store.write():
                    (self._suspend if self.table.has_row(conversation.id) else self.remove)(conversation.id)
        if was_deleted:
            raise self.table.not_found(conversation.id)
        return process


def _command(conversation: Conversation, resume: bool) -> tuple[str, ...]:
    command = (resume and conversation.resume_command) or conversation.command
    if not command:
        raise InvalidInput(
            f"The conversation {conversation.title!r} has no command to start.",
            hint=f"stead conversation edit {conversation.id[:8]} -- COMMAND",
        )
    return tuple(conversation.id if argument == _ID_ARGUMENT else argument for argument in command)
