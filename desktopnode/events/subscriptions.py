"""Each subscriber has a thread of its own. A commit only marks what changed, so no subscriber can hold up a writer."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from stead.desktopnode.events.changes import Event
from stead.desktopnode.events.reading import EventReader
from stead.desktopnode.storage.journal import Journal, JournalEntry
from stead.messages.errors import Closed

log = logging.getLogger(__name__)

Dispatch = Callable[[Callable[[], None]], object]

# A subscriber that falls this many things behind gets a snapshot in their place.
MAX_MARKS = 20_000
_EVENTS_PER_DISPATCH = 200
_READ_AGAIN_S = 1.0
# Why a host is away, and whether another process still hears it, change with no entry in the journal.
_CHECK_HOSTS_S = 1.0
# A callback may be waiting for the very thread that closes the node.
_CLOSE_WAIT_S = 2.0


class Subscriptions:
    def __init__(self, journal: Journal, new_reader: Callable[[], EventReader]) -> None:
        self._journal = journal
        self._new_reader = new_reader
        self._lock = threading.Lock()
        self._subscribers: list[_Subscriber] = []

    def add(
        self, on_change: Callable[[Event], object], *, with_current: bool, dispatch: Dispatch | None
    ) -> Callable[[], None]:
        with self._lock:
            if self._journal.closed:
                raise Closed("This desktop node was closed.")
            subscriber = _Subscriber(self._journal, self._new_reader(), on_change, with_current, dispatch)
            self._subscribers = [*(each for each in self._subscribers if each.thread.is_alive()), subscriber]
        return subscriber.stop

    def close(self) -> None:
        with self._lock:
            for subscriber in self._subscribers:
                subscriber.stop()
        deadline = time.monotonic() + _CLOSE_WAIT_S
        for subscriber in self._subscribers:
            if subscriber.thread is not threading.current_thread():
                subscriber.thread.join(max(0, deadline - time.monotonic()))


class _Subscriber:
    def __init__(
        self,
        journal: Journal,
        reader: EventReader,
        on_change: Callable[[Event], object],
        with_current: bool,
        dispatch: Dispatch | None,
    ) -> None:
        self._on_change = on_change
        self._dispatch = dispatch
        self._journal = journal
        self._reader = reader
        self._changed = threading.Condition()
        self._marks: dict[JournalEntry, None] = {}
        self._needs_snapshot = with_current
        self._is_dispatching = self._stopped = False
        self._hosts_due_at = time.monotonic() + _CHECK_HOSTS_S
        self.thread = threading.Thread(target=self._run, name="stead-events", daemon=True)
        # Listening begins before any read, so a change is in what is read, or marked, or both.
        self._stop_listening = self._journal.listen(self._mark)
        self.thread.start()

    def stop(self) -> None:
        self._stop_listening()
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _mark(self, entries: list[JournalEntry] | None) -> None:
        with self._changed:
            if entries is None or len(self._marks) > MAX_MARKS:
                self._needs_snapshot, self._marks = True, {}
            elif not self._needs_snapshot:
                self._marks.update(dict.fromkeys(entries))
            self._changed.notify()

    def _run(self) -> None:
        try:
            if not self._needs_snapshot:
                self._guarded(self._begin)
            while not self._stopped:
                events = self._next_events()
                for start in range(0, len(events), _EVENTS_PER_DISPATCH):
                    self._hand_over(events[start : start + _EVENTS_PER_DISPATCH])
        finally:
            self.stop()

    def _next_events(self) -> Sequence[Event]:
        with self._changed:
            pause_s = self._hosts_due_at - time.monotonic()
            self._changed.wait_for(lambda: self._stopped or self._needs_snapshot or self._marks, pause_s)
            if self._stopped:
                return ()
            if time.monotonic() >= self._hosts_due_at:
                self._hosts_due_at = time.monotonic() + _CHECK_HOSTS_S
                self._mark(self._reader.host_marks())
            needs_snapshot, marks = self._needs_snapshot, self._marks
            self._needs_snapshot, self._marks = False, {}
        return self._guarded(lambda: [self._reader.snapshot()] if needs_snapshot else self._reader.changes(marks))

    def _begin(self) -> Sequence[Event]:
        self._reader.begin()
        self._journal.read_new()
        with self._changed:
            early = [*self._marks]
        self._mark(self._reader.cover_early_changes(early))
        return ()

    def _guarded(self, read: Callable[[], Sequence[Event]]) -> Sequence[Event]:
        try:
            return read()
        except Closed:
            self.stop()
        except Exception:
            log.exception("Changes could not be read. A snapshot will follow.")
            with self._changed:
                self._needs_snapshot = True
                self._changed.wait_for(lambda: self._stopped, _READ_AGAIN_S)
        return ()

    def _hand_over(self, events: Sequence[Event]) -> None:
        """One delivery at a time is in the app's queue, so that queue stays short and order holds on any dispatcher."""
        if self._dispatch is None or self._stopped:
            self._deliver(events)
            return
        self._is_dispatching = True
        try:
            self._dispatch(lambda: self._deliver(events))
        except Exception:
            log.exception("A subscriber's dispatcher failed, which ends its subscription")
            self.stop()
        with self._changed:
            self._changed.wait_for(lambda: self._stopped or not self._is_dispatching)

    def _deliver(self, events: Sequence[Event]) -> None:
        try:
            for event in events:
                if self._stopped:
                    return
                try:
                    self._on_change(event)
                except Exception:
                    log.exception("A subscriber failed")
        finally:
            with self._changed:
                self._is_dispatching = False
                self._changed.notify()
