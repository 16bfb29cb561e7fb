"""Keeps spares for each repository in recent use, as many as its use calls for, within the disk budget.

A repository's folder under `spares/` holds its spares, the links that prepared ones have left, and three files: its
last use, its setback and prepare's log. Whatever else is found there is debris.
"""

import logging
import os
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stead.actors.keys import KeyType
from stead.hostnode.callers.acting import acting_for, caller_source, current_caller
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import BRANCHES, TAGS, RefReader
from stead.hostnode.git.sent_copies import sent_copy
from stead.hostnode.machine.disk import list_folder, remove_tree
from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.runtime.cancellation import cancelled_when
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.spares.ahead import Ahead, has_somebody_to_prepare_for
from stead.hostnode.spares.demand import MOST_SPARES, USED_FILE, Demand, share_out
from stead.hostnode.spares.links import Links
from stead.hostnode.spares.preparation import Job
from stead.hostnode.spares.preparing import end_daemons_left_in
from stead.hostnode.spares.setbacks import LOG_FILE, SETBACK_FILE
from stead.hostnode.spares.spare import Spare
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

_KEY = KeyType("spares")()
_PREPARE_KEY = KeyType("prepare spare")
_QUIET_S = 0.2
_UPKEEP_INTERVAL_S = 60.0
_GB = 10**9
_DAY_S = 86_400


class SpareInfo(NamedTuple):
    repository_id: str
    path: Path
    size_bytes: int
    is_prepared: bool


