"""The tables of projects and their repositories, and the structs that callers get for them."""

import time
import uuid
from datetime import datetime
from typing import Any

import msgspec

from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.storage.table import EntityTable
from stead.messages import codec
from stead.messages.errors import NotFound
from stead.messages.hints import pasteable
from stead.messages.workspace import WORKSPACE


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
        """Returns its repository on that host, if it has one there."""
        return next((repository for repository in self.repositories if repository.host == host), None)


class DeletedProject(msgspec.Struct, frozen=True):
    id: str
    name: str
    deleted_at: float


class ProjectTable(EntityTable[Project]):
    noun = "project"
    query = "SELECT id, name, created_at FROM projects e"

    def __init__(self, core: DesktopCore) -> None:
        super().__init__(core.store)
        self._core = core

    def all(self) -> list[Project]:
        return self._select("true ORDER BY name")

    def named(self, name: str) -> list[Project]:
        return self._select("name = ?", name)

    def holding(self, host: str, root_id: str) -> Project | None:
        bound = "id IN (SELECT owner_id FROM bindings WHERE host = ? AND resource_id = ? AND active)"
        return self._first(bound, host, root_id)

    def last_name_for(self, host: str, root_id: str | None) -> str | None:
        """That of the project which has the repository, or else had it last."""
        sql = """
            SELECT p.name FROM bindings b JOIN projects p ON p.id = b.owner_id
            WHERE b.host = ? AND b.resource_id = ? ORDER BY b.active DESC, p.deleted_at DESC LIMIT 1
        """
        name: str | None = self._store.value(sql, host, root_id)
        return name

    def name_at(self, host: str, path: str) -> str | None:
        """That of the project whose repository is there now."""
        held = ((project.name, project.repository_on(host)) for project in self.all())
        return next((name for name, repository in held if repository and repository.path == path), None)

    def deleted(self) -> dict[str, DeletedProject]:
        """By id, newest first."""
        sql = "SELECT id, name, deleted_at FROM projects WHERE deleted_at IS NOT NULL ORDER BY deleted_at DESC"
        return {row[0]: DeletedProject(*row) for row in self._store.rows(sql)}

    def insert(self, name: str) -> str:
        project_id = str(uuid.uuid4())
        self._store.change("INSERT INTO projects VALUES (?, ?, ?, NULL)", project_id, name, time.time())
        return project_id

    def set_worktree_folder(self, project_id: str, host: str, folder: str) -> None:
        self._store.change("INSERT OR REPLACE INTO worktree_folders VALUES (?, ?, ?)", project_id, host, folder)

    def note_unregistered(self, host: str, root_id: str, path: str) -> None:
        members = [row.id for row in self._core.rows.of_kind(WORKSPACE.name, host, root_id)]
        noted = (host, root_id, codec.encode(path), codec.encode(members))
        self._store.change("INSERT OR REPLACE INTO unregistered VALUES (?, ?, ?, ?)", *noted)

    def unregistered_members(self, host: str, root_id: str) -> list[str]:
        members = self._store.value("SELECT members FROM unregistered WHERE host = ? AND id = ?", host, root_id)
        return codec.decode(members, list[str]) if members else []

    def unregistered_path(self, host: str, root_id: str) -> str | None:
        path = self._store.value("SELECT path FROM unregistered WHERE host = ? AND id = ?", host, root_id)
        return codec.decode(path, str) if path else None

    def _entity(self, row: tuple[Any, ...]) -> Project:
        return Project(row[0], row[1], self._repositories(row[0]), moment(row[2]))

    def _repositories(self, project_id: str) -> tuple[ProjectRepository, ...]:
        rows = self._store.rows("SELECT host, folder FROM worktree_folders WHERE project_id = ?", project_id)
        folders: dict[str, str] = dict(rows)
        repositories = []
        for host, root_id in self._core.bindings.of(project_id):
            row = self._core.rows.get(host, root_id)
            record = row.body(WORKSPACE) if row else None
            repositories.append(ProjectRepository(host, root_id, record.path if record else None, folders.get(host)))
        return tuple(repositories)


def lacks_repository(project: Project, host: str) -> NotFound:
    return NotFound(
        f"The project {project.name!r} has no repository on host {host}.",
        hint=pasteable("stead project clone", project.name, host=host),
    )
