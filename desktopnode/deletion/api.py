"""`desk.deletions`: what a delete takes with it. The preview and the cascade are one computation."""

import re
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from stead.desktopnode.catalog.branches import branch_tips
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import ProcessSummary, Workspace
from stead.desktopnode.deletion.bases import BasesInUse
from stead.desktopnode.deletion.plan import DeletePlan, Kept, Removal, Stop
from stead.desktopnode.deletion.risks import loss_in_mirror, risks, running_in
from stead.desktopnode.hosts.asking import asker
from stead.messages.branch import USUAL_DEFAULT_BRANCHES
from stead.messages.errors import Busy, InvalidInput, SteadError, Unsupported
from stead.messages.hints import pasteable
from stead.messages.preview import DeletePreview, PreviewDelete
from stead.messages.workspace import WORKSPACE, FrozenBranch, Origin, WorkspaceKind


class Dependents(Protocol):
    """Entities that belong to a project or a task. They are deleted and revived in their owner's transaction."""

    def owner_of(self, entity_id: str) -> str | None: ...

    def delete_with(self, owner_id: str, deleted_at: float) -> None: ...

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        """Brings back what `delete_with` took at that time, and not what was deleted before."""


class _Request(NamedTuple):
    projects: Sequence[str]
    tasks: Sequence[str]
    workspaces: Sequence[str | Workspace]
    delete_branch: bool
    keep_worktree: bool


