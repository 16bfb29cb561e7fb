"""Gives a task on another host its base and branch as this machine has them, and keeps that host's view of them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from stead.desktopnode.catalog.branches import branch_tips
from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.projects import Project, ProjectRepository
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.storage.agreements import Agreements
from stead.desktopnode.transfers.cloning import Cloning
from stead.desktopnode.transfers.commits import CommitSender
from stead.desktopnode.transfers.crossing import Crossings
from stead.desktopnode.transfers.files import FileSender
from stead.messages.branch import BRANCHES
from stead.messages.errors import (
    BadSettings,
    GitFailed,
    HostUnreachable,
    NotReady,
    OutcomeUnknown,
    SteadError,
    TimedOut,
    TooLarge,
    UnknownRef,
    Unsupported,
)
from stead.messages.hints import NOT_COPIED
from stead.messages.quantities import share_of
from stead.messages.starting import Start
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.transfers import (
    FindLack,
    FindOutdatedLines,
    FindStart,
    KeepLines,
    ReadLines,
    SampleHistory,
    StoreAddress,
)
from stead.messages.workspace import WorktreeSpec, ref_part

_OF_A_CHECKOUT = re.compile(r"([A-Z]+_)*HEAD(@.*)?|@.*|:/.*", re.DOTALL)  # these mean another commit in each one


class StartSender(Feature):
    def send(
        self,
        project: Project,
        host: str,
        spec: WorktreeSpec,
        local_from_id: str | None,
        *,
        fetch: bool,
        on_stage: Callable[[str], None] | None,
    ) -> Start | None:
        """Returns None where the host is to find the start in its own repository."""
        here = self._here(project)
        if not here or not (
            self._is_ours(host, spec, is_from_here=local_from_id is not None)
            or (self._is_ours(host, spec, is_from_here=True) and self._only_follows(project, here, host, spec))
        ):
            return None
        asked = FindStart(here.workspace_id, local_from_id, spec.branch, spec.base, spec.from_default_branch, fetch)
        try:
            start = self._hosts.call(LOCAL_HOST, asked, on_stage=on_stage)
        except (HostUnreachable, Unsupported):
            if local_from_id:
                raise
            return None
        except (GitFailed, TimedOut, UnknownRef):
            if local_from_id and _OF_A_CHECKOUT.fullmatch(ref_part(spec.base or spec.branch or "HEAD")):
                raise
            return None  # the host may have it, or reach a remote that this machine cannot
        try:
            CommitSender(self._foundation).send_commits(
                (LOCAL_HOST, here.workspace_id),
                (host, spec.repository_id),
                [start.commit, *start.lines.values()],
                on_stage and (lambda done, total: on_stage(f"send {share_of(done, total)}")),
            )
        except Unsupported as error:
            if FindLack.verb not in error.message:
                raise
            return None  # an older host
        return start

    def send_files(self, project: Project, host: str, local_from_id: str | None) -> list[str]:
        """Those that the user has agreed to. Returns notes on the others."""
        if (target := project.repository_on(host)) is None or len(project.repositories) < 2:
            return []
        if not (self._here(project) or Agreements(self._core.store).are_any_for(target)):
            return []  # nothing can be sent, so no other host is waited for
        try:
            files = FileSender(self._foundation, project, target, local_from_id)
            files.send_agreed()
        except (BadSettings, HostUnreachable, NotReady, OutcomeUnknown, Unsupported):
            return []  # the host says by itself what it lacks
        except TooLarge as error:
            return [f"{NOT_COPIED} to {host}: {error.message}"]
        return files.notes()

    def refresh_bases(self, workspaces: Iterable[Workspace]) -> None:
        """Brings the copies that their hosts were sent up to date. A copy that cannot be stays as it was."""
        crossings, users = Crossings(self._foundation), dict[tuple[str, str, str], dict[str | None, Workspace]]()
        for each in workspaces:
            if each.host != LOCAL_HOST and each.project_id and each.repository_id and each.tasks:
                by_base = users.setdefault((each.project_id, each.host, each.repository_id), {})
                by_base[None if crossings.renumbered_base(each) else each.base] = each
        for (project_id, host, repository_id), by_base in users.items():
            if (project := self._catalog.projects.get(project_id)) and (here := self._here(project)):
                with suppress(SteadError):
                    # A branch here is only a leftover of a base on a third host, and older than what an update sent.
                    bases = {
                        base if crossings.host_of_base(user) in (LOCAL_HOST, host) else None
                        for base, user in by_base.items()
                    }
                    self._refresh(here.workspace_id, host, repository_id, [*bases])

    def _refresh(self, local_id: str, host: str, repository_id: str, bases: list[str | None]) -> None:
        lines = self._hosts.call(LOCAL_HOST, ReadLines(local_id, bases))
        outdated = self._hosts.call(host, FindOutdatedLines(repository_id, lines))
        if lines := {name: tip for name, tip in lines.items() if name in outdated}:
            CommitSender(self._foundation).send_commits((LOCAL_HOST, local_id), (host, repository_id), lines.values())
            self._hosts.call(host, KeepLines(repository_id, lines))

    def _here(self, project: Project) -> ProjectRepository | None:
        here = project.repository_on(LOCAL_HOST)
        root = here and self._catalog.workspaces.get(here.workspace_id, host=LOCAL_HOST)
        return here if root and root.repository_id and root.status is WorkspaceStatus.READY else None

    def _only_follows(self, project: Project, here: ProjectRepository, host: str, spec: WorktreeSpec) -> bool:
        """Nothing moves the branch of a clone that Stead made, so it goes stale unless someone works in it."""
        root = self._catalog.workspaces.get(spec.repository_id, host=host)
        if spec.from_id or spec.branch or not (root and root.git and root.git.head):
            return False
        if ref_part(spec.base or "HEAD").removeprefix(BRANCHES) not in ("HEAD", "@", root.git.branch):
            return False
        with suppress(SteadError):
            if Cloning(self._foundation).is_at(project, host, root.path):
                self._hosts.call(LOCAL_HOST, SampleHistory(StoreAddress(here.workspace_id), [root.git.head]))
                return True  # it has no commit that this machine lacks
        return False

    def _is_ours(self, host: str, spec: WorktreeSpec, *, is_from_here: bool) -> bool:
        """Outside a local checkout, HEAD and the host's own branches are the host's. A task's branch always is."""
        name = ref_part(spec.base or spec.branch or "HEAD").removeprefix(BRANCHES)
        if _OF_A_CHECKOUT.fullmatch(name):
            return is_from_here or (spec.from_default_branch and not spec.base)
        if name not in branch_tips(self._core.rows, host, spec.repository_id):
            return bool(is_from_here or spec.base or not spec.from_id)
        tasks = self._catalog.workspaces.get_many(
            (host, task.workspace_id)
            for task in self._catalog.tasks.of(None)
            if task.host == host and task.workspace_id
        )
        is_a_tasks = any(each.repository_id == spec.repository_id and each.own_branch == name for each in tasks)
        return (is_from_here or spec.from_default_branch) and not is_a_tasks
