"""The list of what compaction has freed, with all that it takes to make each file and folder again.

The list is on disk before the first of them goes, and a listed file that is present is left as it is, so freeing and
giving back can both be cut short at any point.
"""

import os
import stat
import zlib
from collections.abc import Iterable
from operator import attrgetter

import msgspec

from stead.hostnode.git.reader import FileVersion, file_version
from stead.hostnode.machine.disk import remove_what_can_go
from stead.hostnode.trash.entry import Mark, TrashEntry
from stead.messages import codec

DRAFTS = "draft"  # beside an entry's files, where freed ones are written before they move in


class Node(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, or without `oid` a folder."""

    path: bytes  # relative to the worktree
    mode: int
    gid: int
    mtime_ns: int
    size: int = 0
    oid: str = ""


def node_of(path: bytes, status: os.stat_result, oid: str = "") -> Node:
    return Node(path, stat.S_IMODE(status.st_mode), status.st_gid, status.st_mtime_ns, status.st_size, oid)


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def folders_above(paths: Iterable[bytes]) -> set[bytes]:
    folders = {b""}
    for folder in set(map(parent_of, paths)):
        while folder not in folders:
            folders.add(folder)
            folder = parent_of(folder)
    return folders


def read_freed(entry: TrashEntry) -> list[Node]:
    """Each folder comes before what it holds."""
    packed = entry.read(Mark.FREED, bytes)
    return codec.decode(zlib.decompress(packed), list[Node]) if packed else []


def write_freed(entry: TrashEntry, nodes: Iterable[Node]) -> list[Node]:
    """Of two with one path, the later counts. Returns the list as it will be read."""
    listed = sorted({node.path: node for node in nodes}.values(), key=attrgetter("path"))
    entry.write(Mark.FREED, zlib.compress(codec.encode(listed), zlib.Z_BEST_SPEED))
    return listed


def freed_version(entry: TrashEntry) -> FileVersion:
    """It changes before anything is freed."""
    return file_version(entry.files.parent / Mark.FREED.value) if entry.files else None


def clear_drafts(entry: TrashEntry) -> None:
    if entry.files:
        remove_what_can_go(entry.files.with_name(DRAFTS))
