"""Tells from access times which files a script read and which folders it listed.

Even under `relatime`, the first read after a write moves a file's access time, as does the first after a day.
"""

import os
import time
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from stead.hostnode.machine.disk import stat_if_there

_LONGEST_CLOCK_TICK_S = 0.05


class Reads:
    """Make it just before the script starts. Where the file system does not tell, everything counts as read."""

    def __init__(self, tree: Path, tracked: Sequence[str], probe: Path) -> None:
        self._tree = tree
        self._tracked = tracked
        holders = {PurePosixPath(folder or ".") for folder in set(map(os.path.dirname, tracked))}
        folders = {str(folder) for holder in holders for folder in (holder, *holder.parents)}
        self._folders = [folder for folder in folders if (tree / folder).is_dir()]  # a sparse checkout lacks some
        probe.mkdir()
        for folder in (probe, *(tree / folder for folder in self._folders)):
            os.utime(folder, ns=(0, folder.stat().st_mtime_ns))
        os.listdir(probe)
        self._shows_listings = _was_listed(probe)
        self._shows_reads = _await_next_tick(probe / "clock")
        probe.rmdir()

    def includes(self, file: Path) -> bool:
        return not self._shows_reads or _was_read(file)

    def files(self) -> set[str]:
        return {path for path in self._tracked if self.includes(self._tree / path)}

    def folders(self) -> list[str]:
        return sorted(path for path in self._folders if not self._shows_listings or _was_listed(self._tree / path))


def _await_next_tick(probe: Path) -> bool:
    """File times move in ticks, and a read within the tick of the write would not show. False if none ever does."""
    probe.write_bytes(b".")
    deadline = time.monotonic() + _LONGEST_CLOCK_TICK_S
    is_late = False
    while probe.read_bytes() and not (shows := _was_read(probe)) and not is_late:
        time.sleep(_LONGEST_CLOCK_TICK_S / 20)
        is_late = time.monotonic() > deadline
    probe.unlink()
    return shows


def _was_read(file: Path) -> bool:
    return bool((found := stat_if_there(file)) and found.st_atime_ns > found.st_mtime_ns)


def _was_listed(folder: Path) -> bool:
    return bool((found := stat_if_there(folder)) and found.st_atime_ns)
