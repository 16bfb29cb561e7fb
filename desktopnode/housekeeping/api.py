"""`desk.housekeeping`. Unlike other reads these ask the hosts, since the mirror does not hold the answers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import Future
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import Deletions, is_plainly_own
from stead.desktopnode.deletion.plan import DeletePlan, Removal
from stead.desktopnode.deletion.risks import running_in
from stead.desktopnode.housekeeping.doctor import diagnose
from stead.desktopnode.resources.api import Resources
from stead.messages.errors import SteadError
from stead.messages.housekeeping import CheckLanded, Finding, Landing, MeasureSpares, MeasureWorkspace
from stead.messages.kinds import Query
from stead.messages.status import WorkspaceStatus
from stead.messages.trash import TRASH
from stead.messages.workspace import FrozenBranch, WorkspaceKind

R = TypeVar("R")

_ASKED_AT_ONCE = 8


class WorkspaceUse(msgspec.Struct, frozen=True):
    workspace: Workspace
    bytes: int | None  # None when it cannot be measured
    ignored_bytes: int | None


class HostUse(msgspec.Struct, frozen=True):
    host: str
    trash_bytes: int
    spare_bytes: int | None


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
        tasks_of_ended_runs: Callable[[], Set[str]],
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._deletions = deletions
        self._tasks_of_ended_runs = tasks_of_ended_runs

    def disk_use(self, *, host: str | None = None, project_id: str | None = None) -> DiskReport:
        """Measures each workspace, largest first, and each host's trash and spares."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        uses = [
            WorkspaceUse(workspace, None, None)
            if isinstance(use, SteadError)
            else WorkspaceUse(workspace, use.total_bytes, use.ignored_bytes)
            for workspace, use in self._ask_each(workspaces, MeasureWorkspace)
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
        offers = {verdict.workspace: verdict for verdict in verdicts if isinstance(verdict, Offer)}
        measured = self._ask_each(list(offers), MeasureWorkspace)
        return Judgement(
            [
                replace(offers[each], bytes=0 if isinstance(use, SteadError) else use.total_bytes)
                for each, use in measured
            ],
            [verdict for verdict in verdicts if isinstance(verdict, Spared)],
        )

    def offers(self, *, host: str | None = None, project_id: str | None = None) -> list[Offer]:
        """Lists the clean, idle worktrees that a reachable host can show to hold no work that has not landed."""
        return self.judge(host=host, project_id=project_id).offers

    def clean(self, offers: Sequence[Offer], *, delete_branch: bool = False) -> DeletePlan:
        """Judges them again, and deletes those that are as they were offered, with their tasks."""
        self._hosts.refresh({offer.workspace.host for offer in offers})
        offered = {(offer.workspace.host, offer.workspace.id): _essence(offer) for offer in offers}
        unchanged = {
            (verdict.workspace.host, verdict.workspace.id): verdict
            for verdict in self._verdicts(self._catalog.workspaces.get_many(offered))
            if isinstance(verdict, Offer) and _essence(verdict) == offered[verdict.workspace.host, verdict.workspace.id]
        }
        workspaces = [offer.workspace for offer in unchanged.values()]
        tasks = [task.id for workspace in workspaces for task in workspace.tasks]
        plan = self._deletions.preview(tasks=tasks, workspaces=workspaces, cached=True)
        removals = (
            Removal(offer.workspace, offer.branch if delete_branch else None, ()) for offer in unchanged.values()
        )
        plan = replace(plan, removals=tuple(removals))
        self._deletions.carry_out(plan)
        return plan

    def doctor(self) -> list[Finding]:
        """Checks the desktop file, the broker, each host, and the deletes and workspaces that have failed."""
        return list(diagnose(self._foundation, self._resources))

    def _verdicts(self, worktrees: Sequence[Workspace]) -> list[Offer | Spared]:
        """The offers are not yet measured."""
        obstacles = {worktree: _obstacle(worktree) for worktree in worktrees}
        landings = dict(self._ask_each([each for each in worktrees if not obstacles[each]], CheckLanded))
        run_tasks = self._tasks_of_ended_runs()
        return [
            _verdict(each, landings[each], run_tasks) if each in landings else Spared(each, obstacles[each])
            for each in worktrees
        ]

    def _host_use(self, host: str) -> HostUse:
        held = sum(each.record.bytes or 0 for each in self._resources.list(TRASH, host=host) if each.record)
        spares = _answer(self._ask(host, MeasureSpares()))
        return HostUse(host, held, None if isinstance(spares, SteadError) else spares.total_bytes)

    def _ask_each(
        self, workspaces: Sequence[Workspace], question: Callable[[str], Query[R]]
    ) -> Iterator[tuple[Workspace, R | SteadError]]:
        asked: deque[tuple[Workspace, Future[R] | SteadError]] = deque()
        for number, workspace in enumerate(workspaces, 1):
            asked.append((workspace, self._ask(workspace.host, question(workspace.id))))
            while asked and (len(asked) >= _ASKED_AT_ONCE or number == len(workspaces)):
                oldest, answer = asked.popleft()
                yield oldest, _answer(answer)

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
    return "it has uncommitted changes" if worktree.git.dirty else ""


def _verdict(worktree: Workspace, landing: Landing | SteadError, run_tasks: Set[str]) -> Offer | Spared:
    if isinstance(landing, SteadError):
        return Spared(worktree, f"its host could not tell: {landing.message}")
    is_run = bool(worktree.tasks) and all(task.id in run_tasks for task in worktree.tasks)
    if not landing.has_landed and not (landing.is_untouched and is_run):
        return Spared(worktree, landing.reason)
    if worktree.git is None or landing.head is None or landing.head != worktree.git.head:
        return Spared(worktree, "it has changed just now")
    name = landing.branch or worktree.git.branch
    is_own = is_plainly_own(worktree, name or "") if landing.is_own_branch is None else landing.is_own_branch
    reason = landing.reason if landing.has_landed else "its run changed nothing"
    return Offer(worktree, reason, 0, FrozenBranch(name, landing.head) if name and is_own else None)


def _essence(offer: Offer) -> object:
    git = offer.workspace.git
    return git and git.head, offer.branch, {task.id for task in offer.workspace.tasks}
