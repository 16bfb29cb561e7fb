"""Bringing deleted tasks and projects back. Everything here joins the caller's transaction and needs no host."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from stead.desktopnode.naming.names import MAX_NAME_CHARS
from stead.desktopnode.tasks.table import TaskTable

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode

_ROOM_FOR_SUFFIX_CHARS = 20


class DeletedTask(NamedTuple):
    id: str
    name: str
    project_id: str
    project: str
    deleted_at: float
    host: str
    workspace_id: str


class DeletedProject(NamedTuple):
    id: str
    name: str
    deleted_at: float


class Revival:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._core = desk.core
        self._store = desk.core.store
        self.notes: list[str] = []

    def tasks(self, condition: str = "true", *bindings: object) -> list[DeletedTask]:
        """Newest first. The condition names tasks `t` and bindings `b`."""
        rows = self._store.rows(
            "SELECT t.id, t.name, p.id, p.name, t.deleted_at, b.host, b.resource_id"
            " FROM tasks t JOIN projects p ON p.id = t.project_id JOIN bindings b ON b.owner_id = t.id"
            f" WHERE t.deleted_at IS NOT NULL AND {condition} ORDER BY t.deleted_at DESC",
            *bindings,
        )
        return list(map(DeletedTask._make, rows))

    def projects(self, condition: str = "true", *bindings: object) -> list[DeletedProject]:
        rows = self._store.rows(
            f"SELECT id, name, deleted_at FROM projects WHERE deleted_at IS NOT NULL AND {condition}"
            " ORDER BY deleted_at DESC",
            *bindings,
        )
        return list(map(DeletedProject._make, rows))

    def revive_last_users(self, host: str, workspace_id: str) -> None:
        """The tasks that were deleted last of those on a workspace, unless one still uses it."""
        if not self._core.bindings.owners(host, workspace_id):
            users = self.tasks("b.host = ? AND b.resource_id = ?", host, workspace_id)
            for task in users:
                if task.deleted_at == users[0].deleted_at:
                    self.revive_task(task.id)

    def revive_task(self, task_id: str) -> None:
        task = next(iter(self.tasks("t.id = ?", task_id)), None)
        if task is None:
            return
        project_id = self.revive_project(task.project_id)
        name = self._free_name("task", task.name, lambda name: TaskTable(self._core).named(project_id, name))
        self._store.change(
            "UPDATE tasks SET deleted_at = NULL, name = ?, project_id = ? WHERE id = ?", name, project_id, task.id
        )
        self._reactivate(task.id, task.deleted_at)

    def revive_owner(self, host: str, repository_id: str) -> None:
        """The project that the repository last belonged to, unless it belongs to one now."""
        bound = "id IN (SELECT owner_id FROM bindings WHERE host = ? AND resource_id = ?)"
        for project in self.projects(bound, host, repository_id)[:1]:
            self.revive_project(project.id)

    def revive_project(self, project_id: str) -> str:
        """Returns the project that stands for it now: another, if its repository was added again meanwhile."""
        project = next(iter(self.projects("id = ?", project_id)), None)
        if project is None:
            return project_id
        roots = self._core.bindings.of(project_id)
        heirs = (owner for root in roots for owner in self._core.bindings.owners(*root))
        if heir := next(filter(self._desk.projects.get, heirs), None):
            return heir
        taken = {other.name for other in self._desk.projects.list()}
        name = self._free_name("project", project.name, taken.__contains__)
        self._store.change("UPDATE projects SET deleted_at = NULL, name = ? WHERE id = ?", name, project_id)
        self._reactivate(project_id, project.deleted_at)
        return project_id

    def _reactivate(self, owner_id: str, deleted_at: float) -> None:
        self._core.bindings.set_active(owner_id, True)
        for dependents in self._desk.dependents:
            dependents.revive_with(owner_id, deleted_at)

    def _free_name(self, of: str, name: str, is_taken: Callable[[str], object]) -> str:
        if not is_taken(name):
            return name
        stem = f"{name[: MAX_NAME_CHARS - _ROOM_FOR_SUFFIX_CHARS]}-restored"
        numbered = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        free = next(candidate for candidate in numbered if not is_taken(candidate))
        self.notes.append(f"Another {of} is called {name} now, so this one is called {free}.")
        return free
