"""`desk.deletions`: what a delete takes with it. The preview and the cascade are one computation."""

import re
import time
from collections.abc import Callable, Container, Sequence
from typing import Protocol

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.catalog.views import Workspace
from stead.messages.branch import BRANCH
from stead.messages.errors import InvalidInput
from stead.messages.hints import pasteable
from stead.messages.quantities import counted
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import FrozenBranch, Origin, WorkspaceKind


class Dependents(Protocol):
    """Entities that belong to a project or a task. They are deleted and revived in their owner's transaction."""

    def owner_of(self, entity_id: str) -> str | None: ...

    def delete_with(self, owner_id: str, deleted_at: float) -> None: ...

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        """Brings back what `delete_with` took at that time, and not what was deleted before."""


class Removal(msgspec.Struct, frozen=True):
    """A worktree that goes to the trash."""

    workspace: Workspace
    branch: FrozenBranch | None
    risks: tuple[str, ...]  # what a person should hear of first, as far as the mirror knows


class Kept(msgspec.Struct, frozen=True):
    workspace: Workspace
    reason: str
    stopped: tuple[str, ...]  # the running processes that end even so, with the conversations that they carry


class DeletePlan(msgspec.Struct, frozen=True):
    projects: tuple[Project, ...]
    tasks: tuple[Task, ...]
    removals: tuple[Removal, ...]
    unregistered: tuple[Workspace, ...]  # forgotten, with the disk untouched
    kept: tuple[Kept, ...]

    @property
    def needs_confirmation(self) -> bool:
        return any(removal.risks for removal in self.removals) or any(kept.stopped for kept in self.kept)

    @property
    def tombstoned(self) -> tuple[Workspace, ...]:
        return (*(removal.workspace for removal in self.removals), *self.unregistered)


class Deletions(Feature):
    def __init__(self, foundation: Foundation, dependents: Callable[[], Sequence[Dependents]]) -> None:
        super().__init__(foundation)
        self._dependents = dependents

    def preview(
        self,
        *,
        projects: Sequence[str] = (),
        tasks: Sequence[str] = (),
        workspaces: Sequence[str | Workspace] = (),
        delete_branch: bool = False,
        keep_worktree: bool = False,
    ) -> DeletePlan:
        """Returns what `delete` would take, unregister and keep, and changes nothing."""
        doomed_projects = {project_id: self._catalog.projects.require(project_id) for project_id in projects}
        doomed_tasks = {task_id: self._catalog.tasks.require(task_id) for task_id in tasks}
        for project_id in doomed_projects:
            doomed_tasks |= {task.id: task for task in self._catalog.tasks.of(project_id)}
        named = dict.fromkeys(map(self._key, workspaces))
        roots = {
            (each.host, each.workspace_id) for project in doomed_projects.values() for each in project.repositories
        }
        reached = [(task.host, task.workspace_id) for task in doomed_tasks.values() if task.host and task.workspace_id]
        keys = dict.fromkeys([*named, *reached, *sorted(roots)])

        removals, unregistered, kept = [], [], []
        for workspace in self._catalog.workspaces.get_many(keys):
            key = (workspace.host, workspace.id)
            staying = set(self._core.bindings.owners(*key)) - doomed_tasks.keys() - doomed_projects.keys()
            if key in named and staying:
                raise _still_used(workspace)
            if reason := _reason_to_keep(workspace, bool(staying), key in named or key in roots, keep_worktree):
                kept.append(Kept(workspace, reason, self._stopped_in(workspace, doomed_tasks)))
            elif workspace.kind is WorkspaceKind.WORKTREE:
                branch = self._frozen_branch(workspace) if delete_branch else None
                removals.append(Removal(workspace, branch, risks(workspace)))
            else:
                unregistered.append(workspace)
        return DeletePlan(
            tuple(doomed_projects.values()),
            tuple(doomed_tasks.values()),
            tuple(removals),
            tuple(unregistered),
            tuple(kept),
        )

    def delete(
        self,
        *,
        projects: Sequence[str] = (),
        tasks: Sequence[str] = (),
        workspaces: Sequence[str | Workspace] = (),
        delete_branch: bool = False,
        keep_worktree: bool = False,
    ) -> DeletePlan:
        """Deletes them in one transaction that waits for no host. `desk.resources.wait_deleted` follows each."""
        with self._core.store.write():
            plan = self.preview(
                projects=projects,
                tasks=tasks,
                workspaces=workspaces,
                delete_branch=delete_branch,
                keep_worktree=keep_worktree,
            )
            for removal in plan.removals:
                self._write_tombstone(removal.workspace, branch=removal.branch, name=removal.workspace.name)
            for workspace in plan.unregistered:
                self._write_tombstone(workspace)
                self._catalog.projects.note_unregistered(workspace.host, workspace.id, workspace.path)
            now = time.time()
            for table, entities in ((self._catalog.tasks, plan.tasks), (self._catalog.projects, plan.projects)):
                for entity in entities:
                    table.set(entity.id, deleted_at=now)
                    self._core.bindings.set_active(entity.id, False)
                    for dependents in self._dependents():
                        dependents.delete_with(entity.id, now)
        for host in {workspace.host for workspace in plan.tombstoned}:
            self._hosts.wake(host)
        return plan

    def _key(self, given: str | Workspace) -> tuple[str, str]:
        workspace = self._catalog.workspaces.require(given) if isinstance(given, str) else given
        return workspace.host, workspace.id

    def _stopped_in(self, workspace: Workspace, doomed_tasks: Container[str | None]) -> tuple[str, ...]:
        return tuple(
            process.name
            for process in workspace.processes
            if process.is_live
            for owner_id in self._core.bindings.owners(workspace.host, process.id)
            if any(dependents.owner_of(owner_id) in doomed_tasks for dependents in self._dependents())
        )

    def _write_tombstone(self, workspace: Workspace, **options: object) -> None:
        if row := self._core.rows.get(workspace.host, workspace.id):
            self._core.write_tombstone(row, **options)

    def _frozen_branch(self, workspace: Workspace) -> FrozenBranch | None:
        """The branch that it was made with, rather than a shared one that happens to be checked out there now."""
        git = workspace.git
        checked_out = (
            FrozenBranch(git.branch, git.head) if git and git.branch and git.head and not git.operation else None
        )
        if checked_out and workspace.own_branch in (None, checked_out.name):
            return checked_out
        for row in self._core.rows.of_kind(BRANCH.name, workspace.host, workspace.repository_id):
            if (branch := row.body(BRANCH)) and branch.name == workspace.own_branch:
                return FrozenBranch(branch.name, branch.tip)
        # Its own was renamed, or else deleted after a switch, most often back to where it began.
        return None if checked_out and checked_out.name == _base_branch(workspace) else checked_out


