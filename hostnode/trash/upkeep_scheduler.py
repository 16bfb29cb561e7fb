"""Schedules the upkeep of entries: one at a time, at the lowest priority, outside the host's interpreter."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from stead.actors.keys import KeyType
from stead.hostnode.git.command import helper_environment
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.trash import upkeep
from stead.hostnode.trash.inventory import TrashInventory
from stead.hostnode.trash.measuring import last_measurement
from stead.hostnode.trash.upkeep import Policy
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

_KEY = KeyType("trash upkeep")()
_LOWEST_PRIORITY = 19
_FIRST_DELAY_S = 1.0  # deletes come in bursts, and the burst goes first
_MAX_RETRY_DELAY_S = 3600.0


class UpkeepScheduler:
    def __init__(self, host: HostContext, inventory: TrashInventory, policy: Policy) -> None:
        self._inventory = inventory
        self._host = host
        self._policy = policy
        self._lock = threading.Lock()
        self._due: dict[str, tuple[float, float]] = {}  # when, and after what delay
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._held: set[str] = set()
        self._stopped = False
        self._periodic = host.periodic(_KEY, self._tend_next, self._rest_s)
        host.on_stopping.append(self.stop)

    def start(self) -> None:
        self._inventory.on_new = self.schedule
        for entry_id in self._inventory.records.all():
            self.schedule(entry_id)
            with suppress(SteadError, OSError):
                if last_measurement(self._inventory.load(entry_id)).inner_commits is None:  # 0.1.0 stored only a sum
                    self._tend_in(entry_id, _FIRST_DELAY_S)

    def schedule(self, entry_id: str, delay_s: float = _FIRST_DELAY_S) -> None:
        """No sooner than the delay, and only if the entry has work left."""
        with suppress(SteadError, OSError):
            if (due_s := upkeep.due_in(self._inventory.load(entry_id), self._policy)) is not None:
                self._tend_in(entry_id, max(due_s, delay_s))

    def tend(self, entry_id: str, policy: Policy) -> Future[None]:
        return self._host.executor.submit((_KEY,), lambda: self._run(entry_id, policy))

    @contextmanager
    def holding(self, entry_id: str) -> Iterator[None]:
        """Ends the entry's upkeep wherever it is, and starts none inside."""
        with self._lock:
            self._held.add(entry_id)
            if process := self._running.get(entry_id):
                _end(process)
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
                _end(process)

    def _tend_in(self, entry_id: str, delay_s: float) -> None:
        with self._lock:
            self._due[entry_id] = self._host.clock.now() + delay_s, delay_s
        self._periodic.run_in(delay_s)

    def _rest_s(self) -> float | None:
        with self._lock:
            return max(0.0, min(self._due.values())[0] - self._host.clock.now()) if self._due else None

    def _tend_next(self) -> None:
        with self._lock:
            entry_id = min(self._due, key=self._due.__getitem__, default=None)
            if entry_id is None or self._due[entry_id][0] > self._host.clock.now():
                return
            _, waited_s = self._due.pop(entry_id)
        self._run(entry_id, self._policy)
        self.schedule(entry_id, min(2 * waited_s, _MAX_RETRY_DELAY_S))

    def _run(self, entry_id: str, policy: Policy) -> None:
        if getattr(sys, "frozen", False):  # its executable is the app itself, and no Python
            return
        try:
            entry = self._inventory.load(entry_id)
            common_dir = self._inventory.reach(entry)
        except (SteadError, OSError):
            return
        command = [sys.executable, "-P", "-m", upkeep.__name__, str(entry.folder), str(common_dir), *map(str, policy)]
        environment = helper_environment()
        with self._lock:
            if self._stopped or entry_id in self._held or entry.is_unsettled:
                return
            process = self._running[entry_id] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
            )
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


def _end(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGSTOP)  # or it could start another git meanwhile
    if process.returncode is None:
        upkeep.end_gits_of(process.pid)
    process.kill()
