"""Looks at the wall clock every second. A timer set for the next run would be wrong after a sleep or a new time."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from stead.actors.keys import KeyType
from stead.desktopnode.automations.firing import Firing
from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.runtime.core import DesktopCore
from stead.messages.errors import Closed

log = logging.getLogger(__name__)

TICK_S = 1.0
# The network comes back some moments after the machine does, and a catch-up run would fail for want of it.
_ASLEEP_S, _WAKING_S = 30.0, 15.0
_AUTOMATION = KeyType("automation")  # for an automation's id, or a run's


class AutomationScheduler:
    """It settles open runs from the moment that it exists, and fires only while `is_firing`."""

    def __init__(self, core: DesktopCore, table: AutomationTable, firing: Firing) -> None:
        self._core = core
        self._table = table
        self._firing = firing
        self._claims: dict[str, Future[None]] = {}
        self._ticking = threading.Lock()
        self._ticked_at = self._awake_at = core.clock.now()
        self.is_firing = False
        core.every(TICK_S, "automations", self.tick)

    def tick(self) -> None:
        with self._ticking:
            now = self._core.clock.now()
            if now - self._ticked_at > _ASLEEP_S:
                self._awake_at = now + _WAKING_S
            self._ticked_at = now
            self._claims = {key: claim for key, claim in self._claims.items() if not claim.done()}
            for automation_id in self._table.due() if self.is_firing and now >= self._awake_at else ():
                if automation_id not in self._claims:
                    self._claims[automation_id] = self._submit(automation_id, partial(self._fire, automation_id))
        self._table.runs.settle()

    def _fire(self, automation_id: str) -> None:
        """The launch has a key of its own, so that an occurrence during a slow create is still recorded."""
        if run_id := self._firing.claim_due(automation_id):
            self._submit(run_id, partial(self._firing.launch, run_id))

    def _submit(self, subject: str, work: Callable[[], None]) -> Future[None]:
        return self._core.executor.submit((_AUTOMATION(subject),), partial(_logged, work))


def _logged(work: Callable[[], None]) -> None:
    try:
        work()
    except Closed:
        return
    except Exception:
        log.exception("Running automations failed")
