"""`desk.housekeeping`. Unlike other reads these ask the hosts, since the mirror does not hold the answers."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence, Set
from concurrent.futures import Future
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import Deletions, is_plainly_own
from stead.desktopnode.deletion.bases import BasesInUse
from stead.desktopnode.deletion.plan import DeletePlan, Removal
from stead.desktopnode.deletion.risks import running_in
from stead.desktopnode.housekeeping.doctor import diagnose
from stead.desktopnode.resources.api import Resources
from stead.messages.checkpoint import MeasureCheckpoints
from stead.messages.errors import SteadError, Unsupported
from stead.messages.housekeeping import (
    NO_OWN_COMMITS,
    CheckLanded,
    DiskUse,
    Finding,
    FindUnworked,
    Landing,
    MeasureSpares,
    MeasureWorkspace,
    MeasureWorkspaces,
)
from stead.messages.kinds import Query
from stead.messages.status import WorkspaceStatus
from stead.messages.trash import TRASH
from stead.messages.workspace import FrozenBranch, WorkspaceKind

R = TypeVar("R")
_Key = tuple[str, str]  # a host, and a workspace's id

_ASKED_AT_ONCE = 8
_LARGEST_BATCH = 200


class WorkspaceUse(msgspec.Struct, frozen=True):
    workspace: Workspace
    bytes: int | None  # None when it cannot be measured
    ignored_bytes: int | None


class HostUse(msgspec.Struct, frozen=True):
    host: str
    trash_bytes: int
    spare_bytes: int | None
    checkpoint_bytes: int | None = None


class DiskReport(msgspec.Struct, frozen=True):
    workspaces: list[WorkspaceUse]
    hosts: list[HostUse]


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


class Housekeeping(Feature):
    def __init__(
        self,
        foundation: Foundation,
        resources: Resources,
        deletions: Deletions,
        automations: AutomationTable,
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._deletions = deletions
        self._automations = automations

    def disk_use(self, *, host: str | None = None, project_id: str | None = None) -> DiskReport:
        """Measures each workspace, largest first, and each host's trash, spares and checkpoints."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        measured = self._measure(workspaces)
        uses = [
            WorkspaceUse(each, use.total_bytes, use.ignored_bytes)
            if (use := measured.get(_key(each)))
            else WorkspaceUse(each, None, None)
            for each in workspaces
        ]
        hosts = [each for each in self._hosts.list() if host in (None, each.name) and each.observed_at]
        return DiskReport(
            sorted(uses, key=lambda use: -(use.bytes or 0)), [self._host_use(each.name) for each in hosts]
        )

    def judge(self, *, host: str | None = None, project_id: str | None = None) -> Judgement:
        """Says of each linked worktree why `clean` offers it, or why it does not."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        verdicts = self._verdicts([each for each in workspaces if each.kind is WorkspaceKind.WORKTREE])
        offers = [verdict for verdict in verdicts if isinstance(verdict, Offer)]
        sizes = {key: use.total_bytes for key, use in self._measure([offer.workspace for offer in offers]).items()}
        return Judgement(
            [replace(offer, bytes=sizes.get(_key(offer.workspace), 0)) for offer in self._sparing_bases(offers)],
            [verdict for verdict in verdicts if isinstance(verdict, Spared)],
        )

    def offers(self, *, host: str | None = None, project_id: str | None = None) -> list[Offer]:
        """Lists the clean, idle worktrees that a reachable host can show to hold no work that has not landed."""
        return self.judge(host=host, project_id=project_id).offers

    def clean(self, offers: Sequence[Offer], *, delete_branch: bool = False) -> DeletePlan:
        """Judges them again, and deletes those that are as they were offered, with their tasks."""
        self._hosts.refresh({offer.workspace.host for offer in offers})
        offered = {_key(offer.workspace): offer for offer in offers}
        unchanged = [
            replace(verdict, branch=offer.branch)
            for verdict in self._verdicts(self._catalog.workspaces.get_many(offered))
            if isinstance(verdict, Offer) and _is_as_offered(verdict, offer := offered[_key(verdict.workspace)])
        ]
        workspaces = [offer.workspace for offer in unchanged]
        tasks = [task.id for workspace in workspaces for task in workspace.tasks]
        plan = self._deletions.preview(tasks=tasks, workspaces=workspaces, cached=True)
        removals = (
            Removal(offer.workspace, offer.branch if delete_branch else None, ())
            for offer in self._sparing_bases(unchanged)
        )
        plan = replace(plan, removals=tuple(removals))
        self._deletions.carry_out(plan)
        return plan

    def doctor(self) -> list[Finding]:
        """Checks the desktop file, settings, the broker, each host, automations, and failed deletes and workspaces."""
        return list(diagnose(self._foundation, self._resources, self._automations))

    def _verdicts(self, worktrees: Sequence[Workspace]) -> list[Offer | Spared]:
        """The offers are not yet measured."""
        obstacles = {_key(worktree): _obstacle(worktree) for worktree in worktrees}
        run_tasks = self._automations.runs.tasks_of_ended()
        idle = [each for each in worktrees if not obstacles[_key(each)]]
        obstacles |= dict.fromkeys(
            self._unworked(each for each in idle if not _is_run(each, run_tasks)), NO_OWN_COMMITS
        )
        questions = ((each, CheckLanded(each.id)) for each in idle if not obstacles[_key(each)])
        judged = {_key(each): _verdict(each, landing, run_tasks) for each, landing in self._ask_each(questions)}
        return [judged.get(_key(each)) or Spared(each, obstacles[_key(each)]) for each in worktrees]

    def _unworked(self, worktrees: Iterable[Workspace]) -> Iterator[_Key]:
        """None of those of a host that cannot tell, which is then asked about each."""
        questions = (
            (batch[0], FindUnworked(batch[0].repository_id or "", [each.id for each in batch]))
            for batch in _batches(worktrees, _LARGEST_BATCH)
        )
        for first, found in self._ask_each(questions):
            if not isinstance(found, SteadError):
                yield from ((first.host, workspace_id) for workspace_id in found)

    def _sparing_bases(self, offers: Sequence[Offer]) -> list[Offer]:
        bases = BasesInUse(self._core.rows, (offer.workspace for offer in offers))
        return [
            replace(offer, branch=None)
            if offer.branch and offer.branch.name in bases.beside(offer.workspace)
            else offer
            for offer in offers
        ]

    def _measure(self, workspaces: Sequence[Workspace]) -> dict[_Key, DiskUse]:
        """Without those that cannot be measured."""
        size = min(_LARGEST_BATCH, 1 + len(workspaces) // _ASKED_AT_ONCE)  # so that a few large ones are walked at once
        batches = {_key(batch[0]): batch for batch in _batches(workspaces, size)}
        questions = ((batch[0], MeasureWorkspaces([each.id for each in batch])) for batch in batches.values())
        measured: dict[_Key, DiskUse] = {}
        on_older_hosts = []
        for first, uses in self._ask_each(questions):
            if isinstance(uses, Unsupported):
                on_older_hosts += batches[_key(first)]
            elif not isinstance(uses, SteadError):
                measured |= {(first.host, workspace_id): use for workspace_id, use in uses.items()}
        singly = self._ask_each((each, MeasureWorkspace(each.id)) for each in on_older_hosts)
        return measured | {_key(each): use for each, use in singly if not isinstance(use, SteadError)}

    def _host_use(self, host: str) -> HostUse:
        held = sum(each.record.bytes or 0 for each in self._resources.list(TRASH, host=host) if each.record)
        spares = _answer(self._ask(host, MeasureSpares()))
        checkpoints = _answer(self._ask(host, MeasureCheckpoints()))
        return HostUse(
            host,
            held,
            None if isinstance(spares, SteadError) else spares.total_bytes,
            None if isinstance(checkpoints, SteadError) else checkpoints,
        )

    def _ask_each(self, questions: Iterable[tuple[Workspace, Query[R]]]) -> Iterator[tuple[Workspace, R | SteadError]]:
        """Each question goes to its workspace's host."""
        asked: deque[tuple[Workspace, Future[R] | SteadError]] = deque()
        for workspace, question in questions:
            asked.append((workspace, self._ask(workspace.host, question)))
            if len(asked) >= _ASKED_AT_ONCE:
                oldest, answer = asked.popleft()
                yield oldest, _answer(answer)
        yield from ((workspace, _answer(answer)) for workspace, answer in asked)

    def _ask(self, host: str, question: Query[R]) -> Future[R] | SteadError:
        try:
            return self._hosts.send(host, question)
        except SteadError as error:
            return error


def _answer(asked: Future[R] | SteadError) -> R | SteadError:
    try:
        return asked if isinstance(asked, SteadError) else asked.result()
    except SteadError as error:
        return error


def _key(workspace: Workspace) -> _Key:
    return workspace.host, workspace.id


def _batches(workspaces: Iterable[Workspace], size: int) -> Iterator[list[Workspace]]:
    """Each is of one repository."""
    by_repository = defaultdict(list)
    for workspace in workspaces:
        by_repository[workspace.host, workspace.repository_id].append(workspace)
    for members in by_repository.values():
        yield from (members[start : start + size] for start in range(0, len(members), size))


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


def _verdict(worktree: Workspace, landing: Landing | SteadError, run_tasks: Set[str]) -> Offer | Spared:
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


def _is_as_offered(now: Offer, offered: Offer) -> bool:
    def essence(workspace: Workspace) -> object:
        return workspace.git and workspace.git.head, {task.id for task in workspace.tasks}

    return essence(now.workspace) == essence(offered.workspace) and offered.branch in (None, now.branch)
