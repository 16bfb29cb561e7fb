"""`desk.trash`: deleted worktrees, branches, tasks and projects, and the deletes that are still pending."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.resources.api import PendingDelete, Resource, Resources
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.trash.entities import DeletedEntities
from stead.desktopnode.trash.item import TrashItem
from stead.messages.branch import BRANCH
from stead.messages.errors import NotFound, SteadError
from stead.messages.trash import TRASH, Held, MeasureTrashEntry, TrashRecord, Unsaved
from stead.messages.workspace import DeleteWorktree, WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.trash.restoring import Restoration, Restorer


class Trash(Feature):
    def __init__(
        self,
        foundation: Foundation,
        resources: Resources,
        entities: DeletedEntities,
        new_restorer: Callable[[], Restorer],
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._entities = entities
        self._new_restorer = new_restorer

    def list(self, *, host: str | None = None) -> builtins.list[TrashItem]:
        """Lists what was deleted, newest first, from the mirror."""
        held = map(self._held, self._resources.list(TRASH, host=host))
        pending = filter(None, map(self._pending, self._resources.pending(host)))
        on_hosts = [*held, *pending]
        here = (item for item in self._entities.items(on_hosts) if host in (None, item.host))
        return sorted((*on_hosts, *here), key=lambda item: item.deleted_at, reverse=True)

    def entry_of(self, workspace_id: str, *, host: str) -> TrashItem | None:
        """Returns the entry that holds this deleted worktree, or None. It reads no other."""
        for row in self._core.rows.mentioning(TRASH.name, host, workspace_id):
            entry = self._resources.get(TRASH, row.id, host=host)
            if entry and entry.record and entry.record.workspace_id == workspace_id:
                return self._held(entry)
        return None

    def total_bytes(self) -> int:
        """Returns the size of all that the hosts have measured in their trash."""
        return sum(record.bytes or 0 for row in self._core.rows.of_kind(TRASH.name) if (record := row.body(TRASH)))

    def measure(self, items: Iterable[TrashItem]) -> None:
        """Has their hosts count size and unsaved work now. Where that fails, what was known stays."""
        for item in items:
            if item.is_on_host and not item.pending and not item.problem:
                with suppress(SteadError):
                    self._hosts.call(item.host, MeasureTrashEntry(item.id))

    def find(self, name: str, *, among: Iterable[TrashItem] | None = None) -> TrashItem:
        """Finds the most recent item by what it was called, its old path, branch or id, or its id in the trash."""
        from stead.desktopnode.trash.finding import Aliases, best_match

        if item := best_match(name, [Aliases.of(item, item) for item in (self.list() if among is None else among)]):
            return item
        raise NotFound(f"Nothing in the trash matches {name!r}.", hint="stead trash")

    def restore(self, name: str, *, on_stage: Callable[[str], None] | None = None) -> Restoration:
        """Undoes the most recent delete of that name: a worktree with its task, a branch, a task or a project.

        A delete that is still pending is withdrawn, which needs no host. If a restore is cut short, call it again.
        """
        return self._new_restorer().restore(name, on_stage)

    def empty(self, items: Iterable[TrashItem] | None = None) -> builtins.list[TrashItem]:
        """Empties these items, by default all, and returns those that it took. Pending deletes stay.

        It never waits for a host; `desk.resources.wait_deleted` follows each tombstone. A task or a project is erased
        at once with its conversations, and the tasks of a worktree are once its host has emptied it.
        """
        self._catalog.subtasks.require_person("empty the trash")
        with self._core.store.write():
            chosen = [item for item in (self.list() if items is None else items) if self._empty(item)]
        self._core.scrubber.try_to_scrub()
        return chosen

    def _empty(self, item: TrashItem) -> bool:
        if not item.is_on_host:
            return not item.pending and self._entities.erase(item)
        if self._resources.get(TRASH, item.id, host=item.host) is None:
            return False
        self._resources.delete(item.id, host=item.host)
        self._entities.erase_with(item)
        return True

    def _held(self, entry: Resource[TrashRecord]) -> TrashItem:
        record = entry.record or TrashRecord(Held.UNKNOWN, entry.id, 0, "", problem="Its record is unreadable.")
        fields = msgspec.structs.asdict(record)
        fields["deleted_at"] = moment(record.deleted_at)
        return TrashItem(
            **fields,
            id=entry.id,
            host=entry.host,
            project=self._catalog.projects.last_name_for(entry.host, record.repository_id)
            or self._catalog.projects.name_at(entry.host, record.repository_path),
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
        branch = self._resources.get(BRANCH, delete.id, host=delete.host)
        if branch and (record := branch.record):
            project = self._catalog.projects.last_name_for(delete.host, record.repository_id)
            return msgspec.structs.replace(
                item, project=project, repository_id=record.repository_id, branch=record.name
            )
        workspace = self._catalog.workspaces.get(delete.id, host=delete.host)
        if workspace is None or workspace.kind is not WorkspaceKind.WORKTREE:
            return None
        git, row = workspace.git, self._core.rows.get(delete.host, delete.id)
        asked = row.deletion(DeleteWorktree) if row else None
        commits = git.commits_lost(asked.branch if asked else None) if git else None
        return msgspec.structs.replace(
            item,
            holds=Held.WORKTREE,
            project=workspace.project or self._catalog.projects.last_name_for(delete.host, workspace.repository_id),
            repository_id=workspace.repository_id,
            workspace_id=workspace.id,
            path=workspace.path,
            location=workspace.path,
            branch=git.branch if git else workspace.own_branch,
            unsaved=Unsaved(git.changed_files, git.untracked_files, None, commits) if git else Unsaved(),
        )
