"""One Pykka actor for each resource key. Its mailbox is the mutex."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import pykka

from stead.actors.clock import Clock
from stead.actors.keys import Key, LockingOrder, ranks_of
from stead.messages.errors import Busy, Closed

T = TypeVar("T")

_Job = tuple[Callable[[], Any], Future[Any]]


class KeyedExecutor(Protocol):
    def submit(self, keys: Sequence[Key | str], work: Callable[[], T]) -> Future[T]:
        """Runs the work while it holds every key, taken in order of rank. Refusals arrive through the future."""


class _Slot:
    def __init__(self, key: str) -> None:
        self.key = key
        # The router keeps the jobs, so that an actor that dies takes none with it.
        self.jobs: deque[_Job] = deque()
        self.ref: pykka.ActorRef[KeyActor] | None = None
        self.idle_since = 0.0


class KeyActor(pykka.ThreadingActor):
    """Runs the work of one key, a job at a time. Its thread has the key's name, for profiles and stack dumps."""

    use_daemon_thread = True

    def __init__(self, router: Router, slot: _Slot) -> None:
        super().__init__()
        self.key = slot.key
        self._router = router
        self._slot = slot

    def on_start(self) -> None:
        threading.current_thread().name = f"stead {self.key}"
        self._router._adopt_thread(threading.current_thread())

    def on_receive(self, message: object) -> None:
        self._router._run_next(self._slot)

    def on_stop(self) -> None:
        self._router._replace(self._slot, self.actor_ref)

    def on_failure(self, *_: object) -> None:
        self._router._replace(self._slot, self.actor_ref)


class Router:
    """Starts actors on demand, retires idle ones, bounds each mailbox and replaces an actor that died.

    Work with several keys holds each while it waits for the next. All take them in one order, so none can deadlock.
    """

    def __init__(self, clock: Clock, *, mailbox_limit: int = 512, idle_s: float = 10.0, idle_limit: int = 32) -> None:
        self._clock = clock
        self._mailbox_limit = mailbox_limit
        self._idle_s = idle_s
        self._idle_limit = idle_limit
        self._lock = threading.Condition()
        self._order = LockingOrder()
        self._slots: dict[str, _Slot] = {}
        self._idle: dict[str, _Slot] = {}
        self._threads: list[threading.Thread] = []
        self._unstarted = 0
        self._retirement_due = False
        self._closed = False

    def submit(self, keys: Sequence[Key | str], work: Callable[[], T]) -> Future[T]:
        if len(ranks := ranks_of(keys)) == 1:
            return self._enqueue([*ranks], work, admitted=False)
        with self._lock:
            future = self._enqueue(self._order.admit(ranks), work, admitted=False)
        future.add_done_callback(lambda _: self._release(ranks))
        return future

    def close(self, timeout_s: float = 30.0) -> None:
        """Fails what still waits, and gives what is running `timeout_s` to end."""
        with self._lock:
            self._closed = True
            for slot in list(self._idle.values()):
                self._retire(slot)
            finished = self._lock.wait_for(lambda: not self._slots and not self._unstarted, timeout_s)
            threads = list(self._threads) if finished else []
        for thread in threads:
            thread.join()

    def _release(self, actors: Iterable[str]) -> None:
        with self._lock:
            self._order.release(actors)

    def _enqueue(self, keys: Sequence[str], work: Callable[[], T], *, admitted: bool) -> Future[T]:
        key, *inner_keys = keys
        holding_rest = (lambda: self._enqueue(inner_keys, work, admitted=True).result()) if inner_keys else work
        future: Future[T] = Future()
        try:
            with self._lock:
                if self._closed:
                    raise Closed("The node is stopping.")
                slot = self._slots.get(key) or _Slot(key)
                if not admitted and len(slot.jobs) >= self._mailbox_limit:
                    raise Busy(f"{self._mailbox_limit} requests are already waiting for {key}.")
                ref = slot.ref or self._start(slot)
                self._slots[key] = slot
                self._idle.pop(key, None)
                slot.jobs.append((holding_rest, future))
                self._wake(ref)
        except (Closed, Busy) as refusal:
            future.set_exception(refusal)
        return future

    def _start(self, slot: _Slot) -> pykka.ActorRef[KeyActor]:
        try:
            slot.ref = KeyActor.start(self, slot)
        except RuntimeError as error:
            raise Busy(f"No thread can be started for {slot.key}: {error}") from error
        self._unstarted += 1
        return slot.ref

    @staticmethod
    def _wake(ref: pykka.ActorRef[KeyActor]) -> None:
        with suppress(pykka.ActorDeadError):  # its replacement is woken for every job
            ref.tell(None)

    def _adopt_thread(self, thread: threading.Thread) -> None:
        with self._lock:
            self._threads = [known for known in self._threads if known.is_alive()] + [thread]
            self._unstarted -= 1
            self._lock.notify_all()

    def _run_next(self, slot: _Slot) -> None:
        work, future = slot.jobs[0]
        if future.set_running_or_notify_cancel():
            try:
                if self._closed:
                    raise Closed("The node is stopping.")
                result = work()
            except BaseException as error:  # Pykka would answer a BaseException by stopping every actor there is
                future.set_exception(error)
            else:
                future.set_result(result)
        with self._lock:
            slot.jobs.popleft()
            if not slot.jobs:
                self._rest(slot)

    def _rest(self, slot: _Slot) -> None:
        slot.idle_since = self._clock.now()
        self._idle[slot.key] = slot
        if self._closed or len(self._idle) > self._idle_limit:
            self._retire(next(iter(self._idle.values())))
        self._schedule_retirement()

    def _schedule_retirement(self) -> None:
        if self._idle and not self._retirement_due:
            self._retirement_due = True
            self._clock.call_later(self._idle_s, self._retire_idle)

    def _retire_idle(self) -> None:
        with self._lock:
            self._retirement_due = False
            for slot in list(self._idle.values()):
                if self._clock.now() - slot.idle_since >= self._idle_s:
                    self._retire(slot)
            self._schedule_retirement()

    def _retire(self, slot: _Slot) -> None:
        del self._slots[slot.key], self._idle[slot.key]
        ref, slot.ref = slot.ref, None
        if ref:
            ref.stop(block=False)
        self._lock.notify_all()

    def _replace(self, slot: _Slot, dead: pykka.ActorRef[Any]) -> None:
        """An actor can also be stopped from outside, as by an app's `ActorRegistry.stop_all()`."""
        with self._lock:
            if slot.ref is not dead:
                return
            slot.ref = None
            if slot.jobs:
                ref = self._start(slot)
                for _ in slot.jobs:
                    self._wake(ref)
            else:
                self._retire(slot)
