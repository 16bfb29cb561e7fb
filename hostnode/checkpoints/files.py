"""Reading one path of a worktree as it is on disk."""

import errno
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.checkpoints.trees import FILE, LINK, PROGRAM
from stead.hostnode.machine.disk import COARSEST_TIMESTAMP_NS, stat_if_there
from stead.hostnode.observation.scope import parent_of

Version = tuple[int, int, int, int, int]


class Content(NamedTuple):
    mode: int
    data: bytes


class Disk:
    """For one capture, since it remembers which folders are real."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._is_folder = {"": True}

    def status(self, path: str) -> os.stat_result | None:
        """None also beyond a link, where git does not go."""
        return stat_if_there(f"{self.root}/{path}") if self._is_real_folder(parent_of(path)) else None

    def read(self, path: str, status: os.stat_result) -> Content | None:
        """None if it has gone, or is nothing that git can hold. Whatever replaced it raises its own event."""
        file = f"{self.root}/{path}"
        try:
            if stat.S_ISLNK(status.st_mode):
                return Content(LINK, os.fsencode(os.readlink(file)))
            if not stat.S_ISREG(status.st_mode):
                return None
            with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
                return Content(PROGRAM if status.st_mode & stat.S_IXUSR else FILE, opened.read(status.st_size) or b"")
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.EINVAL):
                return None
            raise

    def _is_real_folder(self, folder: str) -> bool:
        if folder not in self._is_folder:
            found = self.status(folder)
            self._is_folder[folder] = found is not None and stat.S_ISDIR(found.st_mode)
        return self._is_folder[folder]


def version_of(status: os.stat_result) -> Version | None:
    """None while the file could still change without its timestamps showing it."""
    if time.time_ns() - status.st_ctime_ns < COARSEST_TIMESTAMP_NS:
        return None
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
