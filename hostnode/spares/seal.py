"""Tells whether anything has touched a spare since it was built."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import walk
from stead.hostnode.machine.inotify import CHANGES, Inotify, open_inotify, sees_every_change, watch_limit

_SHARE_OF_WATCHES = 16


class Seal:
    """With watches, asking is free. Without, it takes a look at every file's change time, which nobody can set back."""

    def __init__(self, folder: Path, watches_in_use: int) -> None:
        self._folder = folder
        self._inotify: Inotify | None = None
        self.watches = 0
        with suppress(OSError):
            self._watch(watch_limit() // _SHARE_OF_WATCHES - watches_in_use)

    def is_broken(self, built_ns: int) -> bool:
        if self._inotify is None:
            return changed_since(self._folder, built_ns)
        # Git touches a split index's shared part whenever it reads it.
        return any(not name.startswith("sharedindex.") for *_, name in self._inotify.read(timeout=0))

    def close(self) -> None:
        """Can take the kernel tens of milliseconds."""
        if self._inotify:
            self._inotify.close()

    def _watch(self, watches_left: int) -> None:
        folders = [
            str(self._folder),
            *(found.path for found in walk(self._folder) if found.is_dir(follow_symlinks=False)),
        ]
        if len(folders) > watches_left or not sees_every_change(self._folder) or not (inotify := open_inotify()):
            return
        try:
            for folder in folders:
                inotify.add_watch(folder, CHANGES)
        except OSError:
            inotify.close()
            raise
        self._inotify, self.watches = inotify, len(folders)


def changed_since(folder: Path, moment_ns: int) -> bool:
    if folder.stat().st_ctime_ns > moment_ns:
        return True
    return any(_changed_at_ns(found.stat(follow_symlinks=False)) > moment_ns for found in walk(folder))


def _changed_at_ns(status: os.stat_result) -> int:
    """pnpm and uv link files from a store, and each further link moves a file's change time."""
    return status.st_mtime_ns if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 else status.st_ctime_ns
