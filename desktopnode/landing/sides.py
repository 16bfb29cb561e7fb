"""The steps of a landing that touch its target, which is in the task's own repository or in one on another host."""

from collections.abc import Callable

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.transfers.crossing import Crossing
from stead.messages.errors import BadMessage, HostUnreachable, OutcomeUnknown
from stead.messages.hints import pasteable
from stead.messages.landing import (
    AcceptLanding,
    AdoptSigned,
    Aim,
    Candidate,
    ConcludeLanding,
    LandingPlan,
    LandingRecord,
    LandingSpec,
    MoveResult,
    MoveTarget,
    NoteLanded,
    PlanLanding,
    PrepareLanding,
    SignCommits,
    TakeAim,
)
from stead.messages.transfers import StoreAddress


class OwnTarget(Feature):
    def __init__(self, foundation: Foundation, workspace: Workspace, on_stage: Callable[[str], None]) -> None:
        super().__init__(foundation)
        self._workspace = workspace
        self._on_stage = on_stage
        self.host, self._repository_id = workspace.host, workspace.repository_id or workspace.id  # the target's

    def plan(self, spec: LandingSpec) -> LandingPlan:
        return self._hosts.call(self._workspace.host, PlanLanding(self._workspace.id, spec))

    def prepare(self, verb: PrepareLanding) -> Candidate:
        candidate = self._hosts.call(self._workspace.host, verb, on_stage=self._on_stage)
        if candidate.changes_submodules:
            self._keep_submodules_commits(candidate.head)
        return candidate

    def move(self, verb: MoveTarget) -> MoveResult:
        return self._hosts.call(self._workspace.host, verb, on_stage=self._on_stage)

    def conclude(self, landing: LandingRecord) -> LandingRecord:
        """One that an earlier call made."""
        verb = ConcludeLanding(self._repository_id, landing.owner_id)
        return replace(landing, notes=[*landing.notes, *self._hosts.call(self.host, verb, on_stage=self._on_stage)])

    def _keep_submodules_commits(self, head: str) -> None:
        """A worktree's submodules go to the trash with it. A shipment reads every copy, and fills the main one."""
        from stead.desktopnode.transfers.commits import Shipment

        store = StoreAddress(self._repository_id)
        Shipment(self._hosts, self.host, self.host, None).send(store, store, [head])


class OtherTarget(OwnTarget):
    """The target, its rules and the record come from the target's host, and never by way of the task's."""

    _aim: Aim
    _spec: LandingSpec
    _head: str  # the task's, when the aim was taken

    def __init__(
        self, foundation: Foundation, workspace: Workspace, on_stage: Callable[[str], None], crossing: Crossing
    ) -> None:
        super().__init__(foundation, workspace, on_stage)
        self._crossing = crossing
        self.host, self._repository_id = crossing.other

    def plan(self, spec: LandingSpec) -> LandingPlan:
        planned = super().plan(self._aimed(spec))
        return replace(planned, target=self._aim.target.branch)

    def prepare(self, verb: PrepareLanding) -> Candidate:
        spec = self._aimed(verb.spec)
        aim, task_host = self._aim, self._workspace.host
        self._crossing.send([aim.target.onto], self._on_stage)
        candidate = self._hosts.call(task_host, replace(verb, spec=spec), on_stage=self._on_stage)
        if candidate.landed:
            if not (candidate.landed == aim.landed and candidate.landed.head == self._head):
                raise self._untrue("a landing that was never made")
            return candidate
        head = candidate.head
        if aim.signs:
            self._crossing.fetch(head, self._on_stage)
            signing = SignCommits(self._repository_id, aim.target.onto, head)
            if (head := self._hosts.call(self.host, signing, on_stage=self._on_stage)) != candidate.head:
                self._crossing.send([head], self._on_stage)
                self._hosts.call(task_host, AdoptSigned(self._workspace.id, candidate.head, head))
        return Candidate(head, candidate.needs_check or aim.rules.check is not None)

    def move(self, verb: MoveTarget) -> MoveResult:
        answer, workspace = super().move(verb), self._workspace
        if answer.landed or (answer.ready and answer.ready.landing.head != verb.head):
            raise self._untrue("another landing than the one that was checked")
        if not answer.ready:
            return answer
        self._crossing.fetch(verb.head, self._on_stage)
        landing = replace(
            answer.ready.landing,
            owner_id=self._spec.owner_id,
            name=workspace.name,
            workspace_id=workspace.id,
            task_statuses=verb.task_statuses,
        )
        accept = AcceptLanding(self._repository_id, self._aim, replace(answer.ready, landing=landing))
        if not (moved := self._hosts.call(self.host, accept, on_stage=self._on_stage)).landed:
            return moved
        try:
            has_more = self._hosts.call(workspace.host, NoteLanded(workspace.id, moved.landed.target, verb.head))
        except (HostUnreachable, OutcomeUnknown) as error:
            raise type(error)(
                f"{workspace.name} has landed on {moved.landed.target}, and is not yet cleared away. {error.message}",
                hint=pasteable("stead land", workspace.name),
            ) from error
        return replace(moved, task_changed=has_more)

    def _aimed(self, spec: LandingSpec) -> LandingSpec:
        task = self._crossing.fetch_branch(self._on_stage)
        self._head, self._spec = task.head, spec
        self._aim = self._hosts.call(self.host, TakeAim(self._repository_id, spec, task))
        return replace(spec, aim=self._aim)

    def _untrue(self, what: str) -> BadMessage:
        return BadMessage(f"{self._workspace.host} answered with {what}, so nothing landed.", hint="")
