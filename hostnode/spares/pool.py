"""Keeps one spare for each repository in recent use, within the disk budget.

A repository's folder under `spares/` holds its spare and a file `used`, which has the time of its last use and the
base that it was last asked for. Whatever else is found there is debris.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from stead.actors.keys import KeyType
from stead.hostnode.callers.acting import acting_for, current_caller
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import RefReader
from stead.hostnode.machine.disk import list_folder, read_if_there, remove_tree
from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.runtime.cancellation import cancelled_when
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.spares.spare import Spare
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

_KEY = KeyType("spares")()
_QUIET_S = 0.2
_UPKEEP_INTERVAL_S = 60.0
_GB = 10**9
_DAY_S = 86_400


class SpareInfo(NamedTuple):
    repository_id: str
    path: Path
    size_bytes: int


class _Use(NamedTuple):
    at: float
    base: str  # a full ref name, or empty for HEAD


class SparePool:
    """All slow work happens under one key, and none begins while a create is running."""

    def __init__(self, host: HostContext, find_repository: Callable[[str], Checkout]) -> None:
        self._host = host
        self._home = host.home
        self._root = host.home / "spares"
        self._find_repository = find_repository
        self._settings = read_host_settings(host.home)
        self._lock = threading.RLock()
        self._ready: dict[str, Spare] = {}
        self._lent: set[Spare] = set()
        self._spent: list[Spare] = []
        self._uses: dict[str, _Use] = {}
        self._tried: dict[str, _Use] = {}  # one build for each use, so that a failure is not repeated for ever
        self._sizes: dict[str, int] = {}
        self._creates = 0
        self._due_s = 0.0
        self._upkeep = host.periodic(_KEY, self._keep_up, self._rest_s)

    def start(self) -> None:
        if self._settings.spares or self._root.exists():
            self._host.executor.submit((_KEY,), lambda: _attempt(self._load))
            self._upkeep.start()
        else:
            self._upkeep.stop()

    def close(self) -> None:
        for spare in (*self._ready.values(), *self._spent):
            spare.close()

    def listing(self) -> list[SpareInfo]:
        with self._lock:
            return [SpareInfo(key, spare.folder, spare.description.size_bytes) for key, spare in self._ready.items()]

    def note_use(self, repository_id: str, base: str | None = None) -> None:
        with self._lock:
            last = self._uses.get(repository_id)
            self._uses[repository_id] = _Use(time.time(), last.base if last and base is None else base or "")
            self._schedule()

    def note_create(self, repository_id: str, path: Path, base: str | None) -> None:
        if self._can_reach(path):
            self.note_use(repository_id, base)
        else:
            self.forget(repository_id)

    def forget(self, repository_id: str) -> None:
        with self._lock:
            if self._uses.pop(repository_id, None):
                self._schedule()

    @contextmanager
    def lend(self, repository_id: str, destination: Path) -> Iterator[Spare | None]:
        """Spans a checkout, with or without a spare. What is left of the spare afterwards is cleared away."""
        with self._lock:
            spare = self._ready.pop(repository_id, None) if self._can_reach(destination) else None
            self._lent |= {spare} if spare else set()
            self._creates += 1
        try:
            if spare:
                spare.withdraw()
            yield spare
        finally:
            with self._lock:
                if spare:
                    self._lent.remove(spare)
                    self._spent.append(spare)
                self._creates -= 1
                self._schedule()

    def _can_reach(self, destination: Path) -> bool:
        return destination.stat().st_dev == self._home.stat().st_dev

    def _schedule(self) -> None:
        self._due_s = self._host.clock.now() + _QUIET_S
        self._upkeep.run_in(_QUIET_S)

    def _rest_s(self) -> float | None:
        return None if self._creates else max(0.0, self._due_s - self._host.clock.now())

    def _keep_up(self) -> None:
        with self._lock:
            if self._rest_s() != 0:  # a use has put it off since
                return
            self._due_s = self._host.clock.now() + _UPKEEP_INTERVAL_S
        for step in (self._reread_settings, self._retire, self._clear_debris, self._save_uses, self._build_next):
            _attempt(step)

    def _load(self) -> None:
        for folder in map(Path, list_folder(self._root)):
            with suppress(OSError):
                use = _Use((folder / "used").stat().st_mtime, os.fsdecode(read_if_there(folder / "used")))
                with self._lock:
                    self._uses.setdefault(folder.name, use)
            for marker in sorted(folder.glob("*/ready"))[:1] if self._settings.spares else ():
                with suppress(SteadError, OSError):
                    self._keep_if(folder.name, Spare.load(marker.parent), lambda s: s.reseal(self._watches_in_use()))

    def _reread_settings(self) -> None:
        self._settings = read_host_settings(self._home)

    def _retire(self) -> None:
        """Drops the spares that have expired or no longer fit, the longest unused first."""
        oldest = time.time() - self._settings.spare_expiry_days * _DAY_S
        with self._lock:
            self._uses = {key: use for key, use in self._uses.items() if self._settings.spares and use.at > oldest}
            fitting = set() if self._free_bytes() < 0 else self._within_budget()
            for repository_id in self._ready.keys() - fitting:
                self._spent.append(self._ready.pop(repository_id))

    def _within_budget(self) -> set[str]:
        fitting, room = set(), self._settings.spare_budget_gb * _GB
        for repository_id in sorted(self._uses, key=self._uses.__getitem__, reverse=True):
            if (size := self._sizes.get(repository_id, 1)) <= room:
                fitting.add(repository_id)
                room -= size
        return fitting

    def _clear_debris(self) -> None:
        with self._lock:
            spent, self._spent = self._spent, []
            wanted = {spare.folder for spare in (*self._ready.values(), *self._lent)}
            wanted |= {self._root / repository_id / "used" for repository_id in self._uses}
        for spare in spent:
            spare.withdraw()
            spare.close()
        for folder in map(Path, list_folder(self._root)):
            inside = set(map(Path, list_folder(folder)))
            for debris in inside - wanted if inside & wanted else [folder]:
                remove_tree(debris)

    def _save_uses(self) -> None:
        for repository_id, use in self._uses.copy().items():
            if use != self._tried.get(repository_id):
                (self._root / repository_id).mkdir(mode=0o700, parents=True, exist_ok=True)
                (self._root / repository_id / "used").write_bytes(os.fsencode(use.base))
                os.utime(self._root / repository_id / "used", (use.at, use.at))

    def _build_next(self) -> None:
        with self._lock:
            wanting = [
                key for key in self._within_budget() - self._ready.keys() if self._tried.get(key) != self._uses[key]
            ]
            if not wanting or self._creates:
                return
            repository_id = max(wanting, key=self._uses.__getitem__)
            use = self._tried[repository_id] = self._uses[repository_id]
        try:
            if self._free_bytes() > self._sizes.get(repository_id, 0):
                caller = current_caller()
                with acting_for(lambda: caller):  # one umask and one git throughout, whoever asks meanwhile
                    self._build(repository_id, use.base)
        finally:
            with self._lock:
                self._schedule()

    def _build(self, repository_id: str, base: str) -> None:
        repository = self._find_repository(repository_id)
        reader = RefReader(repository.common_dir)
        commit = (reader.resolve(base) if not base.startswith("refs/tags/") else None) or reader.head(repository)[1]
        if commit is None:
            return

        def complete(spare: Spare) -> bool:
            spare.fill()
            self._sizes[repository_id] = spare.description.size_bytes
            with self._lock:
                fits = repository_id in self._within_budget() and self._free_bytes() > 0
            if fits:
                spare.verify(self._watches_in_use())
            return fits

        folder = self._root / repository_id / os.urandom(4).hex()
        with cancelled_when(lambda: self._free_bytes() < 0):
            self._keep_if(repository_id, Spare.begin(folder, repository, reader.settings(), commit), complete)

    def _keep_if(self, repository_id: str, spare: Spare, is_good: Callable[[Spare], bool]) -> None:
        good = False
        try:
            good = is_good(spare)
        finally:
            with self._lock:
                if good:
                    spare.announce()
                    self._ready[repository_id] = spare
                    self._sizes[repository_id] = spare.description.size_bytes
                else:
                    self._spent.append(spare)

    def _free_bytes(self) -> float:
        """Beyond the reserve."""
        return shutil.disk_usage(self._home).free - self._settings.spare_reserve_gb * _GB

    def _watches_in_use(self) -> int:
        return sum(spare.seal.watches for spare in self._ready.copy().values() if spare.seal)


def _attempt(step: Callable[[], None]) -> None:
    try:
        step()
    except (SteadError, OSError) as error:
        log.warning("Spares: %s", error)
