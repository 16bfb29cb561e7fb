"""Git's lock on a checkout's index, held across several commands so that no commit by hand comes between them.

Unlike git's own it names its owner, so it can be told from the user's after a kill. Its kernel lock is inherited by
each git that works under it, and so shows when the last of those has ended.
"""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import IO

from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.runtime.cancellation import happens_within
from stead.messages.errors import Busy
from stead.messages.hints import pasteable

_OTHERS_PATIENCE_S = 3.0
_ORPHANS_PATIENCE_S = 20.0


class IndexLock:
    """`work` completes "Stead is ...", and tells one kind of owner from another."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        self.guard = (file.fileno(),)
        self.taken_at_ns = os.fstat(file.fileno()).st_mtime_ns  # by the file system's clock

    @classmethod
    def take(cls, admin_dir: Path, work: str) -> IndexLock:
        path, marked = admin_dir / "index.lock", admin_dir / f"stead-index-lock-{work.split()[0]}"
        marked.unlink(missing_ok=True)
        try:
            marked.write_bytes(_mark(work))
            if not happens_within(_OTHERS_PATIENCE_S, lambda: _claim(marked, path)):
                raise Busy(
                    f"Nothing was changed, because {path} exists. Another git is at work there, or one that "
                    "crashed left that file. If none is running, remove it.",
                    hint=pasteable("rm", path),
                )
        finally:
            marked.unlink(missing_ok=True)
        file = open(path, "r+b", buffering=0)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        return cls(path, file)

    @classmethod
    def inherit(cls, admin_dir: Path, work: str) -> IndexLock | None:
        """The one that a killed host left, if it is still there."""
        path, mark = admin_dir / "index.lock", _mark(work)
        try:
            file = open(path, "r+b", buffering=0)  # noqa: SIM115
        except (FileNotFoundError, PermissionError):  # the second is another user's
            return None
        if file.read(len(mark) + 1) != mark:
            file.close()
            return None
        if not happens_within(_ORPHANS_PATIENCE_S, lambda: _flock(file)):
            file.close()
            raise Busy(f"A git or a hook that an earlier host started is still running, and holds {path}.")
        return cls(path, file)

    @property
    def is_held(self) -> bool:
        """Git tells users to remove a lock that seems stale, and another git may have taken it since."""
        found = stat_if_there(self._path)
        return found is not None and os.path.samestat(found, os.fstat(self._file.fileno()))

    def release(self) -> None:
        if self.is_held:
            self._path.unlink(missing_ok=True)
        self._file.close()

    def close(self) -> None:
        """Without a release, it is left for `inherit`."""
        self._file.close()


def _mark(work: str) -> bytes:
    return f"Stead is {work}. If it was killed, its next start removes this file.\n".encode()


def _claim(marked: Path, path: Path) -> bool:
    """A link makes it appear together with its mark."""
    with suppress(FileExistsError):
        try:
            os.link(marked, path)
        except FileExistsError:
            raise
        except OSError:  # a file system without hard links
            with open(path, "xb") as file:
                file.write(marked.read_bytes())
        return True
    return False


def _flock(file: IO[bytes]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
