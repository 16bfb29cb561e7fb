"""Schedules the upkeep of entries: one at a time, at the lowest priority, outside the host's interpreter."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from stead.actors.clock import Clock, Timer
from stead.hostnode.trash import upkeep
from stead.hostnode.trash.inventory import TrashInventory
from stead.hostnode.trash.upkeep import Policy
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

_LOWEST_PRIORITY = 19
_FIRST_DELAY_S = 1.0  # deletes come in bursts, and the burst goes first
_MAX_RETRY_DELAY_S = 3600.0


class UpkeepScheduler:
    def __init__(self, inventory: TrashInventory, clock: Clock, policy: Policy) -> None:
        self._inventory = inventory
        self._clock = clock
        self._policy = policy
        self._queue = ThreadPoolExecutor(1, "stead-trash")
        self._lock = threading.Lock()
        self._timers: dict[str, Timer] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._held: set[str] = set()
        self._stopped = False

    def schedule(self, entry_id: str, delay_s: float = _FIRST_DELAY_S) -> None:
        """No sooner than the delay, and only if the entry has work left."""
        with suppress(SteadError, OSError):
            if (due_s := upkeep.due_in(self._inventory.load(entry_id), self._policy)) is not None:
                self.recount(entry_id, max(due_s, delay_s))

    def recount(self, entry_id: str, delay_s: float = _FIRST_DELAY_S) -> None:
        """Tends the entry even if nothing is due."""
        with self._lock:
            if earlier := self._timers.get(entry_id):
                earlier.cancel()
            self._timers[entry_id] = self._clock.call_later(delay_s, lambda: self._enqueue(entry_id, delay_s))

    def tend(self, entry_id: str, policy: Policy) -> Future[None]:
        return self._queue.submit(self._run, entry_id, policy)

    @contextmanager
    def holding(self, entry_id: str) -> Iterator[None]:
        """Ends the entry's upkeep wherever it is, and starts none inside."""
        with self._lock:
            self._held.add(entry_id)
            if process := self._running.get(entry_id):
                process.kill()
        try:
            with upkeep.exclusive(self._inventory.folder / entry_id):
                yield
        finally:
            with self._lock:
                self._held.discard(entry_id)
            self.schedule(entry_id)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._running.values():
                process.kill()
        self._queue.shutdown(cancel_futures=True)

    def _enqueue(self, entry_id: str, waited_s: float) -> None:
        def tend_and_go_on() -> None:
            self._run(entry_id, self._policy)
            self.schedule(entry_id, min(2 * waited_s, _MAX_RETRY_DELAY_S))

        with self._lock:
            self._timers.pop(entry_id, None)
            if not self._stopped:
                self._queue.submit(tend_and_go_on)

    def _run(self, entry_id: str, policy: Policy) -> None:
        if getattr(sys, "frozen", False):  # its executable is the app itself, and no Python
            return
        try:
            entry = self._inventory.load(entry_id)
            common_dir = self._inventory.reach(entry)
        except (SteadError, OSError):
            return
        command = [sys.executable, "-P", "-m", upkeep.__name__, str(entry.folder), str(common_dir), *map(str, policy)]
        with self._lock:
            if self._stopped or entry_id in self._held or entry.is_unsettled:
                return
            process = self._running[entry_id] = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        with process:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
            assert process.stderr
            complaint = process.stderr.read()
            process.wait()
        with self._lock:
            del self._running[entry_id]
        if process.returncode > 0:
            log.warning("The upkeep of %s failed: %s", entry.folder, complaint.decode(errors="replace"))
        self._inventory.publish(entry_id)
