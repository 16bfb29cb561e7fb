"""Runs looks on a few threads: one at a time for each job, coalesced, and paced when a job is never left in peace."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from contextvars import copy_context
from itertools import chain

from stead.hostnode.runtime.cancellation import POLL_S, cancelled_when, raise_if_cancelled

log = logging.getLogger(__name__)

_HEAVY_AT_ONCE = max(2, min(8, os.cpu_count() or 1) - 1)  # one fewer than the git lane allows
_WORKERS = _HEAVY_AT_ONCE + 2
_LONGEST_WAIT_S = 0.5  # for events to stop
_PUT_OFF_S = 0.05
_BUSY_SHARE = 0.2  # of the time, for a job that has used up its burst
_BURST_S = 2.0
_LONGEST_REST_S = 2.0


class Job:
    """Unless they say otherwise, its fields belong to the scheduler, under its lock."""

    def __init__(self, *, rest_s: float = 0.0) -> None:
        self.runs_started = 0
        self.runs_ended = 0
        self.rests_until = time.monotonic() + rest_s
        self.put_off_until = 0.0
        self.latest_start = math.inf
        self.debt_s = 0.0
        self.ended_at = time.monotonic()
        self.is_excused = False  # its owner sets this while there is no use in waiting for it
        self.is_tracked = True  # once its owner clears this, a run is cancelled

    @property
    def is_heavy(self) -> bool:
        """Heavy runs never take every worker."""
        return False

    @property
    def is_premature(self) -> bool:
        """Whether a run now would soon be outdated. It then waits, unless someone awaits it."""
        return False

    def run(self) -> None:
        raise NotImplementedError


class Scheduler:
    def __init__(self) -> None:
        lock = threading.Lock()
        self._work = threading.Condition(lock)
        self._ended = threading.Condition(lock)
        self._due: dict[Job, float] = {}
        self._awaited: dict[Job, None] = {}  # some of those, in the order of asking
        self._heavy_running = 0
        self.is_open = False
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """The threads act for whoever this one does."""
        self.is_open = True
        self._threads = [
            threading.Thread(target=copy_context().run, args=(self._serve,), name="observer", daemon=True)
            for _ in range(_WORKERS)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        with self._work:
            self.is_open = False
            self._work.notify_all()
            self._ended.notify_all()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()

    def request(self, job: Job, quiet_s: float = 0.0) -> None:
        """Runs the job once no further request has come for `quiet_s`."""
        now = time.monotonic()
        with self._work:
            before = self._due.get(job, math.inf)
            job.latest_start = min(job.latest_start, now + _LONGEST_WAIT_S)
            self._due[job] = min(now + quiet_s, job.latest_start)
            if self._due[job] < before:
                self._work.notify()

    def put_off(self, job: Job, for_s: float) -> None:
        """Unless someone awaits it. A later call replaces this one."""
        with self._work:
            job.put_off_until = time.monotonic() + for_s
            if job in self._due:
                self._work.notify()

    def settle(self, jobs: Iterable[Job]) -> None:
        """Hurries what has been requested of these jobs so far, and waits for it. Later requests do not prolong it."""
        with self._work:
            goals = [(job, job.runs_started + (job in self._due)) for job in jobs]
            for job, _ in goals:
                if job in self._due:
                    self._awaited[job] = None
                    self._work.notify()
            for job, goal in goals:
                while job.runs_ended < goal and self.is_open and not job.is_excused:
                    raise_if_cancelled()
                    self._ended.wait(POLL_S)

    def is_busy_with(self, job: Job) -> bool:
        with self._work:
            return job in self._due or job.runs_started != job.runs_ended

    def _serve(self) -> None:
        while taken := self._take():
            job, is_heavy, is_free = taken
            began = time.monotonic()
            self._run(job)
            with self._work:
                # Only a job that was wanted again before it had finished is paced: a slow machine is not its fault.
                _charge(job, time.monotonic() - began if job in self._due and not is_free else 0.0)
                job.runs_ended += 1
                self._heavy_running -= is_heavy
                self._ended.notify_all()
            del job, taken  # an idle worker must not keep an untracked checkout in memory

    def _run(self, job: Job) -> None:
        try:
            with cancelled_when(lambda: not (self.is_open and job.is_tracked)):
                job.run()
        except Exception:
            if self.is_open and job.is_tracked:  # otherwise it was cut short on purpose
                log.exception("A look failed.")

    def _take(self) -> tuple[Job, bool, bool] | None:
        with self._work:
            while self.is_open:
                if (job := self._next()) is None:
                    self._work.wait()
                    continue
                if (wait_s := self._start_time(job) - time.monotonic()) > 0:
                    self._work.wait(wait_s)
                    continue
                if job not in self._awaited and job.is_premature:
                    job.rests_until = time.monotonic() + _PUT_OFF_S
                    continue
                is_heavy, is_free = job.is_heavy, job in self._awaited or not job.runs_started
                del self._due[job]
                self._awaited.pop(job, None)
                job.runs_started += 1
                job.latest_start = math.inf
                self._heavy_running += is_heavy
                if self._due:
                    self._work.notify()
                return job, is_heavy, is_free
            return None

    def _next(self) -> Job | None:
        """The first whose time has come, so that many due at once are not all compared for each. Else the soonest."""
        now, waiting = time.monotonic(), []
        for job in filter(self._may_run, chain(self._awaited, self._due)):
            if self._start_time(job) <= now:
                return job
            waiting.append(job)
        return min(waiting, key=self._start_time, default=None)

    def _may_run(self, job: Job) -> bool:
        return job.runs_started == job.runs_ended and not (job.is_heavy and self._heavy_running >= _HEAVY_AT_ONCE)

    def _start_time(self, job: Job) -> float:
        return 0.0 if job in self._awaited else max(self._due[job], job.rests_until, job.put_off_until)


def _charge(job: Job, took_s: float) -> None:
    now = time.monotonic()
    job.debt_s = min(2 * _BURST_S, max(0.0, job.debt_s + took_s - (now - job.ended_at) * _BUSY_SHARE))
    job.ended_at = now
    job.rests_until = now + (min(took_s / _BUSY_SHARE, _LONGEST_REST_S) if job.debt_s > _BURST_S else 0.0)
