"""The reconcile actor. It sweeps a reachable host at boot, on reconnect, on a new tombstone, and on a timer."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future

from stead.actors.clock import Clock
from stead.actors.router import KeyedExecutor
from stead.actors.sweep import SendDeletion, Sweep, TombstoneQueue
from stead.messages.errors import Closed
from stead.messages.status import Presence

log = logging.getLogger(__name__)

SWEEP_INTERVAL_S = 600.0


class Reconciler:
    """Any thread may call it. Its state is touched only by the actor of its key."""

    def __init__(self, tombstones: TombstoneQueue, send: SendDeletion, clock: Clock, executor: KeyedExecutor) -> None:
        self._tombstones = tombstones
        self._send = send
        self._clock = clock
        self._executor = executor
        self._sweeps: dict[str, Sweep] = {}
        self._watchers: list[tuple[str, str | None, Future[None]]] = []
        clock.call_later(SWEEP_INTERVAL_S, self._on_interval)

    def on_presence(self, host: str, presence: Presence) -> None:
        """Boot and reconnect both arrive here, since every host starts out unknown."""
        self._post(lambda: self._sweep(host).set_reachable(presence is Presence.REACHABLE))

    def on_tombstones(self, changed: list[tuple[str, str]]) -> None:
        def tell_sweeps() -> None:
            for host, resource_id in changed:
                self._sweep(host).tombstone_changed(resource_id)

        self._post(tell_sweeps)

    def sweep_all(self) -> None:
        def tell_sweeps() -> None:
            for sweep in self._sweeps.values():
                sweep.sweep_all()

        self._post(tell_sweeps)

    def attempted(self, host: str, resource_id: str | None = None) -> Future[None]:
        """Done once that tombstone, or each of the host's, is neither being tried nor in line to be."""
        done: Future[None] = Future()
        self._post(lambda: self._watchers.append((host, resource_id, done)))
        return done

    def _on_interval(self) -> None:
        self._clock.call_later(SWEEP_INTERVAL_S, self._on_interval)
        self.sweep_all()

    def _sweep(self, host: str) -> Sweep:
        if host not in self._sweeps:
            self._sweeps[host] = Sweep(host, self._tombstones, self._send, self._clock, self._post)
        return self._sweeps[host]

    def _post(self, message: Callable[[], object]) -> None:
        self._executor.submit(("reconcile",), lambda: self._receive(message))

    def _receive(self, message: Callable[[], object]) -> None:
        try:
            message()
        except Closed:
            return
        except Exception:
            log.exception("The sweep failed; it runs again on its next trigger")
        if self._watchers:
            # Behind whatever this message set off, such as a tombstone that its purge has unblocked.
            self._executor.submit(("reconcile",), self._release_watchers)

    def _release_watchers(self) -> None:
        watchers, self._watchers = self._watchers, []
        for host, resource_id, done in watchers:
            if self._sweep(host).is_busy(resource_id):
                self._watchers.append((host, resource_id, done))
            else:
                done.set_result(None)
