"""Tells this process of every commit to the desktop file, whichever process made it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from stead.actors.state.store import Store
from stead.messages.errors import Closed, TimedOut

log = logging.getLogger(__name__)

T = TypeVar("T")

# Set by a caller that may lose interest, such as a cancelled coroutine. Its waits then end at the next announcement.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class JournalEntry(NamedTuple):
    topic: str  # an entity such as "task", "resource:" and a kind, "binding", "tombstone", "host" or "presence"
    host: str | None
    id: str


# None stands for more changes than the journal keeps: anything may have changed.
Listener = Callable[[list[JournalEntry] | None], None]


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._seq: int = store.value("SELECT max(seq) FROM journal") or 0
        self._reading = threading.RLock()
        self._changed = threading.Condition()
        self._generation = 0
        self._listeners: tuple[Listener, ...] = ()
        self.closed = False
        store.on_commit = self.read_new

    def listen(self, listener: Listener) -> Callable[[], None]:
        """The listener runs on the committing thread or a link's. It must not block, call a host or write."""

        def stop_listening() -> None:
            with self._changed:
                self._listeners = tuple(other for other in self._listeners if other is not listener)

        with self._changed:
            self._listeners += (listener,)
        return stop_listening

    def read_new(self) -> None:
        with self._reading:
            rows = self._store.rows("SELECT seq, topic, host, id FROM journal WHERE seq > ? ORDER BY seq", self._seq)
            if rows:
                complete = rows[0][0] == self._seq + 1
                self._seq = rows[-1][0]
                self.announce(list(dict.fromkeys(JournalEntry(*row[1:]) for row in rows)) if complete else None)

    def announce(self, entries: list[JournalEntry] | None) -> None:
        """For what this process alone knows and does not store, such as a host's presence."""
        for listener in self._listeners:
            try:
                listener(entries)
            except Exception:
                log.exception("A journal listener failed")
        with self._changed:
            self._generation += 1
            self._changed.notify_all()

    def wait_until(self, condition: Callable[[], T | None], timeout_s: float | None = None) -> T:
        """Returns the condition's first true value, trying it again after each commit and change of presence."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while True:
            generation = self._generation
            if (flag := abandoned.get()) and flag.is_set():
                raise Closed("The wait was cancelled.")
            if value := condition():
                return value
            with self._changed:
                while self._generation == generation and not self.closed:
                    if not self._changed.wait(deadline and deadline - time.monotonic()):
                        raise TimedOut(f"Nothing came of waiting for {timeout_s:g} s.")
                if self.closed:
                    raise Closed("This desktop node was closed.")

    def pause(self, seconds: float) -> None:
        """Raises `Closed` as soon as the node is."""
        with suppress(TimedOut):
            self.wait_until(lambda: False, seconds)

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
