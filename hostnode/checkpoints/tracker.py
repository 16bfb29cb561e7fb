"""Keeping up with one workspace: capturing after each change, saving after a pause, and saying what goes wrong."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stead.actors.keys import Key, KeyType
from stead.actors.periodic import Periodic
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.capturing import Outdated
from stead.hostnode.checkpoints.limits import Limits
from stead.hostnode.checkpoints.pacing import Pace
from stead.hostnode.checkpoints.retention import HOUR_S
from stead.hostnode.checkpoints.storage import FEW_OBJECTS, Storage
from stead.hostnode.checkpoints.timeline import Timeline
from stead.hostnode.runtime.cancellation import cancelled_when
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import Busy, Closed, NotFound, NotReady, SteadError
from stead.messages.hints import pasteable
from stead.messages.quantities import size
from stead.messages.status import WorkspaceStatus

log = logging.getLogger(__name__)

_ATTEMPTS = 20
_RETRY_S = 5.0
_IDLE_S = 120.0
_FIRST_UPKEEP_S = 600.0
_NOTICE_S = 24 * HOUR_S
_CAPTURE = KeyType("capture")
# One at a time, so that a host that starts with many workspaces is not swamped.
_FIRST_CAPTURE = KeyType("first capture")()
_SHOW = KeyType("checkpoint problem")()
_UPKEEP = KeyType("checkpoint upkeep")()


class FolderLocks:
    def __init__(self) -> None:
        self.upkeep = threading.RLock()  # taken before the other
        self.work = threading.RLock()


class Tracker:
    """Making one costs nothing. Its folder is opened when it is first needed."""

    def __init__(
        self,
        host: HostContext,
        catalog: Catalog,
        folder: Path,
        locks: FolderLocks,
        limits: Limits,
        on_capture: Callable[[str], None],
    ) -> None:
        self.id = workspace_id = folder.name
        self._locks = locks
        self.is_open = True
        self.is_following = self.is_saving = False
        self._clock, self._catalog, self._folder = host.clock, catalog, folder
        self._limits, self._on_capture = limits, on_capture
        self._timeline: Timeline | None = None
        self._pace = Pace()
        self._announced: Capture | None = None
        self._has_run = False
        self._failure = self._upkeep_failure = self._notice = ""
        self._notice_ends_at = 0.0

        def when_asked(key: Key, work: Callable[[], None]) -> Periodic:
            return Periodic(host.clock, host.executor, key, work, lambda: None)

        self._first = when_asked(_FIRST_CAPTURE, self._step)
        self._steps = when_asked(_CAPTURE(workspace_id), self._step)
        self._saves = when_asked(_CAPTURE(workspace_id), self._save_if_due)
        self._showing = when_asked(_SHOW, self._show)
        self._upkeep = Periodic(host.clock, host.executor, _UPKEEP, self.tend, HOUR_S)
        self._upkeep.run_in(_FIRST_UPKEEP_S)
        self._feed = catalog.observer.feed(workspace_id)
        self._feed.on_news = self._on_news

    def follow(self, *, is_following: bool, is_saving: bool, is_urgent: bool = False) -> None:
        self._has_run |= is_urgent
        if (is_following, is_saving) != (self.is_following, self.is_saving):
            self.is_following, self.is_saving, self._announced = is_following, is_saving, None
            self._showing.run_in(0)
            if self._feed.has_looked:
                self._on_news()

    def close(self) -> None:
        """Waits for nothing. Whoever holds both locks afterwards has the folder alone."""
        self.is_open = False
        self._catalog.observer.end_feed(self.id)
        for each in (self._first, self._steps, self._saves, self._showing, self._upkeep):
            each.stop()

    def tell(self, notice: str) -> None:
        self._notice, self._notice_ends_at = notice, self._clock.now() + _NOTICE_S
        self._show()

    def save_what_was_captured(self) -> None:
        with self._locks.work, suppress(SteadError, OSError):
            if self.is_saving and self._timeline and not self._timeline.is_saved:
                self._timeline.save()

    @contextmanager
    def opened(self) -> Iterator[Timeline]:
        with self._locks.work:
            if not self.is_open:
                raise NotFound(f"This host no longer has the workspace {self.id}.", hint="stead sync")
            if self._timeline is None or not (self._timeline.storage.common_dir / "HEAD").exists():
                self._timeline = self._open()
                if self._timeline.history.was_damaged:
                    self.tell("Its list of checkpoints was damaged, so some may be missing. The others are kept.")
            try:
                yield self._timeline
            finally:
                self._timeline.storage.objects.close()

    @contextmanager
    def captured(self, *, thorough: bool, may_lag: bool = False) -> Iterator[Timeline]:
        """Its latest capture has every earlier change, or with `may_lag` those that the observer has looked at."""
        observer = self._catalog.observer
        for attempt in range(_ATTEMPTS):
            if attempt or not (may_lag and self._feed.has_looked):
                observer.look_now(self.id, thorough=thorough)
            if not observer.is_tracked(self.id):
                raise NotReady(
                    f"{self._catalog.checkout(self.id).path} is not ready.", hint=f"stead show {self.id[:8]}"
                )
            with self.opened() as timeline:
                try:
                    timeline.capture(thorough=thorough, rescues=self.is_saving)
                except Outdated:
                    continue
                yield timeline
                return self._after_work(timeline)
        raise Busy("git keeps changing this worktree's index, so no checkpoint could be taken.")

    def tend(self, now: float | None = None) -> None:
        with self._locks.upkeep, cancelled_when(lambda: not self.is_open):
            try:
                with self.opened() as timeline:
                    pass
                timeline.tend(now or time.time(), lambda: self.is_open and timeline is self._timeline)
                self._upkeep_failure = ""
            except (NotFound, NotReady, Closed):
                return
            except (SteadError, OSError) as error:
                self._upkeep_failure = f"Old checkpoints could not be cleared: {SteadError.wrap(error).message}"
            self._show()

    def _open(self) -> Timeline:
        record = self._catalog.record(self.id)
        if record.repository_id is None:
            raise NotReady(f"{record.path} is not a git repository.", hint=pasteable("git init", record.path))
        common_dir = self._catalog.repository(record.repository_id).common_dir
        algorithm = self._catalog.reader(common_dir).object_format()
        storage = Storage(self._folder, record.repository_id, common_dir, algorithm)
        return Timeline(storage, self._feed, self._limits, self._locks.work)

    def _is_crowded(self) -> bool:
        return self._feed.untracked_count > self._limits.untracked_files

    def _on_news(self) -> None:
        if self.is_following:
            if self._is_crowded():  # a capture may be busy with the files that came first
                self._showing.run_in(0)
            (self._steps if self._has_run else self._first).run_in(self._pace.capture_in_s(self._clock.now()))

    def _step(self) -> None:
        self._has_run, began, capture = True, self._clock.now(), None
        with self._showing_failure(), self.opened() as timeline, suppress(Outdated):
            if (latest := timeline.capture(thorough=False, rescues=self.is_saving)) != self._announced:
                if self.is_saving and self._announced is None:  # it has just begun to follow, so nothing is under way
                    timeline.save()
                self._announced = capture = latest
                self._pace.note_change(began)
            self._after_work(timeline)
            self._save_if_due()
        self._pace.charge(began, self._clock.now())
        if capture:
            self._on_capture(self.id)

    def _save_if_due(self) -> None:
        with self._showing_failure(), self.opened() as timeline:
            if timeline.is_saved or not self.is_saving:
                self._pace.note_saved()
            elif (wait_s := self._pace.save_in_s(self._clock.now())) in (0.0, math.inf):
                timeline.save()
                self._pace.note_saved()
            else:
                flush_in_s = self._pace.flush_in_s(self._clock.now())
                if not flush_in_s and len(timeline.storage.objects.unflushed()) <= FEW_OBJECTS:
                    timeline.storage.flush()
                return self._saves.run_in(min(wait_s, flush_in_s or wait_s))
            self._failure = ""
            if self._clock.now() - self._pace.captured_at < _IDLE_S:
                self._saves.run_in(_IDLE_S)
            else:
                timeline.storage.trees.forget()

    def _after_work(self, timeline: Timeline) -> None:
        if timeline.needs_packing:
            self._upkeep.run_in(0)
        if timeline.is_saved:
            self._failure = ""
        self._show()

    @contextmanager
    def _showing_failure(self) -> Iterator[None]:
        try:
            with cancelled_when(lambda: not self.is_open):
                yield
        except Closed:
            return
        except Exception as error:
            if not self.is_open or (record := self._catalog.records.get(self.id)) is None:
                return
            # Otherwise the record has the cause already, and the observer tells when it has passed.
            if record.status is WorkspaceStatus.READY and record.git:
                if not isinstance(error, SteadError | OSError):
                    log.exception("A checkpoint failed")
                self._failure = f"No checkpoint could be saved: {SteadError.wrap(error).message}"
                self._steps.run_in(_RETRY_S)
        self._show()

    def _show(self) -> None:
        with self._catalog.registry.batch():  # so that an older answer cannot overtake a newer
            record = self._catalog.records.get(self.id)
            if self.is_open and record and record.checkpoint_problem != (problem := self._problem()):
                self._catalog.records.update(self.id, durable=False, checkpoint_problem=problem)

    def _problem(self) -> str:
        notice = self._notice if self._clock.now() < self._notice_ends_at else ""
        timeline, problem = self._timeline, self._failure or self._upkeep_failure or notice
        if not problem and self.is_following and self._is_crowded():
            problem = self._limits.crowding(timeline.latest.crowded if timeline and timeline.latest else ())
        if not problem and timeline and timeline.is_over_budget:
            problem = (
                f"Its labelled and newest checkpoints take more than the budget of {size(self._limits.budget_bytes)}."
            )
        return problem
