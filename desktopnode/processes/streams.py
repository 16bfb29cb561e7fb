"""A process's output and input as streams that last through a lost connection or a restart of the host."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar

from stead.actors.keys import KeyType
from stead.desktopnode.catalog.feature import Foundation
from stead.messages.errors import Busy, Closed, HostUnreachable, OutcomeUnknown, SteadError, TimedOut
from stead.messages.kinds import Repeatable
from stead.messages.process import MAX_INPUT_BYTES, Output, ReadOutput, SendInput
from stead.messages.protocol import ENVELOPE_BYTES

R = TypeVar("R")
OnOutage = Callable[[SteadError], object]

PATIENCE_S = 60.0

_POLL_S = 5.0
_RETRY_S = 0.1
_HOLD = KeyType("hold")


class Patience:
    """Repeats what is harmless to repeat while a host is away. One that was never reached fails at once."""

    def __init__(self, foundation: Foundation, host: str, limit_s: float, on_outage: OnOutage | None = None) -> None:
        self.core = foundation.core
        self._reach = partial(foundation.hosts.reach, host)
        self.connection = self._reach()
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

    def _repeat(self, attempt: Callable[[], R], deadline: float | None = None) -> R:
        give_up_at = None
        while True:
            try:
                return attempt()
            except (HostUnreachable, OutcomeUnknown, Busy, Closed) as error:
                if give_up_at is None:
                    give_up_at = min(time.monotonic() + self._limit_s, deadline or float("inf"))
                    if self._on_outage:
                        self._on_outage(error)
                if time.monotonic() >= give_up_at:
                    raise
            with suppress(TimedOut):  # a pause that closing the node cuts short
                self.core.journal.wait_until(lambda: False, _RETRY_S)


def follow_output(patience: Patience, process_id: str, offset: int, pace: bool) -> Iterator[Output]:
    def renew_hold() -> None:
        """The consumer may block for long, as behind a pager, and the hold must outlast that."""
        patience.connection.send(ReadOutput(process_id, offset, pace=True, max_bytes=0))

    with patience.core.repeating(_POLL_S, _HOLD(process_id), renew_hold) if pace else nullcontext():
        while True:
            output = patience.call(ReadOutput(process_id, offset, _POLL_S, pace))
            offset = output.end
            yield output
            if output.ended:
                return


class ProcessInput:
    """What is written arrives in order and once. A write waits while the process is not reading."""

    def __init__(self, patience: Patience, process_id: str) -> None:
        self._patience = patience
        self._process_id = process_id
        self._writer = uuid.uuid4().hex
        self._sent = 0
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        """Sends the bytes to the process's input."""
        size = min(MAX_INPUT_BYTES, self._patience.connection.session.link.max_payload - ENVELOPE_BYTES)
        with self._lock:
            for start in range(0, len(data), size):
                self._send(data[start : start + size], close=False)

    def close(self) -> None:
        """Ends the process's input. On a terminal that is Ctrl-D."""
        with self._lock:
            self._send(b"", close=True)

    def _send(self, data: bytes, *, close: bool) -> None:
        self._sent += 1
        self._patience.call(SendInput(self._process_id, self._writer, self._sent, data, close))
