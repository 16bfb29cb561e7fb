"""`desk.projects`. A project has at most one repository on each host."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project, ProjectRepository, lacks_repository
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.deletion.plan import DeletePlan
from stead.desktopnode.naming.names import checked_name
from stead.desktopnode.naming.resolver import literally, only, resolve
from stead.desktopnode.sync.rows import ListingState
from stead.desktopnode.workspaces.api import Workspaces, host_path
from stead.messages.errors import HostUnreachable, NameTaken, NotFound
from stead.messages.hints import pasteable
from stead.messages.lists import require_list
from stead.messages.naming import is_id_prefix, numbered
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import WORKSPACE, Register

if TYPE_CHECKING:
    from stead.desktopnode.transfers.files import FileForHost


class Projects(Feature):
    def __init__(self, foundation: Foundation, workspaces: Workspaces, deletions: Deletions) -> None:
        super().__init__(foundation)
        self._workspaces = workspaces
        self._deletions = deletions

    def list(self) -> builtins.list[Project]:
        """Lists the projects, by name."""
        return self._catalog.projects.all()

    def get(self, project_id: str) -> Project | None:
        """Returns the project with this id, or None."""
        return self._catalog.projects.get(project_id)

    def find(self, name: str) -> Project:
        """Finds a project by name, id or id prefix."""
        by_prefix = literally(lambda text: (each for each in self.list() if is_id_prefix(text, each.id)))
        if found := resolve(name, literally(self._catalog.projects.named), by_prefix):
            return only(name, found, lambda project: f"{project.name}  {project.id[:8]}")
        raise NotFound(f"There is no project called {name!r}.", hint="stead project ls")

    def require(self, project_id: str) -> Project:
        """Returns the project with this id, or raises `NotFound`."""
        return self._catalog.projects.require(project_id)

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
        if folder and folder.startswith("~"):  # only that host knows its users
            self._hosts.call(host, Register(host_path(path, host), worktree_folder=folder))
        project = self.adopt(self._workspaces.register(path, host=host), name=name)
        if folder:
            self._catalog.projects.set_worktree_folder(project.id, host, folder)
        return self.require(project.id)

    def adopt(self, workspace: Workspace, *, name: str | None = None) -> Project:
        """Does what `add` does, for a workspace that is registered already. It needs no host."""
        host, root_id = workspace.host, workspace.repository_id or workspace.id
        if (project := self._catalog.projects.holding(host, root_id)) and name in (None, project.name):
            return project
        with self._core.store.write():
            if project := self._catalog.projects.holding(host, root_id):
                if name not in (None, project.name):
                    raise NameTaken(
                        f"That repository already belongs to the project {project.name!r}.",
                        hint=pasteable("stead project rename", project.name, name or ""),
                    )
                return project
            root = self._workspaces.get(root_id, host=host) or workspace
            project_id = self._project_for(name, root)
            self._core.tombstones.withdraw(host, root_id)
            self._core.bindings.bind(project_id, host, root_id)
        self._unregister_replaced(root)
        return self.require(project_id)

    def clone(
        self,
        project_id: str,
        host: str,
        path: str | os.PathLike[str] | None = None,
        *,
        on_progress: Callable[[int, int], object] | None = None,
        on_note: Callable[[str], object] | None = None,
    ) -> Project:
        """Puts the project's repository on a host, through the link. Called again, it resumes, or finds it done.

        `path` is by default in the host's state folder. `on_progress` gets the bytes that have arrived and all that are
        known of, and `on_note` a sentence on each thing that the clone lacks.
        """
        from stead.desktopnode.transfers.cloning import Cloning

        project, wanted = self.require(project_id), None if path is None else host_path(path, host)
        self._hosts.reach(host)
        if (held := project.repository_on(host)) and not self._is_gone(held):
            if wanted in (None, held.path) or Cloning(self._foundation).is_at(project, host, wanted):
                return project
            raise NameTaken(f"The project {project.name!r} already has {held.path} on host {host}.", hint="")
        place, notes = Cloning(self._foundation).clone(project, host, wanted, on_progress)
        # Git reads every file of a fresh checkout again, and no task has to wait for that.
        registered = self._workspaces.register(place, host=host, wait=False)
        project = self.adopt(registered, name=self.require(project_id).name)
        if on_note:
            for note in notes:
                on_note(note)
        return project

    def files_for(self, project_id: str, host: str) -> builtins.list[FileForHost]:
        """Lists the ignored files that `copy` names, with what the host has of each and whether it may go there."""
        from stead.desktopnode.transfers.files import FileSender

        return FileSender(self._foundation, *self._repository(project_id, host)).listing()

    def send_files(
        self, project_id: str, host: str, paths: Collection[str] | None = None
    ) -> builtins.list[FileForHost]:
        """Agrees to send those of `files_for` to the host, by default all, and sends them. Returns that list anew.

        From then on each create there first sends those that have changed. No other file goes without another call.
        """
        from stead.desktopnode.transfers.files import FileSender

        require_list(paths, "`paths`", '[".env"]')
        repository = self._repository(project_id, host)
        FileSender(self._foundation, *repository).agree(paths)
        (files := FileSender(self._foundation, *repository)).send_agreed()
        return files.listing()

    def withdraw_files(self, project_id: str, host: str) -> builtins.list[str]:
        """Ends the agreement, even if the host is away. Then removes the sent files from its main checkout.

        Returns their paths. A file that was changed there stays, and so do the copies in its worktrees.
        """
        from stead.desktopnode.storage.agreements import Agreements
        from stead.messages.transfers import RemoveSentFiles

        _, target = self._repository(project_id, host)
        Agreements(self._core.store).withdraw(target)
        try:
            return self._hosts.call(host, RemoveSentFiles(target.workspace_id))
        except HostUnreachable as error:
            raise HostUnreachable(f"No more will be sent, but what was sent is still there. {error.message}") from None

    def rename(self, project_id: str, name: str) -> Project:
        """Gives the project a name that no other has."""
        with self._core.store.write():
            self.require(project_id)
            if any(other.id != project_id for other in self._catalog.projects.named(checked_name(name, "project"))):
                raise NameTaken(f"There is already a project called {name!r}.", hint="stead project ls")
            return self._catalog.projects.update(project_id, name=name)

    def preview_delete(
        self, project_id: str, *, delete_branch: bool = False, keep_worktree: bool = False
    ) -> DeletePlan:
        """Returns what `delete` would do, and changes nothing."""
        return self._deletions.preview(projects=[project_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def delete(self, project_id: str, *, delete_branch: bool = False, keep_worktree: bool = False) -> DeletePlan:
        """Deletes the project with its tasks and their worktrees. Its repositories are only unregistered."""
        return self._deletions.delete(projects=[project_id], delete_branch=delete_branch, keep_worktree=keep_worktree)

    def _repository(self, project_id: str, host: str) -> tuple[Project, ProjectRepository]:
        project = self.require(project_id)
        if repository := project.repository_on(self._hosts.require(host).name):
            return project, repository
        raise lacks_repository(project, host)

    def _project_for(self, name: str | None, root: Workspace) -> str:
        for candidate in numbered(name or _folder_name(root.path)):
            project = next(iter(self._catalog.projects.named(candidate)), None)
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
        return self._catalog.projects.insert(candidate)

    def _unregister_replaced(self, root: Workspace) -> None:
        """The missing repository whose path a fresh clone has taken, unless it has worktrees or anything uses it."""
        for row in self._core.rows.of_kind(WORKSPACE.name, root.host):
            record = row.body(WORKSPACE)
            if row.id != root.id and record and (record.path, record.status) == (root.path, WorkspaceStatus.MISSING):
                members = self._core.rows.of_kind(WORKSPACE.name, root.host, row.id)
                is_alone = record.repository_id == row.id and all(member.id == row.id for member in members)
                if is_alone and not self._core.bindings.owners(root.host, row.id):
                    self._deletions.delete(workspaces=[row.id])

    def _is_gone(self, repository: ProjectRepository) -> bool:
        row = self._core.rows.get(repository.host, repository.workspace_id)
        record = row and row.body(WORKSPACE)
        return not (row and record) or row.listing == ListingState.ABSENT or record.status is WorkspaceStatus.MISSING


def _folder_name(path: str) -> str:
    """A bare repository is often `app.git`, or `app/.bare` beside its worktrees."""
    parts = [part.removesuffix(".git") for part in path.split("/") if part not in ("", ".git", ".bare")]
    return (parts[-1].encode(errors="replace").decode() if parts else "").strip() or "project"
