"""Bytes that are too many for one message. A verb opens a stream, whose frames then travel beside the requests."""

from typing import Annotated

import msgspec

from stead.messages.errors import Busy, OutcomeClass, TooLarge
from stead.messages.kinds import R, Repeatable

#: Limit: One pack or LFS object that travels between hosts.
MAX_TRANSFER_BYTES = 64 * 2**30
MAX_INLINE_BYTES = 64 * 1024
MAX_STREAMS = 1024  # between one desktop and one host
MAX_HOST_STREAMS = 2048
MAX_KEPT_FILES = 1024  # offers and uploads that wait on one host
STREAM_SILENCE_S = 60.0
KEEP_FILES_S = 3600.0

StreamId = Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]  # SHA-256
Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_TRANSFER_BYTES)]


def check_size(size: int) -> int:
    if size > MAX_TRANSFER_BYTES:
        raise TooLarge(f"That has {size} bytes, and a transfer carries {MAX_TRANSFER_BYTES // 2**30} GiB.", hint="")
    return size


def limit_reached(limit: int, what: str) -> Busy:
    """Terminal, so that it is told at once and not sat out like an outage."""
    return Busy(f"There are {limit} {what}, which is the limit.", class_=OutcomeClass.TERMINAL)


class StreamOffer(msgspec.Struct, frozen=True):
    """Bytes that a host has ready for a desktop to read."""

    id: Digest
    size: Size
    digest: Digest
    inline: Annotated[bytes, msgspec.Meta(max_length=MAX_INLINE_BYTES)] | None = None  # all of them, if they are few

    def __post_init__(self) -> None:
        if self.inline is not None and len(self.inline) != self.size:
            raise ValueError("An offer's size is not that of its bytes")


class Upload(msgspec.Struct, frozen=True):
    """Bytes that a desktop has put on a host, for a later verb to claim."""

    id: Digest
    size: Size
    digest: Digest


class OpenStream(Repeatable[R], frozen=True):
    """The desktop chooses the stream's id, so a repeat opens nothing more."""

    needs_caller = False
    stream: StreamId


class ReadOffer(OpenStream[None], frozen=True):
    verb = "stream.read"
    id: Digest
    offset: Size = 0


class ReleaseOffer(Repeatable[None], frozen=True):
    verb = "stream.release"
    needs_caller = False
    id: Digest


class WriteUpload(OpenStream[None], frozen=True):
    """The host sends how many bytes it already has, in 8 bytes, and ends its direction once all are there and right."""

    verb = "stream.write"
    upload: Upload
