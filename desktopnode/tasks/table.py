"""The tasks table, and the struct that callers get for a row of it."""

from __future__ import annotations

import time
import uuid
from datetime import datetime

import msgspec

from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.messages.status import TaskStatus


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


_SELECT = """
    SELECT t.id, t.name, t.project_id, p.name, t.status, b.host, b.resource_id, t.created_at, t.archived_at
    FROM tasks t JOIN projects p ON p.id = t.project_id LEFT JOIN bindings b ON b.owner_id = t.id
"""


class TaskTable:
    def __init__(self, core: DesktopCore) -> None:
        self._core = core

    def select(self, condition: str, *bindings: object, deleted: bool = False) -> list[Task]:
        """The condition names tasks `t`, projects `p` and bindings `b`."""
        rows = self._core.store.rows(
            f"{_SELECT} WHERE t.deleted_at IS {'NOT' if deleted else ''} NULL AND {condition}", *bindings
        )
        return [
            Task(row[0], row[1], row[2], row[3], TaskStatus(row[4]), row[5], row[6], moment(row[7]), moment(row[8]))
            for row in rows
        ]

    def named(self, project_id: str, name: str) -> Task | None:
        return next(iter(self.select("t.name = ? AND t.project_id = ?", name, project_id)), None)

    def insert(self, project_id: str, name: str, host: str, workspace_id: str) -> Task:
        task_id = str(uuid.uuid4())
        with self._core.store.write():
            self._core.store.change(
                "INSERT INTO tasks (id, project_id, name, status, created_at) VALUES (?, ?, ?, ?, ?)",
                task_id,
                project_id,
                name,
                TaskStatus.IN_PROGRESS.value,
                time.time(),
            )
            self._core.bindings.bind(task_id, host, workspace_id)
            return self.select("t.id = ?", task_id)[0]

    def erase(self, task: Task) -> None:
        """For a task whose create was refused: it leaves no trace, and nothing to restore."""
        with self._core.store.write():
            for host, workspace_id in self._core.bindings.of(task.id):
                self._core.bindings.unbind(task.id, host, workspace_id)
            self._core.store.change("DELETE FROM tasks WHERE id = ?", task.id)
