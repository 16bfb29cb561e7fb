"""Drives one host's tombstones to their end. It knows no kind: a tombstone holds the verb to send."""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from stead.actors.clock import Clock, Timer
from stead.messages.errors import Busy, DiskError, Failure, HostUnreachable, OutcomeUnknown, SteadError
from stead.messages.protocol import HostPosition

MAX_IN_FLIGHT = 32
# An attempt that takes longer stops counting against the limit, so that slow items cannot crowd out the rest.
_SLOW_S = 1.0
_MAX_BACKOFF_S = 300.0


class Tombstone(NamedTuple):
    host: str
    id: str
    verb: str
    body: bytes
    attempt: str  # renewed by each Retry


class TombstoneQueue(Protocol):
    def ids(self, host: str) -> list[str]: ...

    def due(self, host: str, resource_id: str) -> Tombstone | None:
        """None if it is gone, has failed for good, or must wait for others."""

    def note_failure(self, tombstone: Tombstone, failure: Failure) -> None: ...

    def purge_if_confirmed(self, tombstone: Tombstone, answered_at: HostPosition) -> None:
        """The verb succeeded. Purges only if the mirror has come that far and no longer lists the resource."""


SendDeletion = Callable[[Tombstone], Future[HostPosition]]
Post = Callable[[Callable[[], object]], None]


class Sweep:
    """Not thread-safe: replies and timers come back through `post`."""

    def __init__(self, host: str, tombstones: TombstoneQueue, send: SendDeletion, clock: Clock, post: Post) -> None:
        self._host = host
        self._tombstones = tombstones
        self._send = send
        self._clock = clock
        self._post = post
        self._reachable = False
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._in_flight: dict[str, bool] = {}  # whether a trigger came for it meanwhile
        self._counted: set[str] = set()
        self._failures: dict[str, int] = {}
        self._backoffs: dict[str, Timer] = {}

    def set_reachable(self, reachable: bool) -> None:
        self._reachable = reachable
        self._waiting.clear()
        self.sweep_all()

    def sweep_all(self) -> None:
        if self._reachable:
            self._waiting.update(dict.fromkeys(self._tombstones.ids(self._host)))
            self._launch()

    def tombstone_changed(self, resource_id: str) -> None:
        self._failures.pop(resource_id, None)
        self._enqueue(resource_id)

    def is_busy(self, resource_id: str | None = None) -> bool:
        if resource_id is None:
            return bool(self._waiting or self._in_flight)
        return resource_id in self._waiting or resource_id in self._in_flight

    def _enqueue(self, resource_id: str) -> None:
        if self._reachable:
            self._waiting[resource_id] = None
            self._launch()

    def _launch(self) -> None:
        while self._waiting and len(self._counted) < MAX_IN_FLIGHT:
            resource_id, _ = self._waiting.popitem(last=False)
            if timer := self._backoffs.pop(resource_id, None):
                timer.cancel()
            if resource_id in self._in_flight:
                self._in_flight[resource_id] = True
            elif tombstone := self._due(resource_id):
                self._attempt(tombstone)

    def _due(self, resource_id: str) -> Tombstone | None:
        try:
            tombstone = self._tombstones.due(self._host, resource_id)
        except (Busy, DiskError):
            self._back_off(resource_id, counts=True)
            return None
        if tombstone is None:
            self._failures.pop(resource_id, None)
        return tombstone

    def _attempt(self, tombstone: Tombstone) -> None:
        answer = self._send(tombstone)
        self._in_flight[tombstone.id] = False
        self._counted.add(tombstone.id)
        slow = self._clock.call_later(_SLOW_S, lambda: self._post(lambda: self._stop_counting(tombstone.id)))
        answer.add_done_callback(lambda _: self._post(lambda: self._finish(tombstone, answer, slow)))

    def _stop_counting(self, resource_id: str) -> None:
        self._counted.discard(resource_id)
        self._launch()

    def _finish(self, tombstone: Tombstone, answer: Future[HostPosition], slow: Timer) -> None:
        slow.cancel()
        triggered = self._in_flight.pop(tombstone.id)
        self._counted.discard(tombstone.id)
        error = answer.exception()
        found_host_away = isinstance(error, HostUnreachable | OutcomeUnknown)
        try:
            if error is None:
                self._tombstones.purge_if_confirmed(tombstone, answer.result())
            elif not found_host_away:
                self._tombstones.note_failure(tombstone, SteadError.wrap(error).to_failure())
        finally:
            if current := self._due(tombstone.id):
                if current.attempt != tombstone.attempt or (triggered and found_host_away):
                    self._enqueue(tombstone.id)
                else:
                    self._back_off(tombstone.id, counts=not found_host_away)
            self._launch()

    def _back_off(self, resource_id: str, *, counts: bool) -> None:
        """An attempt that found the host away neither counts as a failure nor waits as long as one."""
        failures = self._failures[resource_id] = self._failures.get(resource_id, 0) + counts
        self._backoffs[resource_id] = self._clock.call_later(
            backoff_s(failures if counts else 0), lambda: self._post(lambda: self._enqueue(resource_id))
        )


def backoff_s(failures: int) -> float:
    """Tenacity computes the wait and a timer serves it, so that no thread sleeps."""
    import tenacity

    state = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
    state.attempt_number = failures + 1
    return tenacity.wait_random_exponential(multiplier=0.5, min=0.25, max=_MAX_BACKOFF_S)(state)