class SparePool:
    """Slow work happens under one key, and none begins while a create is running. A script has its repository's own."""

    def __init__(self, host: HostContext, find_repository: Callable[[str], Checkout], links: Links) -> None:
        self._host = host
        self._home = host.home
        self._root = links.root
        self._find_repository = find_repository
        self.links = links
        self.ahead = Ahead(self._root, find_repository)
        self._settings = read_host_settings(host.home)
        self._lock = threading.RLock()
        self._demands: dict[str, Demand] = {}
        self._ready: defaultdict[str, list[Spare]] = defaultdict(list)
        self._preparing: dict[str, Spare] = {}  # taking one out of here stops its script
        self._in_use: set[Spare] = set()  # by a create or a script
        self._spent: list[Spare] = []
        self._left_over = {Path(folder).name: threading.Lock() for folder in list_folder(self._root)}
        self._creates = 0
        self._due_s = 0.0
        self._upkeep = host.periodic(_KEY, self._keep_up, self._rest_s)
        host.on_stopping.append(self._preparing.clear)

    def start(self) -> None:
        if self._settings.spares or self._root.exists():
            self._host.executor.submit((_KEY,), lambda: _attempt(self._load))
            self._upkeep.start()
        else:
            self._upkeep.stop()

    def close(self) -> None:
        for spare in (*self._all_ready(), *self._spent):
            spare.close()

    def listing(self) -> list[SpareInfo]:
        with self._lock:
            return [
                SpareInfo(key, spare.folder, spare.description.size_bytes, spare.is_prepared)
                for key, spares in self._ready.items()
                for spare in spares
            ]

    def has_ready(self, repository_id: str) -> bool:
        return bool(self._ready.get(repository_id))

    def note_use(self, repository_id: str, base: str | None = None, *, sets_caller: bool = False) -> None:
        """Spares are prepared for whoever last created or approved something, and not for each who only looks."""
        with self._lock:
            demand = self._demands.setdefault(repository_id, Demand(time.time()))
            demand.used_at, demand.base = time.time(), base or demand.base
            if sets_caller:
                demand.caller = caller_source()
            self._schedule()

    def note_create(self, repository_id: str, path: Path, base: str | None) -> None:
        if self._can_reach(path):
            self.note_use(repository_id, base, sets_caller=True)
        else:
            self.forget(repository_id)

    def forget(self, repository_id: str) -> None:
        with self._lock:
            if self._demands.pop(repository_id, None):
                self._schedule()

    @contextmanager
    def lend(
        self, repository_id: str, destination: Path, *, may_be_prepared: bool, is_create: bool = True
    ) -> Iterator[Spare | None]:
        """Spans a checkout, with or without a spare. What is left of the spare afterwards is cleared away."""
        self._take_over(repository_id)
        with self.held_back():
            with self._lock:
                ready = self._ready[repository_id] if self._can_reach(destination) else []
                if spare := next((each for each in ready if may_be_prepared or not each.is_prepared), None):
                    ready.remove(spare)
                    self._in_use.add(spare)
                if is_create and (demand := self._demands.get(repository_id)):
                    demand.note_create(found_none=not (spare or ready))
            try:
                if spare:
                    spare.withdraw()
                yield spare
            finally:
                with self._lock:
                    if spare:
                        self._in_use.remove(spare)
                        self._spent.append(spare)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """No build begins meanwhile, since it would take the disk from work that someone waits for."""
        with self._lock:
            self._creates += 1
        try:
            yield
        finally:
            with self._lock:
                self._creates -= 1
                self._schedule()

    def _can_reach(self, destination: Path) -> bool:
        return destination.stat().st_dev == self._home.stat().st_dev

    def _schedule(self) -> None:
        with self._lock:
            self._due_s = self._host.clock.now() + _QUIET_S
            self._upkeep.run_in(_QUIET_S)

    def _rest_s(self) -> float | None:
        return None if self._creates else max(0.0, self._due_s - self._host.clock.now())

    def _keep_up(self) -> None:
        with self._lock:
            if self._rest_s() != 0:  # a use has put it off since
                return
            self._due_s = self._host.clock.now() + _UPKEEP_INTERVAL_S
        _attempt(self._reread_settings)
        for repository_id, demand in self._demands.copy().items():
            _attempt(partial(self._review, repository_id, demand))
        for step in (self._retire, self.links.sweep, self._clear_debris, self._save_demands, self._build_next):
            _attempt(step)

    def _load(self) -> None:
        for repository_id in list(self._left_over):
            self._take_over(repository_id)

    def _take_over(self, repository_id: str) -> None:
        """Checks what an earlier run left, once. That is quicker than what a create would do without a spare."""
        with self._left_over.get(repository_id) or nullcontext():
            if repository_id not in self._left_over:
                return
            try:
                self._load_spares(self._root / repository_id)
            finally:
                del self._left_over[repository_id]

    def _load_spares(self, folder: Path) -> None:
        end_daemons_left_in(folder)
        markers = sorted(folder.glob("*/ready"))[:MOST_SPARES] if self._settings.spares else []
        with suppress(OSError), self._lock:
            self._demands.setdefault(folder.name, Demand.load(folder)).count = max(1, len(markers))
        for marker in markers:
            with suppress(SteadError, OSError):
                self._keep_if(folder.name, Spare.load(marker.parent), lambda s: s.reseal(self._watches_in_use()))

    def _reread_settings(self) -> None:
        self._settings = read_host_settings(self._home)

    def _review(self, repository_id: str, demand: Demand) -> None:
        """Drops the spares that the next create would not find prepared, if others could be."""
        if not (spares := self._spares_of(repository_id)):
            return
        used_at = demand.used_at
        with _acting_for(demand):
            if not has_somebody_to_prepare_for():
                return
            if (commit := self._tip(repository_id, demand)) is None or demand.reviewed == (used_at, commit):
                return
            demand.reviewed = (used_at, commit)
            outdated = [spare for spare in spares if self.ahead.is_outdated(repository_id, spare, demand, commit)]
        for spare in outdated:
            self._drop(repository_id, spare)

    def _retire(self) -> None:
        """Drops the spares that have expired, are no longer needed or no longer fit."""
        oldest = time.time() - self._settings.spare_expiry_days * _DAY_S
        with self._lock:
            self._demands = {
                key: demand
                for key, demand in self._demands.items()
                if self._settings.spares and demand.used_at > oldest
            }
            for demand in self._demands.values():
                demand.shrink_if_idle(self._settings.spare_idle_minutes * 60)
            shares = {} if self._free_bytes() < 0 else self._shares()
            for repository_id in {*self._ready, *self._preparing}:
                for spare in self._spares_of(repository_id)[shares.get(repository_id, 0) :]:
                    self._drop(repository_id, spare)

    def _spares_of(self, repository_id: str) -> list[Spare]:
        with self._lock:
            return [*self._ready[repository_id], *filter(None, [self._preparing.get(repository_id)])]

    def _drop(self, repository_id: str, spare: Spare) -> None:
        with self._lock:
            if spare in self._ready[repository_id]:
                self._ready[repository_id].remove(spare)
                self._spent.append(spare)
            elif self._preparing.get(repository_id) is spare:
                del self._preparing[repository_id]

    def _shares(self) -> dict[str, int]:
        return share_out(self._demands, self._settings.spare_budget_gb * _GB)

    def _clear_debris(self) -> None:
        with self._lock:
            spent, self._spent = self._spent, []
            wanted = {spare.folder for spare in (*self._all_ready(), *self._in_use)}
            wanted |= {self._root / key / name for key in self._demands for name in (USED_FILE, SETBACK_FILE, LOG_FILE)}
        for spare in spent:
            spare.withdraw()
            spare.close()
            remove_tree(spare.admin_dir)
        for folder in map(Path, list_folder(self._root)):
            for debris in set(map(Path, list_folder(folder))) - wanted:
                if not self.links.keeps(debris):
                    remove_tree(debris)
            with suppress(OSError):
                folder.rmdir() if folder.is_dir() else folder.unlink()

    def _save_demands(self) -> None:
        for repository_id, demand in self._demands.copy().items():
            demand.save(self._root / repository_id)

    def _build_next(self) -> None:
        with self._lock:
            busy = {spare.folder.parent.name for spare in self._in_use}
            wanting = [
                key
                for key, share in self._shares().items()
                if len(self._ready[key]) < share
                and key not in busy
                and self._demands[key].given_up_at != self._demands[key].used_at
            ]
            if not wanting or self._creates:
                return
            repository_id = min(wanting, key=lambda key: len(self._ready[key]))
            demand = self._demands[repository_id]
            demand.given_up_at = demand.used_at  # until it has succeeded
        try:
            if self._free_bytes() > demand.size_bytes:
                with _acting_for(demand), cancelled_when(lambda: self._free_bytes() < 0):
                    self._build(repository_id, demand)
        finally:
            self._schedule()

    def _tip(self, repository_id: str, demand: Demand) -> str | None:
        """The branch of HEAD is looked up once: what the user checks out later may be anybody's code."""
        repository = self._find_repository(repository_id)
        reader = RefReader(repository.common_dir)
        if demand.base and (sent := reader.resolve(sent_copy(demand.base))):  # where a desktop's creates start
            return sent
        if demand.base and not demand.base.startswith(TAGS) and (commit := reader.resolve(demand.base)):
            return commit
        branch, commit = reader.head(repository)
        demand.base = BRANCHES + branch if branch else ""
        return commit

    def _build(self, repository_id: str, demand: Demand) -> None:
        commit = self._tip(repository_id, demand)
        if commit is None or not self.ahead.is_own(repository_id, demand.base, commit):
            return
        repository = self._find_repository(repository_id)
        folder = self._root / repository_id / os.urandom(8).hex()  # never used twice, since a link may stay there
        spare = Spare.begin(folder, repository, RefReader(repository.common_dir).settings(), commit)
        spare.fill()
        if job := self.ahead.begin(repository_id, spare, demand):
            with self._lock:
                self._preparing[repository_id] = spare
                self._in_use.add(spare)
            work = partial(self._prepare, repository_id, demand, spare, job)
            self._host.executor.submit((_PREPARE_KEY(repository_id),), lambda: _attempt(work))
        else:
            self._keep_if(repository_id, spare, partial(self._complete, repository_id, demand))

    def _prepare(self, repository_id: str, demand: Demand, spare: Spare, job: Job) -> None:
        def is_dropped() -> bool:
            return self._preparing.get(repository_id) is not spare

        def prepare(spare: Spare) -> bool:
            if self.ahead.run(repository_id, spare, job, self._settings.spare_prepare_minutes * 60):
                return self._complete(repository_id, demand, spare) and not is_dropped()
            demand.given_up_at = None  # the setback keeps the script from running again, so the next is a plain one
            return False

        try:
            with _acting_for(demand), cancelled_when(lambda: is_dropped() or self._free_bytes() < 0):
                self._keep_if(repository_id, spare, prepare)
        finally:
            with self._lock:
                if is_dropped():
                    demand.given_up_at = None
                self._preparing.pop(repository_id, None)
                self._in_use.discard(spare)
                demand.reviewed = None
                self._schedule()

    def _complete(self, repository_id: str, demand: Demand, spare: Spare) -> bool:
        demand.size_bytes = spare.measure()
        with self._lock:
            fits = len(self._ready[repository_id]) < self._shares().get(repository_id, 0) and self._free_bytes() > 0
        if fits:
            spare.verify(self._watches_in_use())
            demand.given_up_at = None
        return fits

    def _keep_if(self, repository_id: str, spare: Spare, is_good: Callable[[Spare], bool]) -> None:
        good = False
        try:
            good = is_good(spare)
        finally:
            with self._lock:
                if good:
                    spare.announce()
                    self._ready[repository_id].append(spare)
                    self._in_use.discard(spare)
                    self._preparing.pop(repository_id, None)
                    if demand := self._demands.get(repository_id):
                        demand.size_bytes = spare.description.size_bytes
                else:
                    self._spent.append(spare)

    def _free_bytes(self) -> float:
        """Beyond the reserve."""
        return shutil.disk_usage(self._home).free - self._settings.spare_reserve_gb * _GB

    def _all_ready(self) -> list[Spare]:
        with self._lock:
            return [spare for spares in self._ready.values() for spare in spares]

    def _watches_in_use(self) -> int:
        return sum(spare.seal.watches for spare in self._all_ready() if spare.seal)


def _acting_for(demand: Demand) -> AbstractContextManager[None]:
    """One umask and one git throughout, whoever asks meanwhile. Their limits were set for their own work."""
    caller = replace((demand.caller or current_caller)(), share=None)
    return acting_for(lambda: caller)


def _attempt(step: Callable[[], None]) -> None:
    try:
        step()
    except (SteadError, OSError) as error:
        log.warning("Spares: %s", error)
