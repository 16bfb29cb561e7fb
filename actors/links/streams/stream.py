"""One end of a stream, and the lane that all the streams between one desktop and one host share."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from stead.actors.clock import Clock
from stead.actors.links.streams.frames import ANSWER, END, RESET, SAW_END, UNKNOWN, Bytes, Frame
from stead.actors.links.streams.halves import FIRST_CREDIT_BYTES, Incoming, Outgoing
from stead.actors.links.streams.window import Window
from stead.messages import codec
from stead.messages.errors import BadMessage, Closed, Failure, OutcomeUnknown, SteadError
from stead.messages.protocol import ENVELOPE_BYTES
from stead.messages.stream import MAX_STREAMS, STREAM_SILENCE_S, limit_reached

Send = Callable[[bytes], object]

LANE_ID_BYTES = 8  # a stream's id begins with its lane's

_TICK_S = 0.5
_KEEP_ALIVE_S = 5.0
_STREAM_CREDIT_BYTES = 16 * 2**20
_LANE_CREDIT_BYTES = 64 * 2**20


class StreamLane:
    """Its streams take turns in one window, so that many of them queue no more on the link than one does."""

    def __init__(self, clock: Clock, send: Send, max_payload: int) -> None:
        self.clock = clock
        self.send = send
        self.max_payload = max_payload
        self.lock = threading.RLock()
        self.window = Window()
        self.streams: dict[bytes, Stream] = {}
        self._turns: dict[Stream, None] = {}
        self._is_ticking = False

    def open(self, stream_id: bytes) -> Stream:
        with self.lock:
            if len(self.streams) >= MAX_STREAMS:
                raise limit_reached(MAX_STREAMS, "streams between this desktop and that host")
            stream = self.streams[stream_id] = Stream(stream_id, self)
            self._keep_ticking()
            return stream

    def hear(self, frame: Frame) -> None:
        with self.lock:
            if stream := self.streams.get(frame.stream):
                stream.hear(frame)
            else:
                disown(frame, self.send)

    def abort(self, error: SteadError, which: Callable[[Stream], bool] = lambda stream: True) -> None:
        with self.lock:
            for stream in [*filter(which, self.streams.values())]:
                stream.abort(error)

    def resume(self) -> None:
        """After a cut of the link: finds out at once what was lost."""
        with self.lock:
            self.window.start_over()
            for stream in self.streams.values():
                stream.tell(ANSWER)

    def send_in_turn(self, stream: Stream) -> None:
        """Called with the lock held, whenever the stream may have more to send or has made room for others."""
        if stream.outgoing.can_send:
            self._turns[stream] = None
        while self._turns and self.window.has_room:
            del self._turns[stream := next(iter(self._turns))]
            if stream.outgoing.can_send:
                stream.send_chunk()
            if stream.outgoing.can_send:
                self._turns[stream] = None

    def _keep_ticking(self) -> None:
        if self.streams and not self._is_ticking:
            self._is_ticking = True
            self.clock.call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        with self.lock:
            self._is_ticking = False
            self._keep_ticking()
            for stream in [*self.streams.values()]:
                stream.tick()


def disown(frame: Frame, send: Send) -> None:
    if not frame.flags & RESET:
        send(Frame(frame.stream, RESET | UNKNOWN).pack())


class Stream:
    """Bytes arrive in order and once, or a call raises. One thread may read while another writes."""

    def __init__(self, stream_id: bytes, lane: StreamLane) -> None:
        self.id = stream_id
        self.outgoing = Outgoing(lane.window)
        self.failure: SteadError | None = None
        self.is_opening = False  # the other side may not know of it yet
        self.outlasts_cuts = False
        self.on_abort: Callable[[], object] = lambda: None  # called with the lane's lock held
        self._lane = lane
        self._incoming = Incoming()
        self._readable = threading.Condition(lane.lock)
        self._writable = threading.Condition(lane.lock)
        self._heard_s = self._asked_s = lane.clock.now()

    @property
    def has_arrived(self) -> bool:
        """All of the other side's bytes are here, though they may not have been read."""
        return self._incoming.has_ended

    def read(self, timeout_s: float | None = None) -> Bytes | None:
        """Empty at the end, and None if the time ran out. What arrived before a failure is still read."""
        incoming, lane = self._incoming, self._lane
        with lane.lock:
            if not self._readable.wait_for(lambda: incoming.chunks or incoming.has_ended or self.failure, timeout_s):
                return None
            if not incoming.chunks:
                if not incoming.has_ended:
                    self._raise_if_failed()
                return b""
            chunk = incoming.take()
            share = max(_LANE_CREDIT_BYTES // (len(lane.streams) or 1), FIRST_CREDIT_BYTES)
            if not self.failure and incoming.extend_credit(min(share, _STREAM_CREDIT_BYTES)):
                self.tell()
            return chunk

    def write(self, data: Bytes, timeout_s: float | None = None) -> bool:
        """Takes the data, which must not change afterwards, and returns whether all is on its way in that time."""
        with self._lane.lock:
            self._raise_if_failed()
            self.outgoing.add(data)
            self._lane.send_in_turn(self)
            return self._wait(lambda: self.outgoing.sent == self.outgoing.written, timeout_s)

    def finish(self) -> None:
        """Ends this direction alone."""
        with self._lane.lock:
            if not self.failure:
                self.outgoing.is_finished = True
                self.tell(ANSWER)

    def drain(self, timeout_s: float | None = None) -> bool:
        """Waits until the other side has everything. Closing before that may lose the rest."""
        with self._lane.lock:
            if not (self.failure or self.outgoing.is_finished):
                self.tell(ANSWER)
            return self._wait(lambda: self.outgoing.is_delivered, timeout_s)

    def abort(self, error: SteadError, *, quietly: bool = False) -> None:
        """Calls on both sides raise the error from here on. `quietly` is for a stream that the other side refused."""
        with self._lane.lock:
            if not self.failure:
                if not quietly:
                    self._lane.send(Frame(self.id, RESET, data=codec.encode(error.to_failure())).pack())
                self._end(error)

    def close(self) -> None:
        self.abort(Closed("The stream was closed."))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The lane calls the rest, with its lock held.

    def hear(self, frame: Frame) -> None:
        if frame.flags & RESET:
            if not (frame.flags & UNKNOWN and self.is_opening):
                self._end(_failure_in(frame))
            return
        self.is_opening = False
        self._heard_s = now_s = self._lane.clock.now()
        try:
            found_gap = self._incoming.hear(frame)
            self.outgoing.hear(frame, now_s)
        except BadMessage as error:
            self.abort(error)
            return
        if found_gap or frame.flags & ANSWER:
            self.tell()
        self._lane.send_in_turn(self)
        if self._incoming.chunks or self._incoming.has_ended:
            self._readable.notify()
        if self.outgoing.sent == self.outgoing.written:
            self._writable.notify_all()

    def send_chunk(self) -> None:
        chunk, needs_answer = self.outgoing.next_chunk(self._lane.max_payload - ENVELOPE_BYTES, self._lane.clock.now())
        self.tell(ANSWER if needs_answer or self.outgoing.is_at_end else 0, chunk)
        if self.outgoing.sent == self.outgoing.written:
            self._writable.notify_all()

    def tell(self, flags: int = 0, data: Bytes = b"") -> None:
        outgoing, incoming = self.outgoing, self._incoming
        flags |= END * outgoing.is_at_end | SAW_END * incoming.has_ended
        position = (outgoing.sent - len(data), incoming.received, incoming.limit)
        self._lane.send(Frame(self.id, flags, outgoing.round, incoming.gap_round, *position, data).pack())

    def tick(self) -> None:
        """An empty frame shows the other side any gap. It is sent less and less often while nothing comes back."""
        now_s = self._lane.clock.now()
        silent_s = now_s - self._heard_s
        rest_s = min(max(silent_s / 2, _TICK_S), _KEEP_ALIVE_S) if self.outgoing.awaits_answer else _KEEP_ALIVE_S
        if silent_s > STREAM_SILENCE_S:
            self.abort(OutcomeUnknown(f"The other side of a stream has been silent for {STREAM_SILENCE_S:g} s."))
        elif now_s - self._asked_s >= rest_s and (self.outgoing.awaits_answer or silent_s >= rest_s):
            self._asked_s = now_s
            self.tell(ANSWER)

    def _wait(self, condition: Callable[[], bool], timeout_s: float | None) -> bool:
        self._writable.wait_for(lambda: condition() or self.failure, timeout_s)
        if not condition():
            self._raise_if_failed()
        return condition()

    def _raise_if_failed(self) -> None:
        if self.failure:
            raise SteadError.from_failure(self.failure.to_failure())

    def _end(self, error: SteadError) -> None:
        self.failure = error
        self.outgoing.discard()
        del self._lane.streams[self.id]
        self._lane.send_in_turn(self)
        self._readable.notify_all()
        self._writable.notify_all()
        self.on_abort()


def _failure_in(frame: Frame) -> SteadError:
    with suppress(BadMessage):
        return SteadError.from_failure(codec.decode(bytes(frame.data), Failure))
    return OutcomeUnknown("The other side no longer has this stream.")
