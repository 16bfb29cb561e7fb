"""The host half of the trash kind."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from stead.hostnode.git.checkout import read_stamp
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.machine.disk import exists
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route, Then
from stead.hostnode.trash.compaction import expand
from stead.hostnode.trash.entry import GONE, Mark, TrashEntry
from stead.hostnode.trash.restoring import Plan
from stead.hostnode.trash.upkeep import Policy, measure
from stead.hostnode.trash.upkeep_scheduler import UpkeepScheduler
from stead.messages.errors import InvalidInput, NotReady, SteadError
from stead.messages.kinds import check_id
from stead.messages.trash import TRASH, EmptyTrashEntry, MeasureTrashEntry, Restore, Restored


class Trash(HostHalf):
    kind = TRASH
    policy: ClassVar[Policy] = Policy()

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self._workspaces = host.kind(Workspaces)
        self._store = self._workspaces.store
        self._inventory = self._store.inventory
        self.records = self._inventory.records
        self._keeper = UpkeepScheduler(self._inventory, host.clock, self.policy)
        self._recounted: set[str] = set()
        self._workspaces.on_branches.append(self._notice_lost_branches)

    def routes(self) -> Sequence[Route[Any]]:
        return (
            Route(Restore, self._restore, keys=lambda verb: (verb.id,)),
            Route(MeasureTrashEntry, self._measure, keys=lambda verb: (check_id(verb.id),)),
            Route(EmptyTrashEntry, self._empty, keys=lambda verb: (verb.id,)),
        )

    def start(self) -> None:
        self._inventory.on_new = self._keeper.schedule
        for entry_id in self.records.all():
            self._keeper.schedule(entry_id)

    def observe(self) -> None:
        self._inventory.look()
        for entry_id in self._inventory.ids(GONE):
            self.host.executor.submit((entry_id,), partial(self._store.purge, entry_id))
        for entry_id in list(self._inventory.unsettled):
            if (record := self.records.get(entry_id)) and record.repository_id and not record.problem:
                self.host.executor.submit((record.repository_id, entry_id), partial(self._settle, entry_id, Call()))

    def stop(self) -> None:
        self._keeper.stop()

    def compact(self, entry_id: str, policy: Policy | None = None) -> None:
        """Does now what the background would do later, by default with no quiet period, and waits for it."""
        self._keeper.tend(entry_id, policy or self.policy._replace(quiet_s=0.0)).result()

    def _restore(self, verb: Restore, call: Call) -> Restored | Then[Restored]:
        """Holds the entry's key alone, because writing freed files back is slow."""
        check_id(verb.workspace_id)
        if receipt := self._store.receipt(verb.id):
            return self._show(receipt)
        entry = self._inventory.load(verb.id)
        repository_id = self._repository_id(entry)
        if not entry.is_unsettled:
            with self._keeper.holding(verb.id):
                expand(entry, self._inventory.reach(entry), call.stage)
        return Then((repository_id, verb.id), lambda: self._move_out(verb, repository_id, call))

    def _move_out(self, verb: Restore, repository_id: str, call: Call) -> Restored:
        self._settle(verb.id, call)
        if self._store.receipt(verb.id) is None:
            if self.host.registry.is_dead(verb.workspace_id) or self._workspaces.records.get(verb.workspace_id):
                raise InvalidInput(f"The id {verb.workspace_id} has been used before, and a restore needs a new one.")
            entry = self._inventory.load(verb.id)
            common_dir = self._inventory.reach(entry)
            with self._keeper.holding(verb.id):
                expand(entry, common_dir, lambda name: None)  # upkeep may have run between the two keys
                with self._workspaces.surveys_paused(repository_id):
                    self._store.restore(entry, common_dir, Plan(repository_id, verb.workspace_id), call.stage)
        receipt = self._store.receipt(verb.id)
        assert receipt
        return self._show(receipt)

    def _show(self, restored: Restored) -> Restored:
        """The reply's revision must hold what came back."""
        self._workspaces.survey(restored.repository_id)
        if restored.workspace_id and self._workspaces.records.get(restored.workspace_id):
            with suppress(SteadError):
                self._workspaces.observer.look_now(restored.workspace_id)
        return restored

    def _repository_id(self, entry: TrashEntry) -> str:
        stamp = read_stamp(self._inventory.reach(entry))
        return stamp.id if stamp else entry.manifest.repository_id

    def _settle(self, entry_id: str, call: Call) -> None:
        if entry_id in self._inventory.unsettled and (record := self.records.get(entry_id)) and record.repository_id:
            with self._workspaces.surveys_paused(record.repository_id):
                self._store.settle(entry_id, call.stage)
                self._workspaces.survey(record.repository_id)

    def _measure(self, verb: MeasureTrashEntry, call: Call) -> None:
        entry = self._inventory.load(verb.id)
        if not entry.is_unsettled:
            with self._keeper.holding(verb.id):
                measure(entry, self._inventory.reach(entry))
            self._inventory.publish(verb.id)

    def _empty(self, verb: EmptyTrashEntry, call: Call) -> None:
        if exists(self._inventory.folder / verb.id):
            can_finish = (record := self.records.get(verb.id)) and not record.problem
            if can_finish and self._inventory.load(verb.id).has(Mark.RESTORING):
                raise NotReady("A restore of this entry is not finished.", hint=f"stead restore {verb.id}")
            call.stage("end entry")
            with self._keeper.holding(verb.id):
                self._store.end(verb.id)
        with self._inventory.changing(verb.id):
            self._store.purge(verb.id, call.stage)
            self.records.remove(verb.id)

    def _notice_lost_branches(self, repository_id: str, tips: dict[str, str]) -> None:
        """Once the branch that a delete kept is gone too, the entry may be the last to hold its commits."""
        for entry_id, record in self.records.all().items():
            was_kept = record.repository_id == repository_id and record.branch not in (None, record.deleted_branch)
            if (
                was_kept
                and record.branch not in tips
                and not record.unsaved.commits
                and entry_id not in self._recounted
            ):
                self._recounted.add(entry_id)
                self._keeper.recount(entry_id)
