"""Time and timers behind one interface, so that the same logic runs under a simulated clock."""

import heapq
import itertools
import logging
import sys
import threading
import time
from collections.abc import Callable
from typing import Protocol

log = logging.getLogger(__name__)


class Timer:
    __slots__ = ("action",)

    def __init__(self, action: Callable[[], object]) -> None:
        self.action: Callable[[], object] | None = action

    def cancel(self) -> None:
        self.action = None


class Clock(Protocol):
    def now(self) -> float:
        """Seconds from an arbitrary start. Never goes back."""

    def call_later(self, delay_s: float, action: Callable[[], object]) -> Timer:
        """The action must not block: all timers share a thread."""


class SystemClock:
    def __init__(self) -> None:
        self._timers: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="stead-timers", daemon=True)
        self._thread.start()

    def now(self) -> float:
        # Time spent suspended must count, or a request from before a sleep would still be within its deadline.
        if sys.platform == "linux":
            return time.clock_gettime(time.CLOCK_BOOTTIME)
        elif sys.platform == "darwin":
            return time.clock_gettime(time.CLOCK_MONOTONIC)
        else:
            return time.monotonic()

    def call_later(self, delay_s: float, action: Callable[[], object]) -> Timer:
        timer = Timer(action)
        with self._changed:
            heapq.heappush(self._timers, (self.now() + delay_s, next(self._order), timer))
            if self._timers[0][2] is timer:
                self._changed.notify()
        return timer

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        while timer := self._next_due():
            try:
                if action := timer.action:
                    action()
            except Exception:
                log.exception("A timer failed")

    def _next_due(self) -> Timer | None:
        with self._changed:
            while not self._closed:
                wait_s = self._timers[0][0] - self.now() if self._timers else None
                if wait_s is not None and wait_s <= 0:
                    return heapq.heappop(self._timers)[2]
                self._changed.wait(wait_s)
        return None
