"""`desk.housekeeping`. Unlike other reads these ask the hosts, since the mirror does not hold the answers."""

from collections.abc import Sequence

from msgspec.structs import replace

from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.deletion.plan import DeletePlan, Removal
from stead.desktopnode.housekeeping.disk_use import DiskReport, Measurer, WorkspaceUse
from stead.desktopnode.housekeeping.doctor import diagnose
from stead.desktopnode.housekeeping.judging import Judge, Judgement, Offer, Spared, is_as_offered
from stead.desktopnode.housekeeping.questions import key_of
from stead.desktopnode.resources.api import Resources
from stead.messages.housekeeping import (
    Finding,
)
from stead.messages.workspace import WorkspaceKind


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
        self._measurer = Measurer(foundation, resources)
        self._judge = Judge(foundation, automations)

    def disk_use(self, *, host: str | None = None, project_id: str | None = None) -> DiskReport:
        """Measures each workspace, largest first, and each host's trash, spares and checkpoints."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        measured = self._measurer.workspaces(workspaces)
        uses = [
            WorkspaceUse(each, use.total_bytes, use.ignored_bytes)
            if (use := measured.get(key_of(each)))
            else WorkspaceUse(each, None, None)
            for each in workspaces
        ]
        hosts = [each for each in self._hosts.list() if host in (None, each.name) and each.observed_at]
        return DiskReport(
            sorted(uses, key=lambda use: -(use.bytes or 0)), [self._measurer.host(each.name) for each in hosts]
        )

    def judge(self, *, host: str | None = None, project_id: str | None = None) -> Judgement:
        """Says of each linked worktree why `clean` offers it, or why it does not."""
        self._hosts.refresh([host] if host else None)
        workspaces = self._catalog.workspaces.all(host, project_id)
        verdicts = self._judge.verdicts([each for each in workspaces if each.kind is WorkspaceKind.WORKTREE])
        offers = [verdict for verdict in verdicts if isinstance(verdict, Offer)]
        sizes = {
            key: use.total_bytes
            for key, use in self._measurer.workspaces([offer.workspace for offer in offers]).items()
        }
        return Judgement(
            [
                replace(offer, bytes=sizes.get(key_of(offer.workspace), 0))
                for offer in self._judge.sparing_bases(offers)
            ],
            [verdict for verdict in verdicts if isinstance(verdict, Spared)],
        )

    def offers(self, *, host: str | None = None, project_id: str | None = None) -> list[Offer]:
        """Lists the clean, idle worktrees that a reachable host can show to hold no work that has not landed."""
        return self.judge(host=host, project_id=project_id).offers

    def clean(self, offers: Sequence[Offer], *, delete_branch: bool = False) -> DeletePlan:
        """Judges them again, and deletes those that are as they were offered, with their tasks."""
        self._hosts.refresh({offer.workspace.host for offer in offers})
        offered = {key_of(offer.workspace): offer for offer in offers}
        unchanged = [
            replace(verdict, branch=offer.branch)
            for verdict in self._judge.verdicts(self._catalog.workspaces.get_many(offered))
            if isinstance(verdict, Offer) and is_as_offered(verdict, offer := offered[key_of(verdict.workspace)])
        ]
        workspaces = [offer.workspace for offer in unchanged]
        tasks = [task.id for workspace in workspaces for task in workspace.tasks]
        plan = self._deletions.preview(tasks=tasks, workspaces=workspaces, cached=True)
        removals = (
            Removal(offer.workspace, offer.branch if delete_branch else None, ())
            for offer in self._judge.sparing_bases(unchanged)
        )
        plan = replace(plan, removals=tuple(removals))
        self._deletions.carry_out(plan)
        return plan

    def doctor(self) -> list[Finding]:
        """Checks the desktop file, settings, the broker, each host, automations, and failed deletes and workspaces."""
        return list(diagnose(self._foundation, self._resources, self._automations))
