"""The handlers of the trash's verbs."""

from contextlib import suppress
from pathlib import Path

import msgspec

from stead.actors.keys import RESOURCE
from stead.hostnode.git.checkout import stamp_id
from stead.hostnode.git.reader import FileVersion
from stead.hostnode.machine.disk import exists
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.trash.entry import TrashEntry
from stead.hostnode.trash.expansion import TakeSpare, salvage
from stead.hostnode.trash.filling import Filler
from stead.hostnode.trash.freed import freed_version
from stead.hostnode.trash.restoring import Plan, bring_objects_back, prepare
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.trash.upkeep import measure
from stead.hostnode.trash.upkeep_scheduler import UpkeepScheduler
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import InvalidInput, NotReady, SteadError
from stead.messages.kinds import check_id
from stead.messages.trash import EmptyTrashEntry, MeasureTrashEntry, Restore, Restored


class TrashHandlers:
    def __init__(
        self, catalog: Catalog, store: TrashStore, upkeep: UpkeepScheduler, filler: Filler, take_spare: TakeSpare
    ) -> None:
        self._catalog = catalog
        self._store = store
        self._inventory = store.inventory
        self._records = store.inventory.records
        self._upkeep = upkeep
        self._filler = filler
        self._take_spare = take_spare

    @handles(Restore, keys=lambda verb: (RESOURCE(verb.id),))
    def _restore(self, verb: Restore, call: Call) -> Then[Restored]:
        """Holds the entry's key alone, because writing freed files and objects back is slow."""
        check_id(verb.workspace_id)
        if receipt := self._store.receipt(verb.id):
            return self._fill(receipt)
        entry = self._inventory.load(verb.id)
        repository_id = stamp_id(self._reach_or_salvage(entry)) or entry.manifest.repository_id
        expanded = None
        if not entry.is_unsettled and not entry.is_outdated:
            with self._upkeep.holding(verb.id):
                prepare(entry, self._inventory.reach(entry), call.stage, self._take_spare)
                expanded = freed_version(entry)
        keys = (REPOSITORY_KEY(repository_id), RESOURCE(verb.id), WORKSPACE_KEY(verb.workspace_id))
        return Then(keys, lambda: self._move_out(verb, repository_id, expanded, call))

    def _reach_or_salvage(self, entry: TrashEntry) -> Path:
        """A refusal names the entry's folder, so that is first given every file that can be had."""
        try:
            return self._inventory.reach(entry)
        except NotReady:
            if entry.files and exists(entry.files) and not entry.is_unsettled:
                with self._upkeep.holding(entry.id):
                    salvage(entry)
            raise

    def _move_out(self, verb: Restore, repository_id: str, expanded: FileVersion, call: Call) -> Then[Restored]:
        self.settle(verb.id, call)
        if self._store.receipt(verb.id) is None:
            if self._catalog.registry.is_dead(verb.workspace_id) or self._catalog.records.get(verb.workspace_id):
                raise InvalidInput(f"The id {verb.workspace_id} has been used before, and a restore needs a new one.")
            entry = self._inventory.load(verb.id)
            common_dir = self._inventory.reach(entry)
            with self._upkeep.holding(verb.id):
                if freed_version(entry) == expanded:
                    bring_objects_back(entry, common_dir)
                else:  # upkeep has run between the two keys
                    prepare(entry, common_dir, lambda name: None)
                with self._catalog.surveys_paused(repository_id):
                    self._store.restore(entry, common_dir, Plan(repository_id, verb.workspace_id), call.stage)
        receipt = self._store.receipt(verb.id)
        assert receipt
        return self._fill(receipt)

    def _fill(self, restored: Restored) -> Then[Restored]:
        """The reply's revision must hold what came back."""
        self._catalog.survey(restored.repository_id)
        if not (workspace_id := restored.workspace_id):
            return Then((), lambda: restored)
        fill = self._filler.expect(workspace_id)

        def fill_and_look() -> Restored:
            notes = fill()
            if self._catalog.records.get(workspace_id):
                with suppress(SteadError):
                    self._catalog.observer.look_now(workspace_id)
            return msgspec.structs.replace(restored, notes=[*restored.notes, *notes])

        return Then((WORKSPACE_KEY(workspace_id),), fill_and_look)

    def settle(self, entry_id: str, call: Call) -> None:
        if entry_id in self._inventory.unsettled and (record := self._records.get(entry_id)) and record.repository_id:
            with self._catalog.surveys_paused(record.repository_id):
                self._store.settle(entry_id, call.stage)
                self._catalog.survey(record.repository_id)

    @handles(MeasureTrashEntry, keys=lambda verb: (RESOURCE(check_id(verb.id)),))
    def _measure(self, verb: MeasureTrashEntry, call: Call) -> None:
        entry = self._inventory.load(verb.id)
        if not entry.is_unsettled:
            with self._upkeep.holding(verb.id):
                measure(entry, self._inventory.reach(entry))
            self._inventory.unheld.pop(verb.id, None)
            self._inventory.publish(verb.id)

    @handles(EmptyTrashEntry, keys=lambda verb: (RESOURCE(verb.id),))
    def _empty(self, verb: EmptyTrashEntry, call: Call) -> None:
        if exists(self._inventory.folder / verb.id):
            call.stage("end entry")
            with self._upkeep.holding(verb.id):
                self._store.end(verb.id)
        with self._inventory.changing(verb.id):
            self._store.purge(verb.id, call.stage)
            self._records.remove(verb.id)
        self._store.blank_old_receipts()
        self._catalog.registry.scrub()
