"""What a delete, a restore and an erasure do to conversations and their processes."""

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.resources.api import Resources
from stead.messages.process import RemoveProcess, StopProcess


class ConversationCascade(Feature):
    def __init__(self, foundation: Foundation, resources: Resources) -> None:
        super().__init__(foundation)
        self.table = ConversationTable(self._core)
        self._resources = resources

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

    def suspend(self, conversation_id: str) -> None:
        """Has its processes stopped, now or when their host is back, and keeps their logs and the way back to them."""
        for host, process_id in self._core.bindings.of(conversation_id):
            if (row := self._core.rows.get(host, process_id)) and not row.is_tombstone:
                # Only a removal also holds off a start that is still on its way.
                verb = StopProcess if row.is_listed else RemoveProcess
                self._core.tombstones.write(host, verb(process_id))
                self._hosts.wake(host)
        self._core.bindings.set_active(conversation_id, False)

    def owner_of(self, entity_id: str) -> str | None:
        return conversation.task_id if (conversation := self.table.get(entity_id)) else None

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        """Only hides them, so that it costs the same however many messages they have, and a restore finds them."""
        for conversation_id in self.table.ids_of(owner_id, None):
            self.table.set(conversation_id, deleted_at=deleted_at)
            self.suspend(conversation_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        for conversation_id in self.table.ids_of(owner_id, deleted_at):
            self.table.set(conversation_id, deleted_at=None)
            self._core.bindings.set_active(conversation_id, True)
            for host, process_id in self._core.bindings.of(conversation_id):
                if (row := self._core.rows.get(host, process_id)) and (row.wanted_at or 0) >= deleted_at:
                    self._core.tombstones.withdraw(host, process_id)
