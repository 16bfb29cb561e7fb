"""Which repository a task lands in, is pushed from or gets its base from, and how commits get there and back."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from stead.desktopnode.catalog.branches import branch_tips
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import lacks_repository
from stead.desktopnode.catalog.views import Workspace
from stead.messages.asked_refs import is_asked_branch
from stead.messages.branch import BRANCHES
from stead.messages.errors import NotFound, UnknownRef
from stead.messages.hints import pasteable
from stead.messages.subjects import LOCAL_HOST
from stead.messages.updating import AskedRefs, DescribeBranch, TaskBranch
from stead.messages.workspace import WORKSPACE, WorkspaceKind

OnStage = Callable[[str], None] | None


class Place(NamedTuple):
    host: str
    repository_id: str


class RenumberedBase(NamedTuple):
    place: Place
    branch: str


class Crossing(Feature):
    """Between a task and its project's repository on another host."""

    def __init__(self, foundation: Foundation, workspace: Workspace, other: Place) -> None:
        super().__init__(foundation)
        self._workspace = workspace
        self._own = Place(workspace.host, workspace.repository_id or workspace.id)
        self.other = other

    def fetch_branch(self, on_stage: OnStage, *, with_summary: bool = False) -> TaskBranch:
        """Afterwards the other repository has its commits."""
        task = self._hosts.call(self._own.host, DescribeBranch(self._workspace.id, with_summary))
        self.fetch(task.head, on_stage)
        return replace(task, id=self._workspace.id, asked=self._asked_refs(task))

    def _asked_refs(self, task: TaskBranch) -> AskedRefs:
        if self._own.host == LOCAL_HOST:
            return AskedRefs(task.branch, task.base)
        owner = next(iter(self._workspace.tasks), None)
        return (self._catalog.tasks.asked_refs(owner.id) or AskedRefs(name=owner.name)) if owner else AskedRefs()

    def fetch(self, commit: str, on_stage: OnStage) -> None:
        self._carry(self._own, self.other, [commit], on_stage)

    def send(self, commits: list[str], on_stage: OnStage) -> None:
        self._carry(self.other, self._own, commits, on_stage)

    def _carry(self, source: Place, target: Place, commits: list[str], on_stage: OnStage) -> None:
        from stead.desktopnode.transfers.commits import CommitSender

        if on_stage:
            on_stage(f"sending commits to {target.host}")
        CommitSender(self._foundation).send_commits(source, target, commits)


