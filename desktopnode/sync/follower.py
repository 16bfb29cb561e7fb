"""Keeps the mirror up with one host: applies deltas while they chain, and fetches when they do not."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from stead.actors.clock import Clock
from stead.actors.keys import KeyType
from stead.actors.links.session import HostSession
from stead.actors.router import KeyedExecutor
from stead.actors.sweep import backoff_s
from stead.desktopnode.sync.mirror import Cursor, Mirror
from stead.desktopnode.sync.paged_fetch import PagedFetch
from stead.messages.errors import BadMessage, Closed, HostUnreachable, OutcomeUnknown, SteadError
from stead.messages.protocol import HostPosition, RecordChanges

log = logging.getLogger(__name__)

# Past this, deltas are dropped, and one fetch then brings their sum.
_MAX_WAITING_DELTAS = 64
_SYNC = KeyType("sync")


class Follower:
    """`on_position` and `reached` only take notes. The work is done by the actor of this host's key."""

    def __init__(
        self,
        session: HostSession,
        mirror: Mirror,
        clock: Clock,
        executor: KeyedExecutor,
        on_scopes: Callable[[], None],
        on_problem: Callable[[], None],
    ) -> None:
        """Both run on that actor: when the host may have stopped listing a scope, and when `problem` has changed."""
        self.current_at: float | None = None
        self.problem = ""
        self._session = session
        self._mirror = mirror
        self._clock = clock
        self._executor = executor
        self._on_scopes = on_scopes
        self._on_problem = on_problem
        self._lock = threading.Lock()
        self._cursor = Cursor(None, 0)
        self._target: HostPosition | None = None
        self._deltas: list[tuple[HostPosition, RecordChanges]] = []
        self._waiters: list[tuple[HostPosition, Future[None]]] = []
        self._scheduled = self._fetching = self._scopes_unchecked = False
        self._failures = 0
        self._not_before_s = float("-inf")

    def on_position(self, position: HostPosition, changes: RecordChanges | None) -> None:
        with self._lock:
            if self._target is None or self._target.revision < position.revision:
                self._target = position
            if self._cursor.has_reached(self._target) and not self.problem:
                self.current_at = time.time()
                return
            if changes and changes.revision <= position.revision and len(self._deltas) < _MAX_WAITING_DELTAS:
                self._deltas.append((position, changes))
            self._schedule()

    def follow(self, position: HostPosition | None) -> None:
        """The run that was being followed is gone, or was proved again. Every later position is of this one's run."""
        with self._lock:
            self._target = position
            self._deltas.clear()
            self._not_before_s = float("-inf")
        self.check_again()
        self._fail_waiters(self._lost("it went away"))

    def check_again(self) -> None:
        """The stored cursor may have been reset, as when another process forgot the host."""
        with self._lock:
            self._cursor, self._scopes_unchecked = Cursor(None, 0), True
            if self._target:
                self._schedule()

    def reached(self, position: HostPosition) -> Future[None]:
        done: Future[None] = Future()
        with self._lock:
            if self._cursor.has_reached(position):
                done.set_result(None)
            elif self._target is None or self._target.epoch != position.epoch:
                done.set_exception(self._lost("it went away"))
            else:
                self._waiters.append((position, done))
                if self._target.revision < position.revision:
                    self._target = position
                    self._schedule()
        return done

    def post(self, work: Callable[[], None]) -> None:
        self._executor.submit((_SYNC(self._session.host),), lambda: self._guarded(work))

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self.post(self._advance)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (Closed, HostUnreachable, OutcomeUnknown):
            self._fail_waiters(self._lost("it stopped answering"))  # its next position starts things again
        except Exception as cause:
            error = SteadError.wrap(cause)
            log.warning("Cannot sync with %s: %s", self._session.host, error, exc_info=error is not cause)
            self._show(f"sync failed: {error}")
            self._failures += 1
            self._not_before_s = self._clock.now() + min(backoff_s(self._failures), 30)
            self._fail_waiters(self._lost(error.message.rstrip(".")))

    def _advance(self) -> None:
        with self._lock:
            self._scheduled = False
            if self._fetching:
                return
            deltas, self._deltas, target = self._deltas, [], self._target
        cursor = None
        for position, changes in sorted(deltas, key=lambda delta: delta[1].revision):
            cursor = self._apply(position, changes, None)
        cursor = cursor or self._mirror.cursor(self._session.host)
        if cursor is None:
            self._fail_waiters(self._lost("the host was forgotten"))
        elif target:
            if cursor.epoch == target.epoch:
                self._arrive_at(cursor)
            if not cursor.has_reached(target) and self._clock.now() >= self._not_before_s:
                self._fetch(cursor, target)

    def _fetch(self, cursor: Cursor, target: HostPosition) -> None:
        fetch = PagedFetch(self._session, cursor.revision if cursor.epoch == target.epoch else None, self.post)
        self._fetching = True
        fetch.result.add_done_callback(lambda result: self.post(lambda: self._fetched(result, cursor, target)))

    def _fetched(
        self, result: Future[tuple[HostPosition, RecordChanges]], asked_at: Cursor, asked_for: HostPosition
    ) -> None:
        self._fetching = False
        target = self._target
        if not (result.exception() and target and target.epoch != asked_for.epoch):  # a new run need not wait
            position, changes = result.result()
            if self._apply(position, changes, asked_at) == asked_at and position.epoch == asked_for.epoch:
                self._lower_target(position)
                raise BadMessage("The host did not send the changes that it announced.")
        self._advance()

    def _lower_target(self, position: HostPosition) -> None:
        with self._lock:
            if self._target and self._target.epoch == position.epoch:
                self._target = position

    def _apply(self, position: HostPosition, changes: RecordChanges, asked_at: Cursor | None) -> Cursor | None:
        if changes.since is None or changes.released:
            self._scopes_unchecked = True
        return self._mirror.apply(self._session.host, position, changes, asked_at)

    def _arrive_at(self, cursor: Cursor) -> None:
        if self._scopes_unchecked:
            self._scopes_unchecked = False
            self._on_scopes()
        with self._lock:
            if self._target is None or self._target.epoch != cursor.epoch:
                return
            self._cursor = cursor
            if is_current := cursor.has_reached(self._target):
                self.current_at, self._failures = time.time(), 0
            served = [done for position, done in self._waiters if cursor.has_reached(position)]
            self._waiters = [waiter for waiter in self._waiters if not cursor.has_reached(waiter[0])]
        if is_current:
            self._show("")
        for done in served:
            done.set_result(None)

    def _show(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self._on_problem()

    def _fail_waiters(self, error: SteadError) -> None:
        with self._lock:
            waiters, self._waiters = self._waiters, []
        for _, done in waiters:
            done.set_exception(error)

    def _lost(self, reason: str) -> OutcomeUnknown:
        """Never the cause itself, which a caller would take for the host's refusal of a verb that has in fact run."""
        return OutcomeUnknown(f"Host {self._session.host} answered, but the mirror cannot show the result: {reason}.")
