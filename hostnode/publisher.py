"""Tells desktops what the registry holds: heartbeats, deltas as they happen, and paged transfers on request."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

import msgspec

from stead.actors.clock import Clock
from stead.actors.link import ServerLink
from stead.hostnode.definition import Call
from stead.hostnode.registry import Registry
from stead.messages.errors import TimedOut
from stead.messages.protocol import MAX_RECORD_BYTES, Changes, Event, Fetch, Page, Pulse, pack

_PAGE_BYTES = 512 * 1024
_ITEM_OVERHEAD_BYTES = 24
_TRANSFER_IDLE_S = 30.0
_MAX_TRANSFERS = 64


class Publisher:
    def __init__(self, registry: Registry, clock: Clock) -> None:
        self.links: list[ServerLink] = []
        self._registry = registry
        self._clock = clock
        self._epoch = str(uuid.uuid4())
        # Pages refer to the registry's immutable records, so a transfer costs a pointer for each.
        self._transfers: dict[str, tuple[float, list[Changes]]] = {}
        registry.on_commit = self._publish_delta

    def pulse(self) -> Pulse:
        return Pulse(self._registry.id, self._epoch, self._registry.revision, self._clock.now())

    def heartbeat(self, *, goodbye: bool = False) -> None:
        frame = pack(Event(self.pulse(), goodbye=goodbye))
        for link in self.links:
            link.publish(frame)

    def fetch(self, verb: Fetch, call: Call) -> Page:
        if verb.transfer:
            transfer, (_, pages) = verb.transfer, self._transfers.pop(verb.transfer, (0, []))
        else:
            transfer = uuid.uuid4().hex
            pages = list(_paged(self._registry.changes_since(verb.since), min(call.max_result_bytes, _PAGE_BYTES)))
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

    def _publish_delta(self, changes: Changes) -> None:
        frame = pack(Event(self.pulse(), changes))
        for link in self.links:
            # A bare heartbeat shows the gap, and the desktop then fetches the delta in pages.
            link.publish(frame if len(frame) <= min(link.max_payload, MAX_RECORD_BYTES) else pack(Event(self.pulse())))


def _paged(changes: Changes, page_bytes: int) -> Iterator[Changes]:
    page_bytes -= 256  # for the page's own fields
    page, room = Changes(changes.since, changes.revision), page_bytes

    def with_room_for(size: int) -> Iterator[Changes]:
        nonlocal page, room
        if size > room:
            yield page
            page, room = Changes(changes.since, changes.revision), page_bytes
        room -= size

    for record in changes.records:
        size = len(record.id) + len(record.kind) + len(record.scope) + _ITEM_OVERHEAD_BYTES
        content_size = len(record.body) + len(record.outcome or b"")
        if size + content_size > min(page_bytes, MAX_RECORD_BYTES):
            # It stays listed, as unreadable: one bad record must not cost the host its sync.
            record, content_size = msgspec.structs.replace(record, body=b"", outcome=None), 0
        yield from with_room_for(size + content_size)
        page.records.append(record)
    for field in ("removed", "looked", "released"):
        for name in getattr(changes, field):
            yield from with_room_for(len(name) + _ITEM_OVERHEAD_BYTES)
            getattr(page, field).append(name)
    yield page
