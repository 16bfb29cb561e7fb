"""Looking for what no event tells of, at a pace set by what looking costs."""

from __future__ import annotations

import logging
import os
import resource
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_CORES = os.cpu_count() or 1


class Poller:
    """Repeats an action, resting long enough in between to use no more than a share of one core."""

    def __init__(
        self, action: Callable[[], None], *, share: float, shortest_rest_s: float, longest_rest_s: float
    ) -> None:
        self._action = action
        self._share = share
        self._shortest_rest_s = shortest_rest_s
        self._longest_rest_s = longest_rest_s
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="poller", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _repeat(self) -> None:
        cost_s = 0.0
        while not self._stopping.wait(min(self._longest_rest_s, max(self._shortest_rest_s, cost_s / self._share))):
            began, used_s = time.monotonic(), _processor_time_s()
            try:
                self._action()
            except Exception:
                log.exception("A poll failed.")
            # The first figure includes whatever else the host did meanwhile; the second bounds it.
            cost_s = min(_processor_time_s() - used_s, (time.monotonic() - began) * _CORES)


def _processor_time_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
