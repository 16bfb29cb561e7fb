"""Notices that a remote's default branch has lost commits that entries borrow, so that no ref goes on holding them."""

from collections.abc import Iterator
from contextlib import suppress

from stead.hostnode.objects.anchors import published_tip
from stead.hostnode.trash.inventory import TrashInventory
from stead.messages.errors import SteadError


class ForcedPushes:
    def __init__(self, inventory: TrashInventory) -> None:
        self._inventory = inventory
        self._seen: dict[str, str | None] = {}

    def affected_entries(self) -> Iterator[str]:
        """Looks at a repository's entries only if its remote's default branch has moved since the last call."""
        records = self._inventory.records.all()
        for repository_id, common_dir in self._inventory.repositories().items():
            entry_ids = [key for key, record in records.items() if record.repository_id == repository_id]
            tip = None
            with suppress(SteadError, OSError):
                tip = published_tip(common_dir) if entry_ids else None
            seen, self._seen[repository_id] = self._seen.get(repository_id), tip
            for entry_id in entry_ids if tip not in (None, seen) else ():
                with suppress(SteadError, OSError):
                    if self._inventory.load(entry_id).objects(common_dir).has_stale_anchors():
                        yield entry_id
