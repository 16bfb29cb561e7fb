"""Deleted tasks and projects. The desktop file holds them, whether or not a host's trash has anything of theirs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import DeletedTaskRow
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.trash.item import TrashItem
from stead.messages.process import PROCESS
from stead.messages.quantities import counted
from stead.messages.subjects import LOCAL_HOST
from stead.messages.trash import Held, Unsaved

if TYPE_CHECKING:
    from stead.desktopnode.conversations.cascade import ConversationCascade

_NO_FILES = Unsaved(0, 0, 0, 0)


class DeletedEntities(Feature):
    def __init__(
        self, foundation: Foundation, resources: Resources, conversations: Callable[[], ConversationCascade]
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._conversations = conversations

    def items(self, on_hosts: Sequence[TrashItem]) -> Iterator[TrashItem]:
        """A task whose worktree is among `on_hosts` goes by that item, and one that went with its project by that."""
        held = {(item.host, item.workspace_id) for item in on_hosts if not item.partly_emptied}
        projects, tasks = self._catalog.projects.deleted(), self._catalog.tasks.deleted()
        for task in tasks:
            went_along = task.project_id in projects and projects[task.project_id].deleted_at == task.deleted_at
            if (task.host, task.workspace_id) not in held and not went_along:
                yield self._task_item(task)
        for project in projects.values():
            roots = self._core.bindings.of(project.id)
            yield TrashItem(
                id=project.id,
                name=project.name,
                holds=Held.PROJECT,
                host=roots[0][0] if roots else LOCAL_HOST,
                project=project.name,
                deleted_at=moment(project.deleted_at),
                pending=any((row := self._core.rows.get(*root)) and row.is_tombstone for root in roots),
                path=self._catalog.projects.unregistered_path(*roots[0]) if roots else None,
                unsaved=_NO_FILES,
                bytes=0,
                note=self._contents([task for task in tasks if task.project_id == project.id], with_tasks=True),
            )

    def erase_with(self, entry: TrashItem) -> None:
        """The tasks that used its worktree go in the transaction in which the mirror learns that it was emptied."""
        for task in self._catalog.tasks.deleted(host=entry.host, workspace_id=entry.workspace_id):
            self._catalog.tasks.set(task.id, erased_with=entry.id)

    def erase(self, item: TrashItem) -> bool:
        """Returns whether it was still deleted. The schema's triggers take all that belongs to it."""
        if item.holds is Held.TASK:
            if tasks := self._catalog.tasks.deleted(id=item.id):
                self._conversations().remove_with(item.id)
                self._catalog.tasks.erase(item.id)
            return bool(tasks)
        if item.id not in self._catalog.projects.deleted():
            return False
        tasks = self._catalog.tasks.deleted(project_id=item.id)
        for task in tasks:
            self._conversations().remove_with(task.id)
        workspaces = {(task.host, task.workspace_id) for task in tasks}
        for host, root_id in self._core.bindings.of(item.id):
            workspaces |= {
                (host, each) for each in (root_id, *self._catalog.projects.unregistered_members(host, root_id))
            }
        self._remove_strays(workspaces)
        self._catalog.projects.erase(item.id)
        return True

    def _remove_strays(self, workspaces: set[tuple[str, str]]) -> None:
        """A host keeps the logs of the workspaces that it has let go of, for a restore."""
        for host, workspace_id in workspaces:
            if self._core.rows.get(host, workspace_id) is None:
                for row in self._core.rows.mentioning(PROCESS.name, host, workspace_id):
                    if (record := row.body(PROCESS)) and record.workspace_id == workspace_id and not record.is_live:
                        self._resources.delete(row.id, host=host)

    def _task_item(self, task: DeletedTaskRow) -> TrashItem:
        return TrashItem(
            id=task.id,
            name=task.name,
            holds=Held.TASK,
            host=task.host,
            project=task.project,
            deleted_at=moment(task.deleted_at),
            unsaved=_NO_FILES,
            bytes=0,
            note=self._contents([task], with_tasks=False),
        )

    def _contents(self, tasks: Sequence[DeletedTaskRow], *, with_tasks: bool) -> str:
        conversations = sum(len(self._conversations().table.ids_of(task.id, task.deleted_at)) for task in tasks)
        counts = {"task": len(tasks) if with_tasks else 0, "conversation": conversations}
        contents = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        return contents and f"It has {contents}."
