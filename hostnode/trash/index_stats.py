"""Telling an index of the files that were written again, which git could only learn by reading each of them.

Only the numbers that an entry has from `stat` are changed. The layout is that of gitformat-index(5).
"""

import hashlib
import os
import stat
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.trash.freed import Node, object_format

_HEADER = struct.Struct(">4sII")  # signature, version, entries
_TIMES_AND_INODE = struct.Struct(">6I")
_OWNER = struct.Struct(">2I")
_MTIME_AND_SIZE = struct.Struct(">8xI24xI")
_OWNER_AT, _SIZE_AT, _OID_AT = 28, 36, 40
_EXTENDED = 0x40  # in the first byte of the flags
_LOW_BITS = 0xFFFFFFFF


def note_rewritten(admin_dir: Path, files: Mapping[bytes, Node], placed: Mapping[bytes, os.stat_result]) -> None:
    """An entry learns its new file only if it had the old one's content, time and size. A split index is left alone."""
    file = admin_dir / "index"
    if not placed or any(admin_dir.glob("sharedindex.*")) or not (index := bytearray(read_if_there(file))):
        return
    algorithm = object_format(files[next(iter(placed))].oid)
    checksum = hashlib.new(algorithm, usedforsecurity=False)
    oid_bytes, written = checksum.digest_size, file.stat()
    checksum.update(index[:-oid_bytes])
    has_checksum = any(index[-oid_bytes:])  # `index.skipHash` leaves zeros
    if has_checksum and checksum.digest() != index[-oid_bytes:]:
        return
    try:
        entries = list(_entries(bytes(index), oid_bytes))
    except (ValueError, IndexError, struct.error):
        return
    for path, start in entries:
        mtime_s, size = _MTIME_AND_SIZE.unpack_from(index, start)
        if (
            (status := placed.get(path))
            and (mtime_s, size) == (status[stat.ST_MTIME], status.st_size)
            and index[start + _OID_AT : start + _OID_AT + oid_bytes].hex() == files[path].oid
        ):
            _record(index, start, status)
        elif mtime_s >= written[stat.ST_MTIME]:
            # Git distrusts a file as new as the index. In a newer index, a size of zero keeps it doing so.
            index[start + _SIZE_AT : start + _OID_AT] = bytes(_OID_AT - _SIZE_AT)
    if has_checksum:
        index[-oid_bytes:] = hashlib.new(algorithm, index[:-oid_bytes], usedforsecurity=False).digest()
    (lock := admin_dir / "index.lock").unlink(missing_ok=True)  # of a git that the delete cut off
    lock.write_bytes(index)
    lock.chmod(stat.S_IMODE(written.st_mode))
    lock.replace(file)


def _record(index: bytearray, start: int, status: os.stat_result) -> None:
    times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    _TIMES_AND_INODE.pack_into(index, start, *times, status.st_dev & _LOW_BITS, status.st_ino & _LOW_BITS)
    _OWNER.pack_into(index, start + _OWNER_AT, status.st_uid, status.st_gid)


def _entries(index: bytes, oid_bytes: int) -> Iterator[tuple[bytes, int]]:
    """The path of each, and where it starts."""
    signature, version, count = _HEADER.unpack_from(index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("The index is of an unknown format.")
    start, path = _HEADER.size, b""
    for _ in range(count):
        flags_at = start + _OID_AT + oid_bytes
        name_at = flags_at + (4 if index[flags_at] & _EXTENDED else 2)
        if version == 4:
            dropped, name_at = _number_at(index, name_at)
            end = index.index(0, name_at)
            path, following = path[: max(0, len(path) - dropped)] + index[name_at:end], end + 1
        else:
            end = index.index(0, name_at)
            path, following = index[name_at:end], end + 8 - (end - start) % 8
        yield path, start
        start = following


def _number_at(index: bytes, position: int) -> tuple[int, int]:
    """In the encoding of a pack's offsets, and where it ends."""
    number = index[position] & 0x7F
    while index[position] & 0x80:
        position += 1
        number = (number + 1) << 7 | index[position] & 0x7F
    return number, position + 1
