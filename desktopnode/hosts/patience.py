"""Calls, waits and streams that last through a lost connection or a restart of the host."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from stead.actors.links.streams.frames import Bytes
from stead.actors.links.streams.stream import Stream
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.sync.connection import HostConnection
from stead.messages.errors import Busy, Closed, HostUnreachable, OutcomeClass, OutcomeUnknown, SteadError, TimedOut
from stead.messages.kinds import Repeatable
from stead.messages.stream import OpenStream

R = TypeVar("R")
OnOutage = Callable[[SteadError], object]

PATIENCE_S = 60.0

_RETRY_S = 0.1
_CANCEL_CHECK_S = 0.25


class Patience:
    """Repeats what is harmless to repeat while a host is away. One that was never reached fails at once."""

    def __init__(
        self,
        core: DesktopCore,
        reach: Callable[[], HostConnection],
        limit_s: float = PATIENCE_S,
        on_outage: OnOutage | None = None,
    ) -> None:
        self.core = core
        self._reach = reach
        self.connection = reach()
        self._limit_s = limit_s
        self._on_outage = on_outage

    def call(self, verb: Repeatable[R]) -> R:
        return self._repeat(lambda: self._reach().send(verb).result())

    def wait_until(self, condition: Callable[[], bool], timeout_s: float | None) -> None:
        """For a condition on the mirror."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while not condition():
            self._repeat(self._reach, deadline)
            try:
                self.core.journal.wait_until(
                    lambda: condition() or not self.connection.is_reachable, deadline and deadline - time.monotonic()
                )
            except TimedOut:
                raise TimedOut("It is still running, and the time to wait is over.", hint="stead ps") from None

    def resuming(
        self, verb: Callable[[bytes], OpenStream[Any]], use: Callable[[Stream], Iterator[R]]
    ) -> Generator[R, None, None]:
        """Opens a stream anew after each outage, with a `verb` that says where to go on. Each item is progress."""
        give_up_at = None
        while True:
            try:
                self.connection = self._reach()
                with ExitStack() as ending:
                    for item in use(ending.enter_context(self.connection.open_stream(verb))):
                        give_up_at = None
                        try:
                            yield item
                        except GeneratorExit:
                            self.when_dropped(ending.pop_all().close)
                            raise
                return
            except SteadError as error:
                give_up_at = self._sit_out(error, give_up_at)

    def when_dropped(self, clean_up: Callable[[], object]) -> None:
        """The garbage collector may end an iterator on a thread that holds a link's locks, so another one cleans up."""
        self.core.clock.call_later(0, clean_up)

    def chunks(self, stream: Stream) -> Iterator[Bytes]:
        """All that it brings, in waits that an async caller can cancel."""
        while (chunk := stream.read(_CANCEL_CHECK_S)) != b"":
            if chunk is None:
                self.core.journal.wait_until(lambda: True)
            else:
                yield chunk

    def write(self, stream: Stream, data: Bytes) -> None:
        while not stream.write(data, _CANCEL_CHECK_S):
            data = b""
            self.core.journal.wait_until(lambda: True)

    def _repeat(self, attempt: Callable[[], R], deadline: float | None = None) -> R:
        give_up_at = None
        while True:
            try:
                return attempt()
            except SteadError as error:
                give_up_at = self._sit_out(error, give_up_at, deadline)

    def _sit_out(self, error: SteadError, give_up_at: float | None, deadline: float | None = None) -> float:
        """Pauses and returns when to give up, or raises the error."""
        is_outage = isinstance(error, HostUnreachable | OutcomeUnknown | Busy | Closed)
        if not is_outage or error.class_ is OutcomeClass.TERMINAL:
            raise error
        if give_up_at is None:
            give_up_at = min(time.monotonic() + self._limit_s, deadline or float("inf"))
            if self._on_outage:
                self._on_outage(error)
        if time.monotonic() >= give_up_at:
            raise error
        self.core.journal.pause(_RETRY_S)
        return give_up_at
