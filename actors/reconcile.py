"""The reconcile actor. It sweeps a reachable host at boot, on reconnect, on a new tombstone, and on a timer."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from stead.actors.clock import Clock
from stead.actors.keys import KeyType
from stead.actors.router import KeyedExecutor
from stead.actors.sweep import SendDeletion, Sweep, TombstoneQueue
from stead.messages.errors import Closed
from stead.messages.status import Presence

log = logging.getLogger(__name__)

SWEEP_INTERVAL_S = 600.0
_KEY = KeyType("reconcile")()


class PresenceChanged(NamedTuple):
    """Boot and reconnect both arrive as this, since every host starts out unknown."""

    host: str
    presence: Presence


class TombstonesChanged(NamedTuple):
    changed: list[tuple[str, str]] | None  # hosts and ids; None if any may have


class TimerFired(NamedTuple):
    pass


class AwaitAttempt(NamedTuple):
    """`done` is completed once that tombstone, or each of the host's, is neither being tried nor in line to be."""

    host: str
    resource_id: str | None
    done: Future[None]


class _SweepStep(NamedTuple):
    """A sweep's own reply or back-off, coming back to it."""

    step: Callable[[], object]


Message = PresenceChanged | TombstonesChanged | TimerFired | AwaitAttempt | _SweepStep


class ReconcileActor:
    """Any thread may `tell` it. Its mailbox is that of its key's actor, so it also runs on a simulated executor."""

    def __init__(self, tombstones: TombstoneQueue, send: SendDeletion, clock: Clock, executor: KeyedExecutor) -> None:
        self._tombstones = tombstones
        self._send = send
        self._clock = clock
        self._executor = executor
        self._sweeps: dict[str, Sweep] = {}
        self._awaited: list[AwaitAttempt] = []
        self._set_timer()

    def tell(self, message: Message) -> None:
        self._executor.submit((_KEY,), lambda: self._receive_guarded(message))

    def on_receive(self, message: Message) -> None:
        match message:
            case PresenceChanged(host, presence):
                self._sweep(host).set_reachable(presence is Presence.REACHABLE)
            case TimerFired():
                self._set_timer()
                self._sweep_all()
            case TombstonesChanged(None):
                self._sweep_all()
            case TombstonesChanged(list() as changed):
                for host, resource_id in changed:
                    self._sweep(host).tombstone_changed(resource_id)
            case AwaitAttempt():
                self._awaited.append(message)
            case _SweepStep(step):
                step()

    def _set_timer(self) -> None:
        self._clock.call_later(SWEEP_INTERVAL_S, lambda: self.tell(TimerFired()))

    def _sweep_all(self) -> None:
        for sweep in self._sweeps.values():
            sweep.sweep_all()

    def _sweep(self, host: str) -> Sweep:
        if host not in self._sweeps:
            self._sweeps[host] = Sweep(
                host, self._tombstones, self._send, self._clock, lambda step: self.tell(_SweepStep(step))
            )
        return self._sweeps[host]

    def _receive_guarded(self, message: Message) -> None:
        try:
            self.on_receive(message)
        except Closed:
            return
        except Exception:
            log.exception("The sweep failed; it runs again on its next trigger")
        if self._awaited:
            # Behind whatever this message set off, such as a tombstone that its purge has unblocked.
            self._executor.submit((_KEY,), self._answer_awaited)

    def _answer_awaited(self) -> None:
        awaited, self._awaited = self._awaited, []
        for each in awaited:
            if self._sweep(each.host).is_busy(each.resource_id):
                self._awaited.append(each)
            else:
                each.done.set_result(None)
