"""Tells desktops what the registry holds: heartbeats, deltas as they happen, and paged transfers on request."""

import uuid

import msgspec

from stead.actors.clock import Clock
from stead.actors.keys import KeyType
from stead.actors.links.interface import ServerLink
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.runtime.registry import Registry
from stead.messages.errors import TimedOut
from stead.messages.protocol import MAX_RECORD_BYTES, Event, Fetch, HostPosition, Page, RecordChanges, pack

# Heartbeats wait behind a page, and at 300 kbit/s this one passes within the silence limit.
_PAGE_BYTES = 128 * 1024
_ITEM_OVERHEAD_BYTES = 24
_TRANSFER_IDLE_S = 30.0
_MAX_TRANSFERS = 64
_TRANSFERS_KEY = KeyType("transfers")()


class Publisher:
    def __init__(self, registry: Registry, clock: Clock) -> None:
        self.links: list[ServerLink] = []
        self._registry = registry
        self._clock = clock
        self._epoch = str(uuid.uuid4())
        # Pages refer to the registry's immutable records, so a transfer costs a pointer for each.
        self._transfers: dict[str, tuple[float, list[RecordChanges]]] = {}
        registry.on_commit = self._publish_delta

    def position(self) -> HostPosition:
        return HostPosition(self._registry.id, self._epoch, self._registry.revision, self._clock.now())

    def heartbeat(self, *, goodbye: bool = False) -> None:
        frame = pack(Event(self.position(), goodbye=goodbye))
        for link in self.links:
            link.publish(frame)

    @handles(Fetch, keys=lambda verb: (_TRANSFERS_KEY,))
    def _fetch(self, verb: Fetch, call: Call) -> Page:
        if verb.transfer:
            transfer, (_, pages) = verb.transfer, self._transfers.pop(verb.transfer, (0, []))
        else:
            transfer = uuid.uuid4().hex
            pages = _paged(self._registry.changes_since(verb.since), call.max_result_bytes)
        if not 0 <= verb.index < len(pages):
            raise TimedOut("That transfer has expired.")
        if len(pages) > 1:
            self._transfers[transfer] = (self._clock.now(), pages)
        return Page(transfer, len(pages), pages[verb.index])

    def forget_old_transfers(self) -> None:
        transfers = list(self._transfers.items())
        for age_rank, (transfer, (used_s, _)) in enumerate(reversed(transfers)):
            if age_rank >= _MAX_TRANSFERS or self._clock.now() - used_s > _TRANSFER_IDLE_S:
                self._transfers.pop(transfer, None)

    def _publish_delta(self, changes: RecordChanges) -> None:
        frame = pack(Event(self.position(), changes))
        for link in self.links:
            # A bare heartbeat shows the gap, and the desktop then fetches the delta in pages.
            link.publish(
                frame if len(frame) <= min(link.max_payload, MAX_RECORD_BYTES) else pack(Event(self.position()))
            )


def _paged(changes: RecordChanges, max_bytes: int) -> list[RecordChanges]:
    """A record that is larger than the usual page gets one to itself."""
    max_bytes -= 256  # for the page's own fields
    page_bytes, max_record_bytes = min(max_bytes, _PAGE_BYTES), min(max_bytes, MAX_RECORD_BYTES)
    pages, room = [RecordChanges(changes.since, changes.revision)], page_bytes

    def page_with_room_for(size: int) -> RecordChanges:
        nonlocal room
        if size > room:
            pages.append(RecordChanges(changes.since, changes.revision))
            room = page_bytes
        room -= size
        return pages[-1]

    for record in changes.records:
        size = len(record.id) + len(record.kind) + len(record.scope) + _ITEM_OVERHEAD_BYTES
        content_size = len(record.body) + len(record.outcome or b"")
        if size + content_size > max_record_bytes:
            # It stays listed, as unreadable: one bad record must not cost the host its sync.
            record, content_size = msgspec.structs.replace(record, body=b"", outcome=None), 0
        page_with_room_for(size + content_size).records.append(record)
    for field in ("removed", "looked", "released"):
        for name in getattr(changes, field):
            getattr(page_with_room_for(len(name) + _ITEM_OVERHEAD_BYTES), field).append(name)
    return pages
