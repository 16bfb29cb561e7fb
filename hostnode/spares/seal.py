"""Tells whether anything has touched a spare since it was built."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from stead.hostnode.trash.disk import walk

_SHARE_OF_WATCHES = 16


class Seal:
    """With watches, asking is free. Without, it takes a look at every file's change time, which nobody can set back."""

    def __init__(self, folder: Path, watches_in_use: int) -> None:
        self._folder = folder
        self._inotify = None
        self.watches = 0
        if sys.platform == "linux":
            with suppress(OSError):
                self._watch(_watch_allowance() - watches_in_use)

    def is_broken(self, built_ns: int) -> bool:
        if self._inotify is None:
            return changed_since(self._folder, built_ns)
        # Git touches a split index's shared part whenever it reads it.
        return any(not event.name.startswith("sharedindex.") for event in self._inotify.read(timeout=0))

    def close(self) -> None:
        """Can take the kernel tens of milliseconds."""
        if self._inotify:
            self._inotify.close()

    def _watch(self, allowance: int) -> None:
        from inotify_simple import INotify, flags

        changes = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        moves = flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DELETE_SELF
        folders = [
            str(self._folder),
            *(found.path for found in walk(self._folder) if found.is_dir(follow_symlinks=False)),
        ]
        if len(folders) > allowance:
            return
        inotify = INotify()
        try:
            for folder in folders:
                inotify.add_watch(os.fsencode(folder), changes | moves | flags.DONT_FOLLOW)
        except OSError:
            inotify.close()
            raise
        self._inotify, self.watches = inotify, len(folders)


def changed_since(folder: Path, moment_ns: int) -> bool:
    if folder.stat().st_ctime_ns > moment_ns:
        return True
    return any(found.stat(follow_symlinks=False).st_ctime_ns > moment_ns for found in walk(folder))


def _watch_allowance() -> int:
    return int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // _SHARE_OF_WATCHES
