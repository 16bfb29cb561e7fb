"""Looking for what no event tells of, at a pace set by what looking costs."""

import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

from stead.actors.keys import Key

_CORES = os.cpu_count() or 1


@dataclass
class Poller:
    """Periodic work that rests long enough between runs to use no more than a share of one core."""

    key: Key
    action: Callable[[], None]
    share: float
    shortest_rest_s: float
    longest_rest_s: float
    cost_s: float = 0.0

    def run(self) -> None:
        began, used_s = time.monotonic(), _processor_time_s()
        try:
            self.action()
        finally:
            # The first measure includes whatever else the host did meanwhile; the second bounds it.
            self.cost_s = min(_processor_time_s() - used_s, (time.monotonic() - began) * _CORES)

    def rest_s(self) -> float:
        return min(self.longest_rest_s, max(self.shortest_rest_s, self.cost_s / self.share))


def _processor_time_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
