"""Reads the log that a keeper writes, whether or not that keeper still lives."""

import os
from bisect import bisect_right
from itertools import pairwise
from pathlib import Path

from stead.hostnode.processes.keeper.log import SEGMENT_SUFFIX, SWITCH_BYTES, SWITCHES_SUFFIX
from stead.messages.process import Chunk, Output

_MAX_CHUNKS = 4096
# What a result needs besides the data itself.
OVERHEAD_BYTES = 8 * _MAX_CHUNKS + 256


def read_log(folder: Path, offset: int, max_bytes: int, known_length: int = 0) -> Output:
    """`known_length` is what the keeper counted, which is more than the files hold if the disk was full."""
    segments = _segments(folder)
    written = max([known_length, *(start + stat.st_size for start, stat in segments)])
    wanted = min(offset, written) if offset >= 0 else max(0, written + offset)
    for start, stat in segments:
        if wanted < start + stat.st_size:
            first = max(wanted, start)
            try:
                chunks = _read_segment(folder, start, first - start, min(max_bytes, start + stat.st_size - first))
            except FileNotFoundError:  # pushed out a moment ago
                continue
            return Output(first, chunks, first - wanted, written)
    return Output(written, [], written - wanted, written)


def log_length(folder: Path) -> int:
    return read_log(folder, 0, 0).written


def last_written_at(folder: Path) -> float | None:
    return max((stat.st_mtime for _, stat in _segments(folder)), default=None)


def _segments(folder: Path) -> list[tuple[int, os.stat_result]]:
    """Sizes are taken after the listing, so that each segment but the last is complete."""
    while True:
        names = [name for name in os.listdir(folder) if name.endswith(SEGMENT_SUFFIX)]
        starts = sorted(int(name.removesuffix(SEGMENT_SUFFIX)) for name in names)
        try:
            return [(start, os.stat(folder / f"{start}{SEGMENT_SUFFIX}")) for start in starts]
        except FileNotFoundError:  # pushed out a moment ago
            continue


def _read_segment(folder: Path, start: int, position: int, length: int) -> list[Chunk]:
    # A switch is written before its data, and the segment is removed before its switches.
    try:
        content = (folder / f"{start}{SWITCHES_SUFFIX}").read_bytes()
    except FileNotFoundError:
        content = b""
    with open(folder / f"{start}{SEGMENT_SUFFIX}", "rb", buffering=0) as segment:
        data = os.pread(segment.fileno(), length, position)
    switches = memoryview(content)[: len(content) - len(content) % SWITCH_BYTES].cast("I")
    passed = bisect_right(switches, position)
    cuts = [0, *(switch - position for switch in switches[passed : passed + _MAX_CHUNKS])]
    if len(cuts) <= _MAX_CHUNKS:
        cuts.append(len(data))
    pieces = (data[begin:end] for begin, end in pairwise(cuts))
    return [Chunk(piece, number % 2 == 1) for number, piece in enumerate(pieces, passed) if piece]