class _Answer(NamedTuple):
    """A host's preview, or why there is none."""

    preview: DeletePreview = DeletePreview()
    doubt: str = ""
    is_outdated: bool = False  # so it will not check that a branch is still the worktree's own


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
        cached: bool = False,
        refs_only: bool = False,
    ) -> DeletePlan:
        """Returns what `delete` would take, unregister, keep and stop, and changes nothing.

        It asks each host that can be reached: with `refs_only` about branches and commits alone, which is quicker.
        With `cached` it asks none, and has only what the mirror shows.
        """
        request = _Request(projects, tasks, workspaces, delete_branch, keep_worktree)
        plan = self._plan(request, {})
        return plan if cached else self._plan(request, self._ask_hosts(plan, delete_branch, refs_only))

    def carry_out(self, plan: DeletePlan) -> None:
        """Deletes what a preview showed and no more, as `delete` does. Raises `Busy` if that is no longer possible."""
        with self._core.store.write():
            if news := next(self._changes_since(plan), None):
                raise Busy(f"Nothing was deleted, because {news} since the preview.")
            self._write(plan)
        self._wake_hosts(plan)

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
            plan = self._plan(_Request(projects, tasks, workspaces, delete_branch, keep_worktree), {})
            self._write(plan)
        self._wake_hosts(plan)
        return plan

    def _plan(self, request: _Request, answers: Mapping[str, _Answer]) -> DeletePlan:
        projects, tasks, workspaces, delete_branch, keep_worktree = request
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

        going, unregistered, kept = [], [], []
        for workspace in self._catalog.workspaces.get_many(keys):
            key = (workspace.host, workspace.id)
            staying = set(self._core.bindings.owners(*key)) - doomed_tasks.keys() - doomed_projects.keys()
            if key in named and staying:
                raise _still_used(workspace)
            if reason := _reason_to_keep(workspace, bool(staying), key in named or key in roots, keep_worktree):
                kept.append(Kept(workspace, reason, self._stopped_in(workspace, doomed_tasks, answers)))
            elif workspace.kind is WorkspaceKind.WORKTREE:
                going.append(workspace)
            else:
                unregistered.append(workspace)
        bases = BasesInUse(self._core.rows, going)
        removals = [self._removal(each, delete_branch, _answer_for(each, answers), bases) for each in going]
        stops = self._stops(unregistered, {removal.workspace.id for removal in removals}, answers)
        doubts = {_answer_for(workspace, answers).doubt for workspace in unregistered}
        return DeletePlan(
            tuple(doomed_projects.values()),
            tuple(doomed_tasks.values()),
            tuple(removals),
            tuple(unregistered),
            tuple(kept),
            tuple(stops),
            tuple(f"{doubt}, so this may stop more" for doubt in sorted(doubts) if doubt),
        )

    def _ask_hosts(self, plan: DeletePlan, with_branches: bool, refs_only: bool) -> dict[str, _Answer]:
        doomed_tasks = {task.id for task in plan.tasks}
        conversation_processes = [
            (kept.workspace.host, process.id)
            for kept in plan.kept
            for process in self._conversation_processes_in(kept.workspace, doomed_tasks)
        ]
        hosts = sorted({workspace.host for workspace in plan.tombstoned} | {host for host, _ in conversation_processes})
        self._hosts.refresh(hosts)
        asked: dict[str, Future[DeletePreview]] = {}
        bases = BasesInUse(self._core.rows, (removal.workspace for removal in plan.removals))
        for connection in self._hosts.reachable(hosts):
            host = connection.session.host
            going = [removal.workspace for removal in plan.removals if removal.workspace.host == host]
            question = PreviewDelete(
                [workspace.id for workspace in going],
                with_branches,
                [workspace.id for workspace in plan.unregistered if workspace.host == host],
                [process_id for process_host, process_id in conversation_processes if process_host == host],
                asker(),
                refs_only,
                {each.repository_id or "": [*bases.beside(each)] for each in going if with_branches},
            )
            asked[host] = connection.send(question)
        return {host: _answer_from(host, asked.get(host)) for host in hosts}

    def _removal(self, workspace: Workspace, delete_branch: bool, answer: _Answer, bases: BasesInUse) -> Removal:
        branch: FrozenBranch | None = None
        note = ""
        if loss := answer.preview.losses.get(workspace.id):
            branch, note = FrozenBranch(loss.branch, loss.tip) if loss.branch and loss.tip else None, loss.why_no_branch
        elif delete_branch:
            branch = self._branch_in_mirror(workspace)
            if answer.is_outdated and branch and not is_plainly_own(workspace, branch.name):
                note, branch = f"The branch {branch.name} stays, because its host cannot tell whose it is.", None
        if branch and (dependent := bases.beside(workspace).get(branch.name)):
            note, branch = f"The branch {branch.name} stays, because it is the base of {dependent}.", None
        stopped = answer.preview.stopped.get(workspace.id)
        found = risks(workspace, loss or loss_in_mirror(workspace, branch), stopped, answer.doubt)
        return Removal(workspace, branch, found, note)

    def _stops(
        self, unregistered: Sequence[Workspace], removed: Container[str], answers: Mapping[str, _Answer]
    ) -> Iterator[Stop]:
        """The host also knows of worktrees that this desktop has untracked."""
        for root in unregistered:
            members = self._catalog.workspaces.get_many(
                (row.host, row.id) for row in self._core.rows.of_kind(WORKSPACE.name, root.host, root.id)
            )
            found = {member.id: (member.path, running_in(member)) for member in members}
            for member_id, stopped in _answer_for(root, answers).preview.stopped.items():
                if root.id in (member_id, stopped.repository_id):
                    known = found[member_id][1] if member_id in found else []
                    found[member_id] = stopped.path, [*known, *stopped.running, *stopped.left_running]
            for member_id, (path, names) in found.items():
                if names and member_id not in removed:
                    yield Stop(root.host, member_id, path, tuple(dict.fromkeys(names)))

    def _changes_since(self, plan: DeletePlan) -> Iterator[str]:
        """Each way in which the delete would now take or stop more than the plan shows."""
        doomed = {self._catalog.tasks.require(task.id).id for task in plan.tasks}
        for project in plan.projects:
            doomed.add(project.id)
            now = self._catalog.projects.require(project.id)
            if len(now.repositories) > len(project.repositories):
                yield f"the project {project.name} has gained a repository"
            yield from (
                f"the task {task.name} was made" for task in self._catalog.tasks.of(project.id) if task.id not in doomed
            )
        for workspace in plan.tombstoned:
            if not doomed.issuperset(self._core.bindings.owners(workspace.host, workspace.id)):
                yield f"another task or project has begun to use {workspace.path}"
        shown = {removal.workspace.id: running_in(removal.workspace) for removal in plan.removals}
        running = {
            workspace.id: running_in(workspace)
            for workspace in self._catalog.workspaces.get_many(map(self._key, (r.workspace for r in plan.removals)))
        }
        for stops, names in ((plan.stops, shown), (self._stops(plan.unregistered, set(shown), {}), running)):
            names.update((stop.workspace_id, [*stop.stopped]) for stop in stops)
        for workspace_id, names_now in running.items():
            yield from (f"{name} has started" for name in names_now if name not in shown.get(workspace_id, ()))
        for kept in plan.kept:
            for workspace in self._catalog.workspaces.get_many([self._key(kept.workspace)]):
                stopped = self._stopped_in(workspace, doomed, {})
                yield from (f"{name} has started" for name in stopped if name not in kept.stopped)

    def _write(self, plan: DeletePlan) -> None:
        for task in plan.tasks:
            if task.host and task.workspace_id:
                self._catalog.seen.mark_workspace(task.host, task.workspace_id, task.id)
        for removal in plan.removals:
            workspace = removal.workspace
            head = workspace.git.head if workspace.git and removal.branch else None
            self._write_tombstone(workspace, branch=removal.branch, name=workspace.name, head=head)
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

    def _wake_hosts(self, plan: DeletePlan) -> None:
        for host in {workspace.host for workspace in plan.tombstoned}:
            self._hosts.wake(host)

    def _key(self, given: str | Workspace) -> tuple[str, str]:
        workspace = self._catalog.workspaces.require(given) if isinstance(given, str) else given
        return workspace.host, workspace.id

    def _stopped_in(
        self, workspace: Workspace, doomed_tasks: Container[str | None], answers: Mapping[str, _Answer]
    ) -> tuple[str, ...]:
        names = [
            process.name for process in self._conversation_processes_in(workspace, doomed_tasks) if process.is_live
        ]
        stopped = _answer_for(workspace, answers).preview.stopped.get(workspace.id)
        return tuple(dict.fromkeys([*names, *(stopped.running + stopped.left_running if stopped else ())]))

    def _conversation_processes_in(
        self, workspace: Workspace, doomed_tasks: Container[str | None]
    ) -> list[ProcessSummary]:
        return [
            process
            for process in workspace.processes
            for owner_id in self._core.bindings.owners(workspace.host, process.id)
            if any(dependents.owner_of(owner_id) in doomed_tasks for dependents in self._dependents())
        ]

    def _write_tombstone(self, workspace: Workspace, **options: object) -> None:
        if row := self._core.rows.get(workspace.host, workspace.id):
            self._core.write_tombstone(row, **options)
            self._catalog.seen.mark_workspace(row.host, row.id)

    def _branch_in_mirror(self, workspace: Workspace) -> FrozenBranch | None:
        """A guess from names alone, which the host checks before it deletes anything."""
        checked_out = workspace.git and workspace.git.branch
        tips = branch_tips(self._core.rows, workspace.host, workspace.repository_id)
        if (git := workspace.git) and git.branch and git.head and not git.operation:
            tips[git.branch] = git.head
        # If its own is gone, that was renamed, or else deleted after a switch, most often back to where it began.
        names = (workspace.own_branch, None if checked_out == _base_branch(workspace) else checked_out)
        return next((FrozenBranch(name, tips[name]) for name in names if name and name in tips), None)


def is_plainly_own(workspace: Workspace, branch: str) -> bool:
    """All that can be said without the host's reflogs."""
    is_checked_out = workspace.git is not None and workspace.git.branch == branch
    return is_checked_out and workspace.own_branch in (None, branch) and branch not in USUAL_DEFAULT_BRANCHES


def _answer_from(host: str, asked: Future[DeletePreview] | None) -> _Answer:
    try:
        return _Answer(asked.result()) if asked else _Answer(doubt=_away(host))
    except Unsupported:
        return _Answer(doubt=f"host {host} has an older Stead, which tells less", is_outdated=True)
    except SteadError as error:
        return _Answer(doubt=f"host {host} could not look ({error.message.rstrip('.')})")


def _answer_for(workspace: Workspace, answers: Mapping[str, _Answer]) -> _Answer:
    return answers.get(workspace.host) or _Answer(doubt="" if workspace.reachable else _away(workspace.host))


def _away(host: str) -> str:
    return f"host {host} is away"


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
