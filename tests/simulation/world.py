"""Simulated time, and processes that take their steps in it in an order that a seed decides."""

import heapq
import itertools
import random
from collections import Counter, deque
from concurrent.futures import Future
from contextlib import contextmanager
from unittest import mock

from stead.actors.clock import Timer
from stead.actors.keys import LockingOrder, ranks_of
from stead.messages.errors import SteadError

_WALL_START_S = 1_800_000_000.0


class Violation(BaseException):
    """A broken promise. It is no Exception, so that no handler in the code under test can swallow it."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


class Crash(BaseException):
    """Ends the running process in the middle of a step."""


class World:
    def __init__(self, seed, on_trace=None):
        self.random = random.Random(seed)
        self.now = 0.0
        self.counts = Counter()
        self.current = None
        self.on_trace = on_trace
        self._seed = seed
        self._events = []
        self._order = itertools.count()

    @contextmanager
    def governing(self):
        """Ids, jitter and the wall clock follow the seed too."""
        entropy, outer_state = random.Random(f"entropy {self._seed}"), random.getstate()
        random.seed(f"jitter {self._seed}")
        try:
            with mock.patch("os.urandom", entropy.randbytes), mock.patch("time.time", self._wall_time):
                yield
        finally:
            random.setstate(outer_state)

    def chance(self, probability):
        return probability > 0 and self.random.random() < probability

    def note(self, what, *details):
        """Counts it, and tells the trace."""
        self.counts[what] += 1
        if self.on_trace:
            who = self.current.name if self.current else "-"
            self.on_trace(f"{self.now:9.4f} {who:7} {what} {' '.join(map(str, details))}".rstrip())

    def after(self, delay_s, action, process=None):
        timer = Timer(action)
        heapq.heappush(self._events, (self.now + max(delay_s, 0), next(self._order), timer, process))
        return timer

    def run_for(self, duration_s):
        end_s, events = self.now + duration_s, self._events
        while events and events[0][0] <= end_s:
            self.now, _, timer, process = heapq.heappop(events)
            if action := timer.action:
                process.step(action) if process else action()
        self.now = end_s

    def run_until(self, condition, limit_s, every_s=0.05):
        """Whether the condition came to hold in time."""
        end_s = self.now + limit_s
        while not condition():
            if self.now >= end_s:
                return False
            self.run_for(min(every_s, end_s - self.now))
        return True

    def _wall_time(self):
        return _WALL_START_S + self.now + (self.current.wall_offset_s if self.current else 0)


class Process:
    """One run of a node: its Clock and its KeyedExecutor."""

    def __init__(self, world, name, on_crash, clock_offset_s=None):
        self.world = world
        self.name = name
        self.alive = True
        self.stall_rate = 0.0
        self.steps_to_crash = None
        self.errands = []
        self.wall_offset_s = world.random.uniform(-3600, 3600)
        self._clock_offset_s = clock_offset_s or world.random.uniform(0, 100_000)
        self._on_crash = on_crash
        self._held_back = None
        self._mailboxes = {}

    @property
    def is_frozen(self):
        return self._held_back is not None

    def now(self):
        return self.world.now + self._clock_offset_s

    def call_later(self, delay_s, action):
        return self.world.after(delay_s, action, self)

    def delay_s(self):
        """Until a thread that could run does."""
        longest_s = 1.5 if self.world.chance(self.stall_rate) else 0.002
        return self.world.random.random() * longest_s

    def die(self):
        self.alive = False
        for errand in [*self.errands]:
            errand.go_on()

    def submit(self, keys, work):
        future = Future()
        self._queue((LockingOrder().admit(ranks_of(keys)), work, future), 0)
        return future

    def step(self, action):
        if self._held_back is not None:
            self._held_back.append(action)
        elif self.alive:
            outer, self.world.current = self.world.current, self
            try:
                return action()
            except Crash:
                self._on_crash()
            finally:
                self.world.current = outer
        return None

    def crash_point(self, place):
        if self.steps_to_crash is not None:
            self.steps_to_crash -= 1
            if self.steps_to_crash < 0:
                self.world.note("crash inside a step", place)
                raise Crash

    def freeze(self):
        self._held_back = self._held_back or []

    def thaw(self):
        held_back, self._held_back = self._held_back or [], None
        for action in held_back:
            self.call_later(self.world.random.uniform(0, 0.002), action)

    def _queue(self, job, position):
        mailbox = self._mailboxes.setdefault(job[0][position], deque())
        mailbox.append((job, position))
        if len(mailbox) == 1:
            self._hold(job, position)

    def _hold(self, job, position):
        """The job has this key now. Like the router, it keeps it while it waits for the next."""
        if position + 1 < len(job[0]):
            self._queue(job, position + 1)
        else:
            self.call_later(self.delay_s(), lambda: self._run(*job))

    def _run(self, keys, work, future):
        future.set_running_or_notify_cancel()
        try:
            result = work()
        except SteadError as error:
            future.set_exception(error)
        else:
            future.set_result(result)
        for key in reversed(keys):
            mailbox = self._mailboxes[key]
            mailbox.popleft()
            if mailbox:
                self._hold(*mailbox[0])
            else:
                del self._mailboxes[key]
