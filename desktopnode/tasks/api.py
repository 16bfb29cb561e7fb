"""`desk.tasks`. Only `create` with a new worktree needs a host."""

from __future__ import annotations

import builtins
import shlex
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from stead.desktopnode.naming.names import MIN_ID_PREFIX_CHARS, checked_name, only, qualified, readings
from stead.desktopnode.projects.api import Project, ProjectRepository
from stead.desktopnode.tasks.creation import Creation, name_taken
from stead.desktopnode.tasks.table import Task, TaskTable
from stead.messages.errors import Ambiguous, DeletePending, InvalidInput, NotFound, UnknownHost, UnknownPath
from stead.messages.status import TASK_STATUSES, TaskStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import WorkspaceKind, WorktreeSpec

if TYPE_CHECKING:
    from stead.desktopnode.deletion.api import DeletePlan
    from stead.desktopnode.node import DesktopNode


class Tasks:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._store = desk.core.store
        self._table = TaskTable(desk.core)

    def list(self, project_id: str | None = None, *, archived: bool = False) -> builtins.list[Task]:
        """With `archived`, those too."""
        return self._table.select(
            "t.project_id = coalesce(?, t.project_id) AND (? OR t.archived_at IS NULL) ORDER BY p.name, t.created_at",
            project_id,
            archived,
        )

    def get(self, task_id: str) -> Task | None:
        return next(iter(self._table.select("t.id = ?", task_id)), None)

    def require(self, task_id: str) -> Task:
        if task := self.get(task_id):
            return task
        raise NotFound(f"There is no task with the id {task_id!r}.", hint="stead task ls")

    def matching(self, name: str, *, by_id_prefix: bool = True) -> builtins.list[Task]:
        """The tasks that have this name or id, optionally narrowed as `host:project/name`."""
        if not name.isascii() and any("\ud800" <= character <= "\udfff" for character in name):
            return []  # a path or a branch may be any bytes, but a task's name is Unicode
        for reading in readings(name):
            named = self._table.select("t.name = ?", reading.name) or self._table.select("t.id = ?", reading.name)
            if found := [task for task in named if reading.admits(task.host, task.project)]:
                return found
        if by_id_prefix and len(name) >= MIN_ID_PREFIX_CHARS:
            return self._table.select("t.id >= ?1 AND t.id < ?1 || '~' AND substr(t.id, 1, length(?1)) = ?1", name)
        return []

    def find(self, name: str) -> Task:
        """By its own name or id, or by any name of its workspace."""
        found = self.matching(name)
        if not found:
            workspace = self._desk.workspaces.find(name)
            if not (found := [self.require(task.id) for task in workspace.tasks]):
                raise NotFound(f"{workspace.path} has no task.", hint="stead task ls")
        return only(name, found, describe)

    def create(
        self,
        project_id: str,
        name: str,
        *,
        host: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        from_workspace_id: str | None = None,
        in_place: bool = False,
        workspace_id: str | None = None,
        activate: bool = True,
        wait: bool = True,
        on_stage: Callable[[str], None] | None = None,
    ) -> Task:
        """Returns once the mirror shows its new worktree ready. Called again, it finishes a create that did not.

        HEAD, the default base, is that of the project's own checkout, or of the worktree `from_workspace_id`.
        With `in_place` the task uses the project's own checkout, and with `workspace_id` that workspace. Without
        `wait` it returns once the request is sent, and the workspace shows the stages and the outcome.
        """
        checked_name(name, "task")
        project = self._desk.projects.require(project_id)
        if (in_place or workspace_id) and (branch or base):
            raise InvalidInput("A branch or a base applies only to a task that gets a worktree of its own.")
        if workspace_id:
            return self._create_on(project, name, workspace_id, host)
        repository = self.repository_for(project, host)
        if in_place:
            return self._create_on(project, name, repository.workspace_id, repository.host)
        root = self._desk.workspaces.get(repository.workspace_id, host=repository.host)
        if root and root.kind is WorkspaceKind.DIRECTORY:
            raise UnknownPath(
                f"{root.path} is not a git repository, so it can have no worktrees.",
                hint=f"stead new {shlex.quote(name)} --project {shlex.quote(project.name)} --in-place",
            )
        spec = WorktreeSpec(repository.workspace_id, name, branch, base, repository.worktree_folder, from_workspace_id)
        return Creation(self._desk, project, repository, spec).run(wait=wait, activate=activate, on_stage=on_stage)

    def rename(self, task_id: str, name: str) -> Task:
        """Its branch and folder keep their names."""
        with self._store.write():
            task = self.require(task_id)
            if self._table.named(task.project_id, checked_name(name, "task")) not in (None, task):
                raise name_taken(self._desk.projects.require(task.project_id), name)
            return self._set(task_id, "name", name)

    def set_status(self, task_id: str, status: TaskStatus | str) -> Task:
        if status not in [*TaskStatus]:
            raise InvalidInput(f"A task's status is one of {', '.join(TaskStatus)}, and not {status!r}.")
        with self._store.write():
            moved = TASK_STATUSES.move(self.require(task_id).status, TaskStatus(status))
            return self._set(task_id, "status", moved.value)

    def archive(self, task_id: str) -> Task:
        """Hides it from `list`. Its workspace is not touched."""
        return self._set(task_id, "archived_at", time.time())

    def unarchive(self, task_id: str) -> Task:
        return self._set(task_id, "archived_at", None)

    def preview_delete(self, task_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        return self._desk.deletions.preview(tasks=[task_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def delete(self, task_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        """Returns once the tombstone is durable. It never waits for a host."""
        return self._desk.deletions.delete(tasks=[task_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def _set(self, task_id: str, column: str, value: object) -> Task:
        with self._store.write():
            self._store.change(f"UPDATE tasks SET {column} = ? WHERE id = ? AND deleted_at IS NULL", value, task_id)
            return self.require(task_id)

    def _create_on(self, project: Project, name: str, workspace_id: str, host: str | None) -> Task:
        with self._store.write():
            self._desk.projects.require(project.id)
            workspace = self._desk.workspaces.get(workspace_id, host=host)
            if workspace is None:
                raise NotFound(f"There is no workspace with the id {workspace_id!r}.")
            if workspace.delete_pending:
                raise DeletePending(
                    f"{workspace.path} is waiting to be deleted.", hint=f"stead restore {shlex.quote(workspace.name)}"
                )
            if self._table.named(project.id, name):
                raise name_taken(project, name)
            return self._table.insert(project.id, name, workspace.host, workspace.id)

    def repository_for(self, project: Project, host: str | None) -> ProjectRepository:
        """Without a host: the project's only repository, else the local one."""
        if host is None and len(project.repositories) == 1:
            return project.repositories[0]
        if repository := project.repository_on(host or LOCAL_HOST):
            return repository
        if host is None:
            hosts = ", ".join(repository.host for repository in project.repositories)
            raise Ambiguous(f"The project {project.name!r} is on several hosts ({hosts}). Name one with --host.")
        if self._desk.hosts.get(host) is None:
            raise UnknownHost(f"There is no host called {host!r}.")
        raise NotFound(
            f"The project {project.name!r} has no repository on host {host}.",
            hint=f"stead project add PATH --host {shlex.quote(host)} --name {shlex.quote(project.name)}",
        )


def describe(task: Task) -> str:
    return f"{qualified(task.host, task.project, task.name)}  {task.id[:8]}"
