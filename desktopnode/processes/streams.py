"""A process's output and input as streams that last through a lost connection or a restart of the host."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import nullcontext

from stead.actors.keys import KeyType
from stead.desktopnode.hosts.patience import Patience
from stead.messages.process import MAX_INPUT_BYTES, Output, ReadOutput, SendInput
from stead.messages.protocol import ENVELOPE_BYTES

_POLL_S = 5.0
_HOLD = KeyType("hold")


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
