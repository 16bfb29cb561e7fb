"""`desk.tasks`. Only `create` with a new worktree needs a host."""

import builtins
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project, ProjectRepository, lacks_repository
from stead.desktopnode.catalog.subtasks import SubtaskOrigin
from stead.desktopnode.catalog.tasks import DeletedTask, Task, name_taken
from stead.desktopnode.catalog.workspaces import require_staying
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.deletion.plan import DeletePlan
from stead.desktopnode.naming.names import checked_name
from stead.desktopnode.naming.resolver import only, qualified
from stead.desktopnode.tasks.notices import TaskNotices
from stead.desktopnode.workspaces.api import Workspaces
from stead.messages.errors import (
    Ambiguous,
    InvalidInput,
    NotFound,
    UnknownHost,
    UnknownPath,
)
from stead.messages.hints import pasteable
from stead.messages.kinds import is_id
from stead.messages.status import TASK_STATUSES, TaskStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import CopySource, WorkspaceKind, WorktreeSpec

if TYPE_CHECKING:
    from stead.desktopnode.preferences.reading import UserSettings

_UNSAFE_IN_FOLDER = r"[^\w.+@-]+"


class Tasks(Feature):
    def __init__(
        self,
        foundation: Foundation,
        workspaces: Workspaces,
        deletions: Deletions,
        notices: TaskNotices,
        settings: Callable[[], "UserSettings | None"],
        origin: SubtaskOrigin | None = None,
    ) -> None:
        """`origin` is saved with each task that it gives a new worktree."""
        super().__init__(foundation)
        self._workspaces = workspaces
        self._deletions = deletions
        self._notices = notices
        self._settings = settings
        self._origin = origin

    def list(self, project_id: str | None = None, *, archived: bool = False) -> builtins.list[Task]:
        """Lists the tasks, by project and then age. With `archived`, those too."""
        return self._catalog.tasks.of(project_id, archived=archived)

    def get(self, task_id: str) -> Task | None:
        """Returns the task with this id, or None."""
        return self._catalog.tasks.get(task_id)

    def require(self, task_id: str) -> Task:
        """Returns the task with this id, or raises `NotFound`."""
        return self._catalog.tasks.require(task_id)

    def matching(self, name: str, *, by_id_prefix: bool = True) -> builtins.list[Task]:
        """Lists the tasks that have this name or id, optionally narrowed as `host:project/name`."""
        return self._catalog.tasks.matching(name, or_id_prefix=by_id_prefix)

    def deleted(self, name: str) -> builtins.list[DeletedTask]:
        """Lists the deleted tasks that had exactly this id or name and are not yet erased, the latest first."""
        return [row.view() for row in self._catalog.tasks.deleted(id=name) or self._catalog.tasks.deleted(name=name)]

    def find(self, name: str) -> Task:
        """Finds a task by its own name or id, or by any name of its workspace."""
        found = [] if is_id(name) and self._workspaces.get(name) else self.matching(name)
        if not found:
            workspace = self._workspaces.find(name)
            if not (found := [self.require(task.id) for task in workspace.tasks]):
                raise NotFound(f"{workspace.path} has no task.", hint="stead task ls")
        return only(name, found, lambda task: f"{qualified(task.host, task.project, task.name)}  {task.id[:8]}")

    def create(
        self,
        project_id: str,
        name: str,
        *,
        host: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        from_workspace_id: str | None = None,
        from_default_branch: bool = False,
        copy_of: str | None = None,
        checkpoint: str | None = None,
        fetch: bool = True,
        in_place: bool = False,
        workspace_id: str | None = None,
        activate: bool = True,
        wait: bool = True,
        on_stage: Callable[[str], None] | None = None,
    ) -> Task:
        """Creates a task, and returns once its new worktree is ready. Called again, it finishes an unfinished one.

        HEAD, the default base, is that of the project's own checkout, or of the worktree `from_workspace_id`; with
        `from_default_branch` it is the default branch on its remote. A remote's branch is fetched first, unless `fetch`
        is off. The workspace's `start_notes` say how its start may not be what was meant. With `in_place` the task uses
        the project's own checkout, and with `workspace_id` that workspace. Without `wait` it returns once the request
        is sent, and the workspace shows the stages and the outcome.

        On another host, `from_workspace_id` may be a checkout on this machine. The base and the branch then mean what
        they do here, and the host is sent what it lacks of them. A repository that `desk.projects.clone` put there
        takes its default base from this machine, unless it has commits of its own.

        With `copy_of`, a workspace's id, it starts with that one's commits, index, files and base, on a branch of its
        own: as they are now, or were at `checkpoint`, which is an id, a label or an age.
        """
        from stead.desktopnode.tasks.creation import Creation

        checked_name(name, "task")
        project = self._catalog.projects.require(project_id)
        if (in_place or workspace_id) and (branch or base):
            raise InvalidInput("A branch or a base applies only to a task that gets a worktree of its own.")
        if copy_of and (base or from_default_branch or in_place or workspace_id):
            raise InvalidInput("A copy has its original's base, and always gets a worktree of its own.")
        if checkpoint is not None and not copy_of:
            raise InvalidInput("A checkpoint applies only to a task that starts as a copy.")
        if copy_of:
            original = self._catalog.workspaces.meant_by(copy_of)
            copy_of, host = original.id, host or original.host
        from_workspace_id = self._catalog.workspaces.id_meant_by(from_workspace_id)
        if workspace_id:
            return self._create_on(project, name, workspace_id, host)
        repository = self.repository_for(project, host)
        if in_place:
            return self._create_on(project, name, repository.workspace_id, repository.host)
        root = self._catalog.workspaces.get(repository.workspace_id, host=repository.host)
        if root and root.kind is WorkspaceKind.DIRECTORY:
            raise UnknownPath(
                f"{root.path} is not a git repository, so it can have no worktrees.",
                hint=pasteable("stead new", name, project=project.name, in_place=True),
            )
        settings = self._settings()
        is_from_here = repository.host != LOCAL_HOST and self._catalog.workspaces.get(
            from_workspace_id, host=LOCAL_HOST
        )
        spec = WorktreeSpec(
            repository.workspace_id,
            name,
            branch,
            base,
            parent_folder(settings, project, repository),
            None if is_from_here else from_workspace_id,
            from_default_branch,
            CopySource(copy_of, checkpoint) if copy_of else None,
            settings.branch_prefix if settings and not branch else "",
        )
        creation = Creation(self._foundation, project, repository.host, spec, self._origin)
        local_from_id = from_workspace_id if is_from_here else None
        return creation.run(wait=wait, activate=activate, fetch=fetch, on_stage=on_stage, local_from_id=local_from_id)

    def rename(self, task_id: str, name: str) -> Task:
        """Renames the task. Its branch and folder keep their names."""
        with self._core.store.write():
            task = self.require(task_id)
            if self._catalog.tasks.named(task.project_id, checked_name(name, "task")) not in (None, task):
                raise name_taken(self._catalog.projects.require(task.project_id), name)
            return self._catalog.tasks.update(task_id, name=name)

    def set_status(self, task_id: str, status: TaskStatus | str) -> Task:
        """Moves the task to another status."""
        if status not in [*TaskStatus]:
            raise InvalidInput(f"A task's status is one of {', '.join(TaskStatus)}, and not {status!r}.")
        with self._core.store.write():
            moved = TASK_STATUSES.move(self.require(task_id).status, TaskStatus(status))
            return self._catalog.tasks.update(task_id, status=moved.value)

    def archive(self, task_id: str) -> Task:
        """Hides the task from `list`. Its workspace is not touched."""
        return self._catalog.tasks.update(task_id, archived_at=time.time())

    def unarchive(self, task_id: str) -> Task:
        """Shows the task in `list` again."""
        return self._catalog.tasks.update(task_id, archived_at=None)

    def preview_delete(self, task_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        """Returns what `delete` would do, and changes nothing."""
        return self._deletions.preview(tasks=[task_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def delete(self, task_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        """Deletes the task and its worktree. It returns once the tombstone is durable, and waits for no host."""
        return self._deletions.delete(tasks=[task_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def _create_on(self, project: Project, name: str, workspace_id: str, host: str | None) -> Task:
        with self._core.store.write():
            self._catalog.projects.require(project.id)
            workspace = require_staying(self._catalog.workspaces.meant_by(workspace_id, host))
            if self._catalog.tasks.named(project.id, name):
                raise name_taken(project, name)
            task = self._catalog.tasks.insert(project.id, name, workspace.host, workspace.id)
        self._notices.tell()
        return task

    def repository_for(self, project: Project, host: str | None) -> ProjectRepository:
        """Returns the project's repository on a host. Without a host: its only one, else the local one."""
        if host is None and len(project.repositories) == 1:
            return project.repositories[0]
        if repository := project.repository_on(host or LOCAL_HOST):
            return repository
        if host is None:
            hosts = ", ".join(repository.host for repository in project.repositories)
            raise Ambiguous(f"The project {project.name!r} is on several hosts ({hosts}). Name one with --host.")
        if self._hosts.get(host) is None:
            raise UnknownHost(f"There is no host called {host!r}.")
        raise lacks_repository(project, host)


def parent_folder(settings: "UserSettings | None", project: Project, repository: ProjectRepository) -> str | None:
    """Where its new worktrees go. In the settings a full path is one of this machine's, but every host has a home."""
    if repository.worktree_folder:
        return repository.worktree_folder
    folder = settings.worktree_folder if settings else None
    if not (folder and (repository.host == LOCAL_HOST or folder.startswith("~"))):
        return None
    return f"{folder.rstrip('/')}/{re.sub(_UNSAFE_IN_FOLDER, '-', project.name)[:60].strip('.-') or 'project'}"
