"""The tasks table, and the struct that callers get for a row of it."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.naming.resolver import by_id_prefix, narrowed, resolve
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.storage.table import EntityTable
from stead.messages import codec
from stead.messages.errors import NameTaken, NotFound
from stead.messages.hints import pasteable
from stead.messages.status import TaskStatus
from stead.messages.updating import AskedRefs


class Task(msgspec.Struct, frozen=True):
    id: str
    name: str
    project_id: str
    project: str
    status: TaskStatus
    host: str | None
    workspace_id: str | None
    created_at: datetime
    archived_at: datetime | None


class DeletedTask(msgspec.Struct, frozen=True):
    id: str
    name: str
    project_id: str
    project: str
    host: str
    workspace_id: str
    deleted_at: datetime


class DeletedTaskRow(NamedTuple):
    id: str
    name: str
    project_id: str
    project: str
    deleted_at: float  # exactly as stored, since all that one delete took has the same
    host: str
    workspace_id: str

    def view(self) -> DeletedTask:
        return DeletedTask(
            self.id, self.name, self.project_id, self.project, self.host, self.workspace_id, moment(self.deleted_at)
        )


class WorkspaceOwner(msgspec.Struct, frozen=True):
    active: bool
    task_id: str | None  # None where the project itself is bound
    task_name: str | None
    project_id: str
    project_name: str


_OWNERS = """
    SELECT b.host, b.resource_id, b.active, t.id, t.name, p.id, p.name
    FROM json_each(?) wanted
    CROSS JOIN hosts h CROSS JOIN bindings b ON b.host = h.name AND b.resource_id = wanted.value
    LEFT JOIN tasks t ON t.id = b.owner_id
    JOIN projects p ON p.id = coalesce(t.project_id, b.owner_id)
    ORDER BY b.active DESC, iif(b.active, b.rowid, -b.rowid)
"""


class TaskTable(EntityTable[Task]):
    noun = "task"
    query = """
        SELECT e.id, e.name, e.project_id, p.name, e.status, b.host, b.resource_id, e.created_at, e.archived_at
        FROM tasks e JOIN projects p ON p.id = e.project_id LEFT JOIN bindings b ON b.owner_id = e.id
    """

    def __init__(self, core: DesktopCore) -> None:
        super().__init__(core.store)
        self._bindings = core.bindings

    def not_found(self, entity_id: str) -> NotFound:
        if names := [repr(task.name) for task in self._select("b.resource_id = ?", entity_id)]:
            return NotFound(f"That is the id of the workspace of {', '.join(names)}. Give the task's own.", hint="")
        return self.refusal_of_deleted(entity_id) or super().not_found(entity_id)

    def of(self, project_id: str | None = None, *, archived: bool = True) -> list[Task]:
        wanted = "e.project_id = coalesce(?, e.project_id) AND (? OR e.archived_at IS NULL)"
        return self._select(f"{wanted} ORDER BY p.name, e.created_at", project_id, archived)

    def named(self, project_id: str, name: str) -> Task | None:
        return self._first("e.name = ? AND e.project_id = ?", name, project_id)

    def matching(self, name: str, *, or_id_prefix: bool = True) -> list[Task]:
        if not name.isascii() and any("\ud800" <= character <= "\udfff" for character in name):
            return []  # a path or a branch may be any bytes, but a task's name is Unicode
        exactly = narrowed(lambda text: self._select("e.id = ?", text) or self._select("e.name = ?", text))
        return resolve(name, exactly, by_id_prefix(self.with_id_prefix)) if or_id_prefix else resolve(name, exactly)

    def owners(self, resource_ids: Iterable[str]) -> defaultdict[tuple[str, str], list[WorkspaceOwner]]:
        """The tasks and projects that are or were bound to each, by host and id, in one query."""
        owners: defaultdict[tuple[str, str], list[WorkspaceOwner]] = defaultdict(list)
        for host, resource_id, *owner in self._store.rows(_OWNERS, json.dumps([*resource_ids])):
            owners[host, resource_id].append(WorkspaceOwner(*owner))
        return owners

    def refusal_of_deleted(self, given_id: str) -> NotFound | None:
        """For the id of a task or of its workspace, which an app may hold while another deletes the task."""
        if given_id.isascii() and (gone := self.deleted(id=given_id) or self.deleted(workspace_id=given_id)):
            return NotFound(f"The task {gone[0].name!r} has been deleted.", hint="stead trash")
        return None

    def deleted(self, **wanted: object) -> list[DeletedTaskRow]:
        """Newest first, and only those whose fields have the values given."""
        rows = self._store.rows(
            "SELECT * FROM (SELECT t.id, t.name, t.project_id, p.name, t.deleted_at, b.host,"
            " b.resource_id AS workspace_id FROM tasks t JOIN projects p ON p.id = t.project_id"
            " JOIN bindings b ON b.owner_id = t.id) WHERE deleted_at IS NOT NULL"
            f"{''.join(f' AND {field} = ?' for field in wanted)} ORDER BY deleted_at DESC",
            *wanted.values(),
        )
        return [DeletedTaskRow(*row) for row in rows]

    def insert(self, project_id: str, name: str, host: str, workspace_id: str) -> Task:
        task_id = str(uuid.uuid4())
        with self._store.write():
            sql = "INSERT INTO tasks (id, project_id, name, status, created_at) VALUES (?, ?, ?, ?, ?)"
            self._store.change(sql, task_id, project_id, name, TaskStatus.IN_PROGRESS.value, time.time())
            self._bindings.bind(task_id, host, workspace_id)
            return self.require(task_id)

    def asked_refs(self, task_id: str) -> AskedRefs | None:
        stored = self._store.value("SELECT asked_refs FROM tasks WHERE id = ?", task_id)
        return codec.decode(stored, AskedRefs) if stored else None

    def note_asked_refs(self, task_id: str, asked: AskedRefs) -> None:
        self._store.change("UPDATE tasks SET asked_refs = ? WHERE id = ?", codec.encode(asked), task_id)

    def _entity(self, row: tuple[Any, ...]) -> Task:
        return Task(row[0], row[1], row[2], row[3], TaskStatus(row[4]), row[5], row[6], moment(row[7]), moment(row[8]))


def name_taken(project: Project, name: str) -> NameTaken:
    return NameTaken(
        f"The project {project.name!r} already has a task called {name!r}.", hint=pasteable("stead show", name)
    )


def lacks_workspace(task: Task) -> NotFound:
    return NotFound(
        f"The task {task.name!r} has no workspace here: its host was forgotten.",
        hint=pasteable("stead host add", task.host or "NAME"),
    )
