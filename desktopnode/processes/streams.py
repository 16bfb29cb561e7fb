"""A process's output and input as streams that last through a lost connection or a restart of the host."""

import threading
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext

from stead.actors.keys import KeyType
from stead.actors.links.streams.records import records_in
from stead.desktopnode.hosts.patience import Patience
from stead.messages.errors import BadMessage, Unsupported
from stead.messages.process import MAX_INPUT_BYTES, QUIET_S, Extent, Output, ReadOutput, SendInput, StreamOutput
from stead.messages.protocol import ENVELOPE_BYTES

_HOLD_STEP_BYTES = 2**20
_HOLD = KeyType("hold")


def read_output(
    patience: Patience, process_id: str, offset: int, extent: Extent, pace: bool = False
) -> Iterator[Output]:
    """The hold follows what the consumer has taken, not what was sent, so that no cut can lose what is on its way."""
    first, held = None, offset

    def renew_hold() -> None:
        """The consumer may block for long, as behind a pager, and the hold must outlast that."""
        nonlocal held
        held = offset
        patience.connection.send(ReadOutput(process_id, offset, pace=True, max_bytes=0))

    def stretches() -> Generator[Output, None, None]:
        try:
            yield from patience.resuming(
                lambda stream_id: StreamOutput(stream_id, process_id, extent, offset, pace),
                lambda stream: records_in(patience.chunks(stream), Output),
            )
        except Unsupported:  # a 0.1 host is asked for each stretch
            while True:
                yield patience.call(ReadOutput(process_id, offset, QUIET_S if extent is Extent.TO_END else 0, pace))
        raise BadMessage(f"Host {patience.connection.session.host} ended a log before its end.")

    holding = patience.core.repeating(QUIET_S, _HOLD(process_id), renew_hold) if pace else nullcontext()
    with holding, closing(stretches()) as outputs:
        for output in outputs:
            first, offset = first or output, output.end
            if pace and offset - held >= _HOLD_STEP_BYTES:
                renew_hold()
            yield output
            if extent.ends_with(output, first):
                return


class ProcessInput:
    """What is written arrives in order and once. A write waits while the process is not reading."""

    def __init__(self, patience: Patience, process_id: str, writer: str | None = None) -> None:
        self._patience = patience
        self._process_id = process_id
        self._writer = writer or uuid.uuid4().hex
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
