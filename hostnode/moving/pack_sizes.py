"""The size that each object of a git pack claims, as gitformat-pack(5) lays it out.

A small pack can hold a huge object, and git would unpack all of it before it could be asked how large that is.
"""

import os
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.messages.errors import BadMessage

_OFFSET_DELTA, _NAMED_DELTA = 6, 7
_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_LONGEST_NUMBER_BYTES = 10
_READ_BYTES, _INFLATED_BYTES = 16 * 1024, 2**20


class _Damaged(Exception):
    pass


def claimed_sizes(pack: BinaryIO, id_bytes: int) -> Iterator[tuple[str, int]]:
    """Each kind and size, before that object is inflated. A delta is an `object` of the size that it makes.

    Damage is refused here, since git overlooks some, and would go on to objects whose sizes were never read.
    """
    count = int.from_bytes(pack.read(12)[8:])
    try:
        for remaining in reversed(range(count)):
            heading = _number(iter(lambda: pack.read(1), b""))
            code, size = heading >> 4 & 7, heading >> 7 << 4 | heading & 15
            if code == _OFFSET_DELTA:
                _number(iter(lambda: pack.read(1), b""))
            elif code == _NAMED_DELTA:
                pack.read(id_bytes)
            yield _KINDS.get(code, "object"), size
            if code not in _KINDS:
                yield "object", _size_made_by_delta(pack, size)
            for _ in _inflated(pack, size) if remaining else ():  # only its end shows where the next begins
                raise_if_cancelled()
    except (_Damaged, zlib.error):
        raise BadMessage("The pack that the other host sent is damaged.") from None


def _size_made_by_delta(pack: BinaryIO, size: int) -> int:
    """That is its second number. Leaves the file where it was."""
    position, start = pack.tell(), b""
    for piece in _inflated(pack, size):
        if len(start := start + piece) >= 2 * _LONGEST_NUMBER_BYTES:
            break
    pack.seek(position)
    numbers = (start[at : at + 1] for at in range(len(start)))
    _number(numbers)
    return _number(numbers)


def _inflated(pack: BinaryIO, size: int) -> Iterator[bytes]:
    """Leaves the file just after the object."""
    inflater = zlib.decompressobj()
    while not inflater.eof:
        data = inflater.unconsumed_tail or pack.read(_READ_BYTES)
        piece = inflater.decompress(data, _INFLATED_BYTES)
        if (size := size - len(piece)) < 0 or not (data or piece):
            raise _Damaged
        yield piece
    pack.seek(-len(inflater.unused_data), os.SEEK_CUR)


def _number(single_bytes: Iterator[bytes]) -> int:
    """Seven bits in each, the lowest first. The eighth says that more follow."""
    value = 0
    for place, (byte,) in zip(range(_LONGEST_NUMBER_BYTES), single_bytes, strict=False):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value
    raise _Damaged
