"""Counting the lines of untracked files, as git would if they were added."""

import os
import stat
import time
from typing import NamedTuple

from stead.hostnode.machine.disk import COARSEST_TIMESTAMP_NS

MAX_COUNTED_BYTES = 64 << 20
_SNIFFED_BYTES = 8000  # git calls a file binary if it finds a NUL this early
_CHUNK_BYTES = 256 << 10


class Counted(NamedTuple):
    lines: int
    version: int | None  # None if the file could still change without its timestamps showing it


def count_lines(file: str, diff_attribute: str, earlier: Counted | None) -> Counted:
    """No lines for what is binary, huge, unreadable or gone. It counts as an untracked file all the same."""
    try:
        info = os.lstat(file)
        version = hash((info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns, diff_attribute))
        if earlier and earlier.version == version:
            return earlier
        is_settled = time.time_ns() - info.st_ctime_ns > COARSEST_TIMESTAMP_NS
        return Counted(_read_lines(file, info, diff_attribute), version if is_settled else None)
    except OSError:
        return Counted(0, None)


def _read_lines(file: str, info: os.stat_result, diff_attribute: str) -> int:
    if stat.S_ISLNK(info.st_mode):
        return len(os.readlink(file).removesuffix("\n").split("\n"))
    if not stat.S_ISREG(info.st_mode) or info.st_size > MAX_COUNTED_BYTES or diff_attribute == "unset":
        return 0
    descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return _lines_in(descriptor, info.st_size, is_text=diff_attribute == "set")
    finally:
        os.close(descriptor)


def _lines_in(descriptor: int, size: int, *, is_text: bool) -> int:
    lines, unread, last = 0, size, b"\n"
    while unread and (chunk := os.read(descriptor, min(unread, _CHUNK_BYTES))):
        if unread == size and not is_text and b"\0" in chunk[:_SNIFFED_BYTES]:
            return 0
        lines, unread, last = lines + chunk.count(b"\n"), unread - len(chunk), chunk[-1:]
    return lines + (last != b"\n")
