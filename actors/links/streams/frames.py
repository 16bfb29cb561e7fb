"""A stream's frame. Each tells the whole state of its sender, so any later one makes up for one that was lost."""

import struct
from typing import NamedTuple

PREFIX = b"B"  # requests, replies and events begin with S

ANSWER = 1  # the sender waits for a frame in return
END = 2  # the sender's bytes end with this frame's
SAW_END = 4  # the sender has all of the other side's bytes
RESET = 8  # the stream is over. The data is the failure, if there was one
UNKNOWN = 16  # with RESET: the sender has no such stream

Bytes = bytes | bytearray | memoryview

_HEADER = struct.Struct("!c16sBIIQQQ")
HEADER_BYTES = _HEADER.size


class Frame(NamedTuple):
    stream: bytes
    flags: int
    round: int = 0  # rises each time that the sender goes back to send bytes again
    gap_round: int = 0  # the other side's latest round in which bytes went missing
    offset: int = 0  # of `data`
    received: int = 0
    limit: int = 0  # the other side may send up to this offset
    data: Bytes = b""

    def pack(self) -> bytes:
        return _HEADER.pack(PREFIX, *self[:-1]) + self.data


def is_stream_frame(frame: bytes) -> bool:
    return frame[:1] == PREFIX and len(frame) >= HEADER_BYTES


def unpack_frame(frame: bytes) -> Frame:
    return Frame._make((*_HEADER.unpack_from(frame)[1:], memoryview(frame)[HEADER_BYTES:]))
