"""`desk.housekeeping`. Unlike other reads these ask the hosts, since the mirror does not hold the answers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import DeletePlan, Deletions
from stead.desktopnode.housekeeping.doctor import diagnose
from stead.desktopnode.resources.api import Resources
from stead.messages.errors import SteadError
from stead.messages.housekeeping import CheckLanded, Finding, MeasureSpares, MeasureWorkspace
from stead.messages.kinds import Query
from stead.messages.status import WorkspaceStatus
from stead.messages.trash import TRASH
from stead.messages.workspace import WorkspaceKind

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
    """A worktree whose work has landed, and which is clean and idle."""

    workspace: Workspace
    reason: str
    bytes: int


class Housekeeping(Feature):
    def __init__(self, foundation: Foundation, resources: Resources, deletions: Deletions) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._deletions = deletions

    def disk_use(self, *, host: str | None = None, project_id: str | None = None) -> DiskReport:
        """Measures each workspace, largest first, and each host's trash and spares."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        uses = [
            WorkspaceUse(workspace, use.total_bytes, use.ignored_bytes) if use else WorkspaceUse(workspace, None, None)
            for workspace, use in self._ask_each(workspaces, MeasureWorkspace)
        ]
        hosts = [each for each in self._hosts.list() if host in (None, each.name) and each.observed_at]
        return DiskReport(
            sorted(uses, key=lambda use: -(use.bytes or 0)), [self._host_use(each.name) for each in hosts]
        )

    def offers(self, *, host: str | None = None, project_id: str | None = None) -> list[Offer]:
        """Lists the clean, idle worktrees that a reachable host can show to have landed."""
        self._hosts.refresh([host] if host else None)
        idle = list(filter(_is_clean_and_idle, self._catalog.workspaces.all(host, project_id)))
        reasons = {
            workspace: landing.reason
            for workspace, landing in self._ask_each(idle, CheckLanded)
            if landing and landing.has_landed and workspace.git and landing.head == workspace.git.head
        }
        measured = self._ask_each(list(reasons), MeasureWorkspace)
        return [Offer(workspace, reasons[workspace], use.total_bytes) for workspace, use in measured if use]

    def clean(self, offers: Sequence[Offer], *, delete_branch: bool = False) -> DeletePlan:
        """Deletes them and their tasks through ordinary tombstones, except any that changed since the offer."""
        self._hosts.refresh({offer.workspace.host for offer in offers})
        heads = {(offer.workspace.host, offer.workspace.id): _head(offer.workspace) for offer in offers}
        unchanged = [
            workspace
            for workspace in self._catalog.workspaces.get_many(heads)
            if _is_clean_and_idle(workspace) and _head(workspace) == heads[workspace.host, workspace.id]
        ]
        tasks = [task.id for workspace in unchanged for task in workspace.tasks]
        return self._deletions.delete(tasks=tasks, workspaces=unchanged, delete_branch=delete_branch)

    def doctor(self) -> list[Finding]:
        """Checks the desktop file, the broker, each host, and the deletes and workspaces that have failed."""
        return list(diagnose(self._foundation, self._resources))

    def _host_use(self, host: str) -> HostUse:
        held = sum(each.record.bytes or 0 for each in self._resources.list(TRASH, host=host) if each.record)
        spares = _answer(self._ask(host, MeasureSpares()))
        return HostUse(host, held, spares.total_bytes if spares else None)

    def _ask_each(
        self, workspaces: Sequence[Workspace], question: Callable[[str], Query[R]]
    ) -> Iterator[tuple[Workspace, R | None]]:
        asked: deque[tuple[Workspace, Future[R] | None]] = deque()
        for number, workspace in enumerate(workspaces, 1):
            asked.append((workspace, self._ask(workspace.host, question(workspace.id))))
            while asked and (len(asked) >= _ASKED_AT_ONCE or number == len(workspaces)):
                oldest, answer = asked.popleft()
                yield oldest, _answer(answer)

    def _ask(self, host: str, question: Query[R]) -> Future[R] | None:
        try:
            return self._hosts.send(host, question)
        except SteadError:
            return None


def _answer(asked: Future[R] | None) -> R | None:
    return asked.result() if asked and not asked.exception() else None


def _head(workspace: Workspace) -> str | None:
    return workspace.git.head if workspace.git else None


def _is_clean_and_idle(workspace: Workspace) -> bool:
    is_ready = workspace.kind is WorkspaceKind.WORKTREE and workspace.status is WorkspaceStatus.READY
    return is_ready and workspace.reachable and not workspace.active and bool(workspace.git and not workspace.git.dirty)
