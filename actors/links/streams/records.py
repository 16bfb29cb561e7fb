"""Whole messages on a stream, each led by its length."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from stead.actors.links.streams.frames import Bytes
from stead.messages import codec
from stead.messages.errors import BadMessage

T = TypeVar("T")

_LENGTH_BYTES = 4
_MAX_RECORD_BYTES = 2 * 2**20


def pack_record(value: object) -> bytes:
    body = codec.encode(value)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def records_in(chunks: Iterable[Bytes], as_type: type[T]) -> Iterator[T]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        while len(pending) >= _LENGTH_BYTES:
            if (end := _LENGTH_BYTES + int.from_bytes(pending[:_LENGTH_BYTES])) > _MAX_RECORD_BYTES:
                raise BadMessage(f"A message on a stream claims {end} bytes, and the limit is {_MAX_RECORD_BYTES}.")
            if len(pending) < end:
                break
            body = bytes(memoryview(pending)[_LENGTH_BYTES:end])
            del pending[:end]
            yield codec.decode(body, as_type)
    if pending:
        raise BadMessage("A stream ended in the middle of a message.")