class Crossings(Feature):
    def to(self, workspace: Workspace, on: str | None) -> Crossing | None:
        """By default to this machine's repository, if the project has one. None means the task's own."""
        if (host := LOCAL_HOST if on is None else self._hosts.require(on).name) == workspace.host:
            return None
        project = self._catalog.projects.get(workspace.project_id) if workspace.project_id else None
        if repository := project and project.repository_on(host):
            return Crossing(self._foundation, workspace, Place(host, repository.workspace_id))
        if on is None:
            return None
        if project:
            raise lacks_repository(project, host)
        raise NotFound(f"{workspace.name} has no project, and so no repository on {host}.", hint="stead project ls")

    def to_base(self, workspace: Workspace, on: str | None, into: str | None = None) -> Crossing | None:
        """As `to`, but another task's branch is at home where that task is. `into` stands in for its base."""
        base = workspace.base if into is None else BRANCHES + into.removeprefix(BRANCHES)
        if on is None and workspace.host != LOCAL_HOST and self._is_another_tasks(base, workspace):
            return None
        return self.to(workspace, self._host_of_its_task(base, workspace) if on is None else on)

    def host_of_base(self, workspace: Workspace) -> str:
        crossing = self.to_base(workspace, None)
        return crossing.other.host if crossing else workspace.host

    def renumbered_base(self, workspace: Workspace) -> RenumberedBase | None:
        """Where its parent's branch is now, if a move has given that another name than its base."""
        asked = self._catalog.tasks.asked_refs(workspace.tasks[0].id) if workspace.tasks else None
        task = self._catalog.tasks.get(asked.parent_id) if asked and asked.parent_id else None
        parent = self._catalog.workspaces.get(task.workspace_id, host=task.host) if task and task.workspace_id else None
        if not (parent and parent.repository_id and parent.own_branch and workspace.base):
            return None
        is_renumbered = re.fullmatch(rf"{re.escape(workspace.base)}(-[0-9]+)+", BRANCHES + parent.own_branch)
        return RenumberedBase(Place(parent.host, parent.repository_id), parent.own_branch) if is_renumbered else None

    def require_parent(self, workspace: Workspace) -> None:
        """Raises if the task that had its base has moved, and no task has that branch any more."""
        asked = self._catalog.tasks.asked_refs(workspace.tasks[0].id) if workspace.tasks else None
        if not (asked and asked.parent_id and workspace.base):
            return
        base = workspace.base.removeprefix(BRANCHES)
        others = [each for each in self._catalog.workspaces.all(None, workspace.project_id) if not each.delete_pending]
        if any(base == ((each.git and each.git.branch) or each.own_branch) for each in others):
            return
        parent = next((each for each in others if asked.parent_id in owner_ids(each)), None)
        if parent and parent.git and (branch := parent.git.branch):
            cause, onto, on = f"{parent.name} on {parent.host} is now on the branch {branch}", branch, parent.host
        else:
            cause, onto, on = "its task has landed or was deleted", "BRANCH", None
        raise UnknownRef(
            f"Its base {base} is gone: {cause}. Only an old copy is left, so name the branch to bring in.",
            hint=pasteable("stead update", workspace.name, onto=onto, on=on),
        )

    def has_derived_branch(self, workspace: Workspace) -> bool:
        """One that the user named may outlive the task, as a release's does."""
        row = self._core.rows.get(workspace.host, workspace.id)
        record = row.body(WORKSPACE) if row else None
        return bool(record and record.spec and not record.spec.branch)

    def note_children(self, parent_id: str, source: Workspace, branch: str) -> None:
        """For the tasks that are stacked on that one, while it is still at `source`."""
        for child in self._catalog.workspaces.all(None, source.project_id):
            if child.base != BRANCHES + branch or child.id == source.id or self.renumbered_base(child):
                continue
            if self.host_of_base(child) == source.host:
                for task in child.tasks:
                    asked = self._catalog.tasks.asked_refs(task.id) or AskedRefs(name=task.name)
                    self._catalog.tasks.note_asked_refs(task.id, replace(asked, parent_id=parent_id))

    def _host_of_its_task(self, ref: str | None, workspace: Workspace) -> str | None:
        """Where the task that has this branch is now. A branch of that name which stayed behind is only a leftover."""
        project = self._catalog.projects.get(workspace.project_id) if workspace.project_id else None
        if not (project and len(project.repositories) > 1 and ref and ref.startswith(BRANCHES)):
            return None
        branch = ref.removeprefix(BRANCHES)
        holders = [
            each
            for each in self._catalog.workspaces.all(None, project.id)
            if each.git and each.git.branch == branch and not each.delete_pending
        ]
        if len(holders) != 1 or not holders[0].tasks:
            return None
        # No host's word may draw a landing there, so this desktop must have asked for that branch.
        if (asked := self._catalog.tasks.asked_refs(holders[0].tasks[0].id)) is None:
            return None
        if asked.name is None:  # which only a move from this machine notes
            return holders[0].host if asked.branch == branch else None
        here = project.repository_on(LOCAL_HOST)
        is_here = here is not None and branch in branch_tips(self._core.rows, LOCAL_HOST, here.workspace_id)
        if workspace.host == LOCAL_HOST or (is_here and asked.branch):  # this machine's own branch is meant
            return None
        return holders[0].host if is_asked_branch(asked, branch, exists=is_here) else None

    def _is_another_tasks(self, ref: str | None, workspace: Workspace) -> bool:
        return any(
            each.id != workspace.id
            and each.tasks
            and each.kind is WorkspaceKind.WORKTREE
            and not each.delete_pending
            and ref == f"{BRANCHES}{each.git.branch if each.git else each.own_branch}"
            for each in self._catalog.workspaces.all(workspace.host, workspace.project_id)
        )


def owner_ids(workspace: Workspace) -> list[str]:
    """A host files what it remembers of a task under the first. A task's id outlasts a restore and a move."""
    return [*(task.id for task in workspace.tasks), workspace.id]
