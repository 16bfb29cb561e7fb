"""`desk.trash`: what hosts hold of deleted worktrees and branches, and the deletes that are still pending."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from stead.desktopnode.resources.api import PendingDelete, Resource
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.workspaces.view import Outcome
from stead.messages.branch import BRANCH
from stead.messages.errors import NotFound, SteadError
from stead.messages.trash import TRASH, Held, MeasureTrashEntry, TrashRecord, Unsaved
from stead.messages.workspace import WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode
    from stead.desktopnode.trash.restoring import Restoration

_PROJECT_OF = """
    SELECT p.name FROM bindings b JOIN projects p ON p.id = b.owner_id
    WHERE b.host = ? AND b.resource_id = ? ORDER BY b.active DESC, p.deleted_at DESC LIMIT 1
"""


class TrashItem(msgspec.Struct, frozen=True, kw_only=True):
    id: str  # of the trash entry; while the delete is pending, of the worktree or branch itself
    name: str
    holds: Held
    host: str
    project: str | None = None
    deleted_at: datetime
    pending: bool = False  # its host has not carried the delete out yet
    emptying: bool = False  # its host has not emptied it yet
    repository_id: str | None = None
    repository_path: str = ""
    workspace_id: str | None = None  # the id that it had
    path: str | None = None  # where it was
    location: str | None = None  # where its files are now, on its host
    branch: str | None = None
    deleted_branch: str | None = None
    unsaved: Unsaved = Unsaved()
    bytes: int | None = None  # None until the host has measured it
    compacted: bool = False
    note: str = ""
    problem: str = ""  # why it cannot be restored now
    outcome: Outcome | None = None


class Trash:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk

    def list(self, *, host: str | None = None) -> builtins.list[TrashItem]:
        """Newest first, from the mirror."""
        held = map(self._held, self._desk.resources.list(TRASH, host=host))
        pending = filter(None, map(self._pending, self._desk.resources.pending(host)))
        return sorted((*held, *pending), key=lambda item: item.deleted_at, reverse=True)

    def total_bytes(self) -> int:
        return sum(record.bytes or 0 for row in self._desk.core.rows.of_kind(TRASH.name) if (record := row.body(TRASH)))

    def measure(self, items: Iterable[TrashItem]) -> None:
        """Has their hosts count size and unsaved work now. Where that fails, what was known stays."""
        for item in items:
            if not item.pending and not item.problem:
                with suppress(SteadError):
                    self._desk.hosts.call(item.host, MeasureTrashEntry(item.id))

    def find(self, name: str, *, among: Iterable[TrashItem] | None = None) -> TrashItem:
        """By what it was called, its old path, branch or id, or its id in the trash. The most recent one wins."""
        from stead.desktopnode.trash.finding import Clue, best_match

        if item := best_match(name, [(Clue.of(item), item) for item in (self.list() if among is None else among)]):
            return item
        raise NotFound(f"Nothing in the trash matches {name!r}.", hint="stead trash")

    def restore(self, name: str, *, on_stage: Callable[[str], None] | None = None) -> Restoration:
        """Undoes the most recent delete of that name: a worktree with its task, a branch, a task or a project.

        A delete that is still pending is withdrawn, which needs no host. If a restore is cut short, call it again.
        """
        from stead.desktopnode.trash.restoring import Restorer

        return Restorer(self._desk, on_stage).restore(name)

    def empty(self, items: Iterable[TrashItem] | None = None) -> builtins.list[TrashItem]:
        """Writes a tombstone for each, by default for all, and returns those. Pending deletes are left alone.

        It never waits for a host; `desk.resources.wait_deleted` follows each tombstone.
        """
        with self._desk.core.store.write():
            chosen = [
                item
                for item in (self.list() if items is None else items)
                if self._desk.resources.get(TRASH, item.id, host=item.host)
            ]
            for item in chosen:
                self._desk.resources.delete(item.id, host=item.host)
        return chosen

    def _held(self, entry: Resource[TrashRecord]) -> TrashItem:
        record = entry.record or TrashRecord(Held.UNKNOWN, entry.id, 0, "", problem="Its record is unreadable.")
        fields = msgspec.structs.asdict(record)
        fields["deleted_at"] = moment(record.deleted_at)
        return TrashItem(
            **fields,
            id=entry.id,
            host=entry.host,
            project=self._project(entry.host, record.repository_id),
            emptying=entry.delete_pending,
            outcome=entry.outcome,
        )

    def _pending(self, delete: PendingDelete) -> TrashItem | None:
        item = TrashItem(
            id=delete.id,
            name=delete.name,
            holds=Held.BRANCH,
            host=delete.host,
            deleted_at=delete.since,
            pending=True,
            outcome=delete.outcome,
        )
        branch = self._desk.resources.get(BRANCH, delete.id, host=delete.host)
        if branch and (record := branch.record):
            project = self._project(delete.host, record.repository_id)
            return msgspec.structs.replace(
                item, project=project, repository_id=record.repository_id, branch=record.name
            )
        workspace = self._desk.workspaces.get(delete.id, host=delete.host)
        if workspace is None or workspace.kind is not WorkspaceKind.WORKTREE:
            return None
        git = workspace.git
        return msgspec.structs.replace(
            item,
            holds=Held.WORKTREE,
            project=workspace.project or self._project(delete.host, workspace.repository_id),
            repository_id=workspace.repository_id,
            workspace_id=workspace.id,
            path=workspace.path,
            location=workspace.path,
            branch=git.branch if git else workspace.own_branch,
            unsaved=Unsaved(git.changed_files, git.untracked_files, None, git.unique_commits) if git else Unsaved(),
        )

    def _project(self, host: str, repository_id: str | None) -> str | None:
        name: str | None = self._desk.core.store.value(_PROJECT_OF, host, repository_id)
        return name
