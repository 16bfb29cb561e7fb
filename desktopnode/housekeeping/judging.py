"""Which worktrees `clean` offers, and why it spares the others."""

from collections.abc import Iterable, Iterator, Sequence, Set

import msgspec
from msgspec.structs import replace

from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import is_plainly_own
from stead.desktopnode.deletion.bases import BasesInUse
from stead.desktopnode.deletion.risks import running_in
from stead.desktopnode.housekeeping.questions import LARGEST_BATCH, WorkspaceKey, ask_each, batches_of, key_of
from stead.messages.errors import SteadError
from stead.messages.housekeeping import (
    NO_OWN_COMMITS,
    CheckLanded,
    FindUnworked,
    LandedVerdict,
)
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import FrozenBranch


class Offer(msgspec.Struct, frozen=True):
    """A worktree that is clean and idle, and whose work has landed or whose automation's run changed nothing."""

    workspace: Workspace
    reason: str
    bytes: int
    branch: FrozenBranch | None = None  # what was judged, if it is the worktree's own; `delete_branch` takes only this


class Spared(msgspec.Struct, frozen=True):
    """A worktree that `clean` does not offer."""

    workspace: Workspace
    reason: str


class Judgement(msgspec.Struct, frozen=True):
    offers: list[Offer]
    spared: list[Spared]


class Judge(Feature):
    def __init__(self, foundation: Foundation, automations: AutomationTable) -> None:
        super().__init__(foundation)
        self._automations = automations

    def verdicts(self, worktrees: Sequence[Workspace]) -> list[Offer | Spared]:
        """The offers are not yet measured."""
        obstacles = {key_of(worktree): _obstacle(worktree) for worktree in worktrees}
        run_tasks = self._automations.runs.tasks_of_ended()
        idle = [each for each in worktrees if not obstacles[key_of(each)]]
        obstacles |= dict.fromkeys(
            self._unworked(each for each in idle if not _is_run(each, run_tasks)), NO_OWN_COMMITS
        )
        questions = ((each, CheckLanded(each.id)) for each in idle if not obstacles[key_of(each)])
        judged = {
            key_of(each): _verdict(each, landing, run_tasks) for each, landing in ask_each(self._hosts, questions)
        }
        return [judged.get(key_of(each)) or Spared(each, obstacles[key_of(each)]) for each in worktrees]

    def _unworked(self, worktrees: Iterable[Workspace]) -> Iterator[WorkspaceKey]:
        """None of those of a host that cannot tell, which is then asked about each."""
        questions = (
            (batch[0], FindUnworked(batch[0].repository_id or "", [each.id for each in batch]))
            for batch in batches_of(worktrees, LARGEST_BATCH)
        )
        for first, found in ask_each(self._hosts, questions):
            if not isinstance(found, SteadError):
                yield from ((first.host, workspace_id) for workspace_id in found)

    def sparing_bases(self, offers: Sequence[Offer]) -> list[Offer]:
        bases = BasesInUse(self._core.rows, (offer.workspace for offer in offers))
        return [
            replace(offer, branch=None)
            if offer.branch and offer.branch.name in bases.beside(offer.workspace)
            else offer
            for offer in offers
        ]


def _is_run(worktree: Workspace, run_tasks: Set[str]) -> bool:
    return bool(worktree.tasks) and all(task.id in run_tasks for task in worktree.tasks)


def _obstacle(worktree: Workspace) -> str:
    """Why the mirror alone rules it out."""
    if not worktree.reachable:
        return f"host {worktree.host} is away"
    if worktree.status is not WorkspaceStatus.READY:
        return f"its status is {worktree.status}"
    if running := running_in(worktree):
        return f"it is in use by {', '.join(running)}"
    if worktree.git is None:
        return "its state is unknown"
    if worktree.git.dirty:
        return "it has uncommitted changes"
    if worktree.locked is not None:
        return "it is locked"
    return f"its {worktree.git.operation} is unfinished" if worktree.git.operation else ""


def _verdict(worktree: Workspace, landing: LandedVerdict | SteadError, run_tasks: Set[str]) -> Offer | Spared:
    if isinstance(landing, SteadError):
        return Spared(worktree, f"its host could not tell: {landing.message}")
    if not landing.has_landed and not (landing.is_untouched and _is_run(worktree, run_tasks)):
        return Spared(worktree, landing.reason)
    if worktree.git is None or landing.head is None or landing.head != worktree.git.head:
        return Spared(worktree, "it has changed just now")
    name = landing.branch or worktree.git.branch
    is_own = is_plainly_own(worktree, name or "") if landing.is_own_branch is None else landing.is_own_branch
    reason = landing.reason if landing.has_landed else "its run changed nothing"
    return Offer(worktree, reason, 0, FrozenBranch(name, landing.head) if name and is_own else None)


def is_as_offered(now: Offer, offered: Offer) -> bool:
    def essence(workspace: Workspace) -> object:
        return workspace.git and workspace.git.head, {task.id for task in workspace.tasks}

    return essence(now.workspace) == essence(offered.workspace) and offered.branch in (None, now.branch)
