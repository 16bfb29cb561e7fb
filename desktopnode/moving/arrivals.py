"""The worktree that a move makes on its target, for as long as the task is not yet bound to it.

It is remembered by an inactive binding, which keeps no delete from it.
"""

import uuid
from contextlib import AbstractContextManager, suppress

from stead._locking import locked
from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.sync.bindings import MOVE_OWNER
from stead.desktopnode.sync.rows import MirrorRow
from stead.desktopnode.tasks.creation import intend_worktree
from stead.messages.errors import Busy
from stead.messages.workspace import WORKSPACE, MovedAway, WorktreeSpec


class Arrivals(Feature):
    """Each change joins the caller's transaction."""

    def of(self, task_id: str) -> MirrorRow | None:
        rows = (self._core.rows.get(*key) for key in self._core.bindings.of(MOVE_OWNER + task_id))
        return next((row for row in rows if row and not row.is_tombstone), None)

    def intend(self, task_id: str, host: str, spec: WorktreeSpec, workspace_id: str | None) -> str:
        workspace_id = workspace_id or str(uuid.uuid4())
        intend_worktree(self._core.rows, host, workspace_id, spec)
        self._core.bindings.bind(MOVE_OWNER + task_id, host, workspace_id)
        self._core.bindings.set_active(MOVE_OWNER + task_id, False)
        return workspace_id

    def forget(self, task_id: str) -> None:
        self._core.bindings.release(MOVE_OWNER + task_id)

    def discard(self, task_id: str) -> MirrorRow | None:
        """Tombstones it, unless a task has begun to use it."""
        with self._core.store.write():
            row = self.of(task_id)
            self.forget(task_id)
            if not (row and (record := row.body(WORKSPACE))) or self._core.bindings.owners(row.host, row.id):
                return None
            name = f"{record.spec.name if record.spec else ''} (unfinished move)"
            self._core.write_tombstone(row, name=name, moved=MovedAway(task_id))
        self._hosts.wake(row.host)
        return row

    def discard_abandoned(self) -> None:
        for owner_id in self._core.bindings.owners_like(MOVE_OWNER):
            with suppress(Busy), self.in_turn(task_id := owner_id.removeprefix(MOVE_OWNER)):
                self.discard(task_id)

    def in_turn(self, task_id: str) -> AbstractContextManager[None]:
        """It only spares a rival its work: the transaction that rebinds the task checks all again."""

        def refuse() -> None:
            raise Busy("Another command is moving that task.", hint=f"stead show {task_id[:8]}")

        return locked(self._core.claims / f"move-{task_id}", refuse)

    def owner_of(self, entity_id: str) -> None:
        return None

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        self.discard(owner_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        """The task comes back where it was."""
