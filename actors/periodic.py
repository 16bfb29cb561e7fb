"""Work that repeats, on the node's clock and under a key."""

import logging
import threading
from collections.abc import Callable

from stead.actors.clock import Clock, Timer
from stead.actors.keys import Key
from stead.actors.router import KeyedExecutor
from stead.messages.errors import Closed

log = logging.getLogger(__name__)


class Periodic:
    """The next rest begins when the work ends, so runs never pile up. A run that fails is logged, and the next follows.

    `rest_s` may be a function, which is asked after each run. If it gives None, the work rests until `run_in`.
    """

    def __init__(
        self,
        clock: Clock,
        executor: KeyedExecutor,
        key: Key,
        work: Callable[[], object],
        rest_s: float | Callable[[], float | None],
    ) -> None:
        self._clock = clock
        self._executor = executor
        self._key = key
        self._work = work
        self._rest_s = rest_s if callable(rest_s) else lambda: rest_s
        self._lock = threading.Lock()
        self._timer: Timer | None = None
        self._due_s = 0.0
        self._is_queued = self._stopped = False

    def start(self) -> None:
        """Begins with a rest."""
        if (rest_s := self._rest_s()) is not None:
            self.run_in(rest_s)

    def run_in(self, delay_s: float) -> None:
        """Or sooner, if it is already due sooner."""
        with self._lock:
            due_s = self._clock.now() + delay_s
            if self._stopped or (self._timer and self._due_s <= due_s):
                return
            if self._timer:
                self._timer.cancel()
            self._timer, self._due_s = self._clock.call_later(delay_s, self._enqueue), due_s

    def stop(self) -> None:
        """A run that has begun is not waited for: closing the executor does that."""
        with self._lock:
            self._stopped = True
            if self._timer:
                self._timer.cancel()

    def _enqueue(self) -> None:
        with self._lock:
            self._timer = None
            was_queued, self._is_queued = self._is_queued, True
        if not was_queued:
            self._executor.submit((self._key,), self._run).add_done_callback(lambda run: self._rest(run.exception()))

    def _run(self) -> None:
        self._is_queued = False
        if not self._stopped:
            self._work()

    def _rest(self, error: BaseException | None) -> None:
        if isinstance(error, Closed):
            return
        if error:
            self._is_queued = False  # it may have been refused before it ran
            log.error("The periodic job %s failed", self._key.actor, exc_info=error)
        self.start()
