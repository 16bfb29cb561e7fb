"""How much disk a folder takes, as `du -x` counts it."""

import os
import stat
from collections.abc import Container, Iterable
from contextlib import suppress

from stead.hostnode.machine.disk import list_folder
from stead.messages.housekeeping import DiskUse

_BLOCK_BYTES = 512


def measure(root: str, *, skipped: Container[str] = (), ignored: Iterable[str] = ()) -> DiskUse:
    """Follows no link, stays on one file system, and counts a file with several names once.

    `ignored` is as git lists it: relative to the root, with a folder standing for all that is in it.
    """
    top, ignored = os.lstat(root), {f"{root}/{name.rstrip('/')}" for name in ignored}
    used = {False: top.st_blocks * _BLOCK_BYTES, True: 0}
    shared: set[int] = set()
    pending = [(root, False)]
    while pending:
        folder, folder_is_ignored = pending.pop()
        for entry in list_folder(folder):
            with suppress(FileNotFoundError, PermissionError):
                found = entry.stat(follow_symlinks=False)
                if entry.path in skipped or found.st_dev != top.st_dev or found.st_ino in shared:
                    continue
                is_ignored = folder_is_ignored or entry.path in ignored
                used[is_ignored] += found.st_blocks * _BLOCK_BYTES
                if stat.S_ISDIR(found.st_mode):
                    pending.append((entry.path, is_ignored))
                elif found.st_nlink > 1:
                    shared.add(found.st_ino)
    return DiskUse(sum(used.values()), used[True])
