"""Bringing deleted tasks and projects back. Everything here joins the caller's transaction and needs no host."""

from collections.abc import Callable, Sequence

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.deletion.api import Dependents
from stead.desktopnode.naming.names import MAX_NAME_CHARS
from stead.messages.naming import numbered

_ROOM_FOR_SUFFIX_CHARS = 20


class Undeleter(Feature):
    def __init__(self, foundation: Foundation, dependents: Callable[[], Sequence[Dependents]]) -> None:
        super().__init__(foundation)
        self._dependents = dependents
        self.notes: list[str] = []

    def revive_last_users(self, host: str, workspace_id: str) -> None:
        """The tasks that were deleted last of those on a workspace, unless one still uses it."""
        if not self._core.bindings.owners(host, workspace_id):
            users = self._catalog.tasks.deleted(host=host, workspace_id=workspace_id)
            for task in users:
                if task.deleted_at == users[0].deleted_at:
                    self.revive_task(task.id)

    def revive_task(self, task_id: str) -> None:
        task = next(iter(self._catalog.tasks.deleted(id=task_id)), None)
        if task is None:
            return
        project_id = self.revive_project(task.project_id)
        name = self._free_name("task", task.name, lambda name: self._catalog.tasks.named(project_id, name))
        self._catalog.tasks.set(task.id, deleted_at=None, name=name, project_id=project_id)
        self._reactivate(task.id, task.deleted_at)

    def revive_owner(self, host: str, repository_id: str) -> None:
        """The project that the repository last belonged to, unless it belongs to one now."""
        owners = self._core.bindings.owners(host, repository_id, active=False)
        if project_id := next((each for each in self._catalog.projects.deleted() if each in owners), None):
            self.revive_project(project_id)

    def revive_project(self, project_id: str) -> str:
        """Returns the project that stands for it now: another, if its repository was added again meanwhile."""
        project = self._catalog.projects.deleted().get(project_id)
        if project is None:
            return project_id
        roots = self._core.bindings.of(project_id)
        heirs = (owner for root in roots for owner in self._core.bindings.owners(*root))
        if heir := next(filter(self._catalog.projects.get, heirs), None):
            return heir
        name = self._free_name("project", project.name, self._catalog.projects.named)
        self._catalog.projects.set(project_id, deleted_at=None, name=name)
        self._reactivate(project_id, project.deleted_at)
        return project_id

    def _reactivate(self, owner_id: str, deleted_at: float) -> None:
        self._core.bindings.set_active(owner_id, True)
        for dependents in self._dependents():
            dependents.revive_with(owner_id, deleted_at)

    def _free_name(self, of: str, name: str, is_taken: Callable[[str], object]) -> str:
        if not is_taken(name):
            return name
        stem = f"{name[: MAX_NAME_CHARS - _ROOM_FOR_SUFFIX_CHARS]}-restored"
        free = next(candidate for candidate in numbered(stem) if not is_taken(candidate))
        self.notes.append(f"Another {of} is called {name} now, so this one is called {free}.")
        return free
