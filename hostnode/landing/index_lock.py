"""Git's lock on a checkout's index, held across several commands so that no commit by hand comes between them.

Unlike git's own it names its owner, so it can be told from the user's after a kill. Its kernel lock is inherited by
each git that works under it, and so shows when the last of those has ended.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.messages.errors import Busy

_MARK = b"Stead is moving this checkout's branch. If it was killed, its next start removes this file.\n"
_OTHERS_PATIENCE_S = 3.0
_ORPHANS_PATIENCE_S = 20.0
_POLL_S = 0.01


class IndexLock:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        self.guard = (file.fileno(),)
        self.taken_at_ns = os.fstat(file.fileno()).st_mtime_ns  # by the file system's clock

    @classmethod
    def take(cls, admin_dir: Path) -> IndexLock:
        path, marked = admin_dir / "index.lock", admin_dir / "stead-index-lock"
        marked.unlink(missing_ok=True)
        marked.write_bytes(_MARK)
        try:
            if not _happens(lambda: _claim(marked, path), FileExistsError, _OTHERS_PATIENCE_S):
                raise Busy(f"Another git is at work in that checkout. If none is, remove {path}.")
        finally:
            marked.unlink()
        file = open(path, "r+b", buffering=0)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        return cls(path, file)

    @classmethod
    def inherit(cls, admin_dir: Path) -> IndexLock | None:
        """The one that a killed host left, if it is still there."""
        path = admin_dir / "index.lock"
        try:
            file = open(path, "r+b", buffering=0)  # noqa: SIM115
        except FileNotFoundError:
            return None
        if file.read(len(_MARK) + 1) != _MARK:
            file.close()
            return None
        if not _happens(lambda: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB), BlockingIOError, _ORPHANS_PATIENCE_S):
            file.close()
            raise Busy(f"A git or a hook of an earlier landing is still running, and holds {path}.")
        return cls(path, file)

    def release(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()

    def close(self) -> None:
        """Without a release, it is left for `inherit`."""
        self._file.close()


def _claim(marked: Path, path: Path) -> None:
    """A link makes it appear together with its mark."""
    try:
        os.link(marked, path)
    except FileExistsError:
        raise
    except OSError:  # a file system without hard links
        with open(path, "xb") as file:
            file.write(_MARK)


def _happens(attempt: Callable[[], None], not_yet: type[OSError], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while time.monotonic() < deadline:
        with suppress(not_yet):
            attempt()
            return True
        raise_if_cancelled()
        time.sleep(_POLL_S)
    return False
