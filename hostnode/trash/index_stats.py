"""Telling an index of the files that were written again, which git could only learn by reading each of them.

Only the numbers that an entry has from `stat` are changed. The layout is that of gitformat-index(5).
"""

import hashlib
import os
import stat
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

from stead.hostnode.git.hashing import object_format_of
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.trash.freed import Node

_HEADER = struct.Struct(">4sII")  # signature, version, entries
_TIMES_AND_INODE = struct.Struct(">6I")
_OWNER = struct.Struct(">2I")
_MTIME_AND_SIZE = struct.Struct(">8xI24xI")
_OWNER_AT, _SIZE_AT, OID_AT = 28, 36, 40
_EXTENDED = 0x40  # in the first byte of the flags
LOW_BITS = 0xFFFFFFFF


def note_rewritten(admin_dir: Path, files: Mapping[bytes, Node], placed: Mapping[bytes, os.stat_result]) -> None:
    """An entry learns its new file only if it had the old one's content, time and size. A split index is left alone."""
    file = admin_dir / "index"
    if not placed or any(admin_dir.glob("sharedindex.*")) or not (index := bytearray(read_if_there(file))):
        return
    oid = files[next(iter(placed))].oid
    oid_bytes, written = len(oid) // 2, file.stat()
    if not (entries := read_entries(bytes(index), oid_bytes)):
        return
    for path, start in entries:
        mtime_s, size = _MTIME_AND_SIZE.unpack_from(index, start)
        if (
            (status := placed.get(path))
            and (mtime_s, size) == (status[stat.ST_MTIME], status.st_size)
            and index[start + OID_AT : start + OID_AT + oid_bytes].hex() == files[path].oid
        ):
            _record(index, start, status)
        elif mtime_s >= written[stat.ST_MTIME]:
            # Git distrusts a file as new as the index. In a newer index, a size of zero keeps it doing so.
            index[start + _SIZE_AT : start + OID_AT] = bytes(OID_AT - _SIZE_AT)
    if any(index[-oid_bytes:]):
        index[-oid_bytes:] = _checksum(index, oid_bytes)
    (lock := admin_dir / "index.lock").unlink(missing_ok=True)  # of a git that the delete cut off
    lock.write_bytes(index)
    lock.chmod(stat.S_IMODE(written.st_mode))
    lock.replace(file)


def read_entries(index: bytes, oid_bytes: int) -> list[tuple[bytes, int]]:
    """The path of each, and where it starts. None at all of an index that is damaged or of an unknown format."""
    checksum = index[-oid_bytes:]
    if any(checksum) and checksum != _checksum(index, oid_bytes):  # `index.skipHash` leaves zeros
        return []
    try:
        return list(_entries(index, oid_bytes))
    except (ValueError, IndexError, struct.error):
        return []


def _checksum(index: bytes | bytearray, oid_bytes: int) -> bytes:
    algorithm = object_format_of(index[-oid_bytes:].hex())
    return hashlib.new(algorithm, index[:-oid_bytes], usedforsecurity=False).digest()


def _record(index: bytearray, start: int, status: os.stat_result) -> None:
    times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    _TIMES_AND_INODE.pack_into(index, start, *times, status.st_dev & LOW_BITS, status.st_ino & LOW_BITS)
    _OWNER.pack_into(index, start + _OWNER_AT, status.st_uid, status.st_gid)


def _entries(index: bytes, oid_bytes: int) -> Iterator[tuple[bytes, int]]:
    signature, version, count = _HEADER.unpack_from(index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("The index is of an unknown format.")
    start, path = _HEADER.size, b""
    for _ in range(count):
        flags_at = start + OID_AT + oid_bytes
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