def _base_branch(workspace: Workspace) -> str:
    return re.sub(r"^refs/(heads|remotes/[^/]+)/", "", workspace.base or "")


def _reason_to_keep(workspace: Workspace, is_used: bool, is_named: bool, keep_worktree: bool) -> str | None:
    if workspace.kind is not WorkspaceKind.WORKTREE:
        return None if is_named and not is_used else f"it is the project's own {workspace.kind}"
    if is_used:
        return "another task uses it"
    if keep_worktree:
        return "as asked"
    return None if is_named or workspace.origin is Origin.MADE else "Stead did not make it"


def _still_used(workspace: Workspace) -> InvalidInput:
    if workspace.tasks:
        names = [task.name for task in workspace.tasks]
        return InvalidInput(
            f"{workspace.path} is used by these tasks: {', '.join(map(repr, names))}. Name them instead.",
            hint=pasteable("stead rm", *names),
        )
    return InvalidInput(
        f"{workspace.path} is the {workspace.kind} of the project {workspace.project!r}, and Stead never removes one.",
        hint=pasteable("stead project rm", workspace.project or ""),
    )


def risks(workspace: Workspace) -> tuple[str, ...]:
    found = []
    if git := workspace.git:
        found += _counted(git.changed_files, "changed file") + _counted(git.untracked_files, "untracked file")
        if git.dirty and not found:
            found.append("uncommitted changes")
        found += [f"{commits} that no other ref holds" for commits in _counted(git.unique_commits, "commit")]
    elif workspace.status not in (WorkspaceStatus.MISSING, WorkspaceStatus.CREATE_FAILED):
        found.append("its state is unknown")
    if running := [process.name for process in workspace.processes if process.is_live]:
        found.append(f"running: {', '.join(running)}")
    if not workspace.reachable:
        found.append(f"host {workspace.host} is away, so there may be newer work")
    return tuple(found)


def _counted(count: int, noun: str) -> list[str]:
    return [counted(count, noun)] if count else []
