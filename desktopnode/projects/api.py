"""`desk.projects`. A project has at most one repository on each host."""

from __future__ import annotations

import builtins
import itertools
import os
import shlex
import time
import uuid
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from stead.desktopnode.naming.names import checked_name, is_id_prefix, only
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.rows import RowState
from stead.desktopnode.workspaces.api import host_path
from stead.desktopnode.workspaces.view import Workspace
from stead.messages.errors import NameTaken, NotFound
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import WORKSPACE

if TYPE_CHECKING:
    from stead.desktopnode.deletion.api import DeletePlan
    from stead.desktopnode.node import DesktopNode


class ProjectRepository(msgspec.Struct, frozen=True):
    host: str
    workspace_id: str
    path: str | None  # None while the host is forgotten
    worktree_folder: str | None


class Project(msgspec.Struct, frozen=True):
    id: str
    name: str
    repositories: tuple[ProjectRepository, ...]
    created_at: datetime

    def repository_on(self, host: str) -> ProjectRepository | None:
        return next((repository for repository in self.repositories if repository.host == host), None)


class Projects:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._core = desk.core
        self._store = desk.core.store

    def list(self) -> builtins.list[Project]:
        return self._select("true ORDER BY name")

    def get(self, project_id: str) -> Project | None:
        return next(iter(self._select("id = ?", project_id)), None)

    def find(self, name: str) -> Project:
        """By name, id or id prefix."""
        found = self._select("name = ?", name) or [each for each in self.list() if is_id_prefix(name, each.id)]
        if not found:
            raise NotFound(f"There is no project called {name!r}.", hint="stead project ls")
        return only(name, found, lambda project: f"{project.name}  {project.id[:8]}")

    def require(self, project_id: str) -> Project:
        if project := self.get(project_id):
            return project
        raise NotFound(f"There is no project with the id {project_id!r}.", hint="stead project ls")

    def add(
        self,
        path: str | os.PathLike[str],
        *,
        host: str = LOCAL_HOST,
        name: str | None = None,
        worktree_folder: str | os.PathLike[str] | None = None,
    ) -> Project:
        """Registers the repository or plain folder that holds `path`, and returns its project.

        The name defaults to the folder's. If a project has that name and no repository on this host, it gains this one.
        """
        if name is not None:
            checked_name(name, "project")
        folder = None if worktree_folder is None else host_path(worktree_folder, host)
        project = self.adopt(self._desk.workspaces.register(path, host=host), name=name)
        if folder:
            self._store.change("INSERT OR REPLACE INTO worktree_folders VALUES (?, ?, ?)", project.id, host, folder)
        return self.require(project.id)

    def adopt(self, workspace: Workspace, *, name: str | None = None) -> Project:
        """Like `add`, for a workspace that is registered already. It needs no host."""
        host, root_id = workspace.host, workspace.repository_id or workspace.id
        if (project := self._holding(host, root_id)) and name in (None, project.name):
            return project
        with self._store.write():
            if project := self._holding(host, root_id):
                if name not in (None, project.name):
                    raise NameTaken(
                        f"That repository already belongs to the project {project.name!r}.",
                        hint=f"stead project rename {shlex.quote(project.name)} {shlex.quote(name or '')}",
                    )
                return project
            root = self._desk.workspaces.get(root_id, host=host) or workspace
            project_id = self._project_for(name, root)
            self._core.tombstones.withdraw(host, root_id)
            self._core.bindings.bind(project_id, host, root_id)
            return self.require(project_id)

    def rename(self, project_id: str, name: str) -> Project:
        with self._store.write():
            self.require(project_id)
            if self._select("name = ? AND id != ?", checked_name(name, "project"), project_id):
                raise NameTaken(f"There is already a project called {name!r}.", hint="stead project ls")
            self._store.change("UPDATE projects SET name = ? WHERE id = ?", name, project_id)
            return self.require(project_id)

    def preview_delete(
        self, project_id: str, *, delete_branch: bool = False, keep_worktree: bool = False
    ) -> DeletePlan:
        return self._desk.deletions.preview(
            projects=[project_id], delete_branch=delete_branch, keep_worktree=keep_worktree
        )

    def delete(self, project_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        """Takes its tasks and their worktrees. Its repositories are only unregistered."""
        return self._desk.deletions.delete(
            projects=[project_id], delete_branch=delete_branch, keep_worktree=keep_worktree
        )

    def _holding(self, host: str, root_id: str) -> Project | None:
        bound = "id IN (SELECT owner_id FROM bindings WHERE host = ? AND resource_id = ? AND active)"
        return next(iter(self._select(bound, host, root_id)), None)

    def _project_for(self, name: str | None, root: Workspace) -> str:
        stem = name or _folder_name(root.path)
        for candidate in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2))):
            project = next(iter(self._select("name = ?", candidate)), None)
            if project is None:
                break
            held = project.repository_on(root.host)
            if held is None:
                return project.id
            if self._is_gone(held) and (name or held.path in (root.path, None)):
                self._core.bindings.unbind(project.id, held.host, held.workspace_id)
                return project.id
            if name:
                raise NameTaken(
                    f"The project {name!r} already has {held.path} on host {held.host}.", hint="stead project ls"
                )
        project_id = str(uuid.uuid4())
        self._store.change("INSERT INTO projects VALUES (?, ?, ?, NULL)", project_id, candidate, time.time())
        return project_id

    def _is_gone(self, repository: ProjectRepository) -> bool:
        row = self._core.rows.get(repository.host, repository.workspace_id)
        record = row and row.body(WORKSPACE)
        return not (row and record) or row.listing == RowState.ABSENT or record.status is WorkspaceStatus.MISSING

    def _select(self, condition: str, *bindings: object) -> builtins.list[Project]:
        rows = self._store.rows(
            f"SELECT id, name, created_at FROM projects WHERE deleted_at IS NULL AND {condition}", *bindings
        )
        return [Project(row[0], row[1], self._repositories(row[0]), moment(row[2])) for row in rows]

    def _repositories(self, project_id: str) -> tuple[ProjectRepository, ...]:
        rows = self._store.rows("SELECT host, folder FROM worktree_folders WHERE project_id = ?", project_id)
        folders: dict[str, str] = dict(rows)
        repositories = []
        for host, root_id in self._core.bindings.of(project_id):
            row = self._core.rows.get(host, root_id)
            record = row.body(WORKSPACE) if row else None
            repositories.append(ProjectRepository(host, root_id, record.path if record else None, folders.get(host)))
        return tuple(repositories)


def _folder_name(path: str) -> str:
    """A bare repository is often `app.git`, or `app/.bare` beside its worktrees."""
    parts = [part.removesuffix(".git") for part in path.split("/") if part not in ("", ".git", ".bare")]
    return (parts[-1].encode(errors="replace").decode() if parts else "").strip() or "project"
