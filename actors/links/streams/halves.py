"""The two directions of one end of a stream, as plain state with no lock, clock or link."""

from collections import deque
from typing import NamedTuple

from stead.actors.links.streams.frames import END, SAW_END, Bytes, Frame
from stead.actors.links.streams.window import Window
from stead.messages.errors import BadMessage

FIRST_CREDIT_BYTES = 256 * 1024
_SMALL_BYTES = 1024


class _Sent(NamedTuple):
    data: memoryview
    at_s: float | None  # None if no prompt answer was asked for
    window_was_in_use: bool


class Outgoing:
    """Bytes are sent again only when the other side reports a gap, so a slow link never carries copies."""

    def __init__(self, window: Window) -> None:
        self.written = self.sent = self.delivered = 0
        self.round = 1
        self.is_finished = self.end_delivered = False
        self._window = window
        self._limit = FIRST_CREDIT_BYTES
        self._most_sent = 0
        self._unsent: deque[memoryview] = deque()
        self._in_flight: deque[_Sent] = deque()

    @property
    def can_send(self) -> bool:
        return bool(self._unsent) and self.sent < self._limit

    @property
    def is_at_end(self) -> bool:
        return self.is_finished and self.sent == self.written

    @property
    def is_delivered(self) -> bool:
        return self.end_delivered if self.is_finished else self.delivered == self.written

    @property
    def awaits_answer(self) -> bool:
        lacks_credit = bool(self._unsent) and not self.can_send
        return bool(self._in_flight) or lacks_credit or (self.is_at_end and not self.end_delivered)

    def add(self, data: Bytes) -> None:
        if data:
            self._unsent.append(memoryview(data))
            self.written += len(data)

    def next_chunk(self, max_bytes: int, now_s: float) -> tuple[memoryview, bool]:
        """With whether it needs an answer at once. That to a small one can ride on the bytes that come back."""
        chunk = self._take(min(max_bytes, self._window.next_chunk_bytes(now_s), self._limit - self.sent))
        self._most_sent = max(self._most_sent, self.sent)
        self._window.in_flight += len(chunk)
        in_use = self._window.is_in_use
        needs_answer = in_use or len(chunk) >= _SMALL_BYTES
        self._in_flight.append(_Sent(chunk, now_s if needs_answer else None, in_use))
        return chunk, needs_answer

    def hear(self, frame: Frame, now_s: float) -> None:
        if frame.received > self._most_sent:
            raise BadMessage("The other side of a stream claims bytes that were never sent.")
        self._limit = max(self._limit, frame.limit)
        while self._in_flight and self.delivered + len(self._in_flight[0].data) <= frame.received:
            data, at_s, was_in_use = self._in_flight.popleft()
            self.delivered += len(data)
            self._window.in_flight -= len(data)
            if at_s is not None:
                self._window.note_trip(len(data), now_s - at_s, now_s, was_in_use=was_in_use)
        if frame.gap_round == self.round:
            self.round += 1
            self._window.start_over()
            self._go_back()
        while self.sent < frame.received:  # what had been given up for lost arrived after all
            self._go_back()
            self._take(frame.received - self.sent)
            self.delivered = self.sent
        self.end_delivered |= bool(frame.flags & SAW_END) and self.is_at_end

    def discard(self) -> None:
        self._go_back()
        self._unsent.clear()

    def _go_back(self) -> None:
        self._unsent.extendleft(each.data for each in reversed(self._in_flight))
        self._in_flight.clear()
        self._window.in_flight -= self.sent - self.delivered
        self.sent = self.delivered

    def _take(self, max_bytes: int) -> memoryview:
        chunk = self._unsent.popleft()
        if len(chunk) > max_bytes:
            self._unsent.appendleft(chunk[max_bytes:])
            chunk = chunk[:max_bytes]
        self.sent += len(chunk)
        return chunk


class Incoming:
    """Holds no more than it has given credit for, whatever the other side sends."""

    def __init__(self) -> None:
        self.received = self.gap_round = 0
        self.limit = FIRST_CREDIT_BYTES
        self.has_ended = False
        self.chunks: deque[Bytes] = deque()
        self._taken = 0

    def hear(self, frame: Frame) -> bool:
        """Whether it shows a gap that has not been reported yet."""
        end = frame.offset + len(frame.data)
        if end > (self.received if self.has_ended else self.limit):
            raise BadMessage("The other side of a stream sent more than it was allowed to.")
        if frame.offset > self.received:
            reported, self.gap_round = self.gap_round, max(self.gap_round, frame.round)
            return self.gap_round > reported
        if end > self.received:
            self._keep(frame.data[self.received - frame.offset :])
            self.received = end
        self.has_ended |= bool(frame.flags & END) and end == self.received
        return False

    def take(self) -> Bytes:
        chunk = self.chunks.popleft()
        self._taken += len(chunk)
        return chunk

    def extend_credit(self, most_bytes: int) -> bool:
        """Whether there is enough new credit to be worth a frame. Only a reader that reads earns more."""
        credit = min(FIRST_CREDIT_BYTES + 2 * self._taken, most_bytes)
        if self.has_ended or self._taken + credit - self.limit < credit // 8:
            return False
        self.limit = self._taken + credit
        return True

    def _keep(self, data: Bytes) -> None:
        """Small pieces are joined, since each would otherwise cost far more memory than the credit counts."""
        if len(data) >= _SMALL_BYTES:
            self.chunks.append(data)
        elif self.chunks and isinstance(last := self.chunks[-1], bytearray):
            last += data
        else:
            self.chunks.append(bytearray(data))
