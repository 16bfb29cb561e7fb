"""The host half of the trash kind."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from stead.actors.keys import RESOURCE
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route, routes_of
from stead.hostnode.runtime.keys import REPOSITORY_KEY
from stead.hostnode.spares.verbatim import take_files
from stead.hostnode.trash.entry import GONE
from stead.hostnode.trash.filling import Filler
from stead.hostnode.trash.forced_pushes import ForcedPushes
from stead.hostnode.trash.handlers import TrashHandlers
from stead.hostnode.trash.recounting import Recounter
from stead.hostnode.trash.upkeep import Policy
from stead.hostnode.trash.upkeep_scheduler import UpkeepScheduler
from stead.messages.trash import TRASH


class Trash(HostHalf):
    kind = TRASH
    policy: ClassVar[Policy] = Policy()

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        catalog, self._store = host.definition(Workspaces).catalog, host.definition(Workspaces).store
        self._inventory = self._store.inventory
        self._upkeep = UpkeepScheduler(host, self._inventory, self.policy)
        self._forced_pushes = ForcedPushes(host, self._inventory, self._upkeep, self.policy)
        self._filler = Filler(host)
        take_spare = partial(take_files, host.definition(Workspaces).spares)
        self._handlers = TrashHandlers(catalog, self._store, self._upkeep, self._filler, take_spare)
        self._recounter = Recounter(host, self._inventory, catalog.observer.refs_of)
        catalog.branch_listeners += [self._recounter.notice_branches, self._forced_pushes.notice_refs]

    def routes(self) -> Sequence[Route[Any]]:
        return routes_of(self._handlers)

    def start(self) -> None:
        self._upkeep.start()

    def observe(self) -> None:
        self._inventory.look()
        self._recounter.recount()
        for common_dir in self._inventory.repositories().values():
            self._filler.resume(common_dir)
        for entry_id in self._inventory.ids(GONE):
            if not self._inventory.records.get(entry_id):  # what could not be removed waits for a retry
                self.host.executor.submit((RESOURCE(entry_id),), partial(self._purge, entry_id))
        self._forced_pushes.look()
        for entry_id in list(self._inventory.unsettled):
            if (record := self._inventory.records.get(entry_id)) and record.repository_id and not record.problem:
                keys = (REPOSITORY_KEY(record.repository_id), RESOURCE(entry_id))
                self.host.executor.submit(keys, partial(self._handlers.settle, entry_id, Call()))

    def _purge(self, entry_id: str) -> None:
        with self._inventory.changing(entry_id):
            self._store.purge(entry_id)

    def compact(self, entry_id: str, policy: Policy | None = None) -> None:
        """Does now what the background would do later, by default with no quiet period, and waits for it."""
        self._upkeep.tend(entry_id, policy or self.policy._replace(quiet_s=0.0)).result()
