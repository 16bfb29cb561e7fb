"""Once a remote's default branch has lost commits that entries borrow, no ref of theirs goes on holding them."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from stead.actors.keys import RESOURCE, KeyType
from stead.hostnode.objects.anchors import is_enrolled, published_tip
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.trash.inventory import TrashInventory
from stead.hostnode.trash.upkeep import Policy
from stead.hostnode.trash.upkeep_scheduler import UpkeepScheduler
from stead.messages.errors import SteadError

_KEY = KeyType("trash forced pushes")()


class ForcedPushes:
    def __init__(self, host: HostContext, inventory: TrashInventory, upkeep: UpkeepScheduler, policy: Policy) -> None:
        self._executor = host.executor
        self._inventory = inventory
        self._upkeep = upkeep
        self._policy = policy
        self._lock = threading.Lock()
        self._seen: dict[str, str | None] = {}
        self._periodic = host.periodic(_KEY, self.look, lambda: None)

    def notice_refs(self, repository_id: str, tips: dict[str, str]) -> None:
        self._periodic.run_in(0)

    def look(self) -> None:
        with self._lock:
            for entry_id in self._affected_entries():
                self._executor.submit((RESOURCE(entry_id),), partial(self._take_over, entry_id))

    def _affected_entries(self) -> Iterator[str]:
        """Looks at a repository's entries only if its remote's default branch has moved since the last call."""
        records = self._inventory.records.all()
        for repository_id, common_dir in self._inventory.repositories().items() if records else ():
            entry_ids = [key for key, record in records.items() if record.repository_id == repository_id]
            seen, tip = self._seen.get(repository_id), None
            with suppress(SteadError, OSError):
                tip = (published_tip(common_dir) or "") if entry_ids else None
            self._seen[repository_id] = tip
            for entry_id in entry_ids if tip not in (None, seen) else ():
                with suppress(SteadError, OSError):
                    if self._inventory.load(entry_id).objects(common_dir).has_stale_anchors():
                        yield entry_id

    def _take_over(self, entry_id: str) -> None:
        """The refs go at once. The copying is slow, and may wait behind other upkeep."""
        with suppress(SteadError, OSError), self._upkeep.holding(entry_id):
            entry = self._inventory.load(entry_id)
            common_dir = self._inventory.reach(entry)
            if not entry.is_unsettled and is_enrolled(common_dir, entry_id):
                entry.objects(common_dir).stop_borrowing()
        self._upkeep.tend(entry_id, self._policy)
