"""Locks on files. The system ends each with its process, so a holder that was killed is told from one that lives."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def try_lock(path: Path) -> BinaryIO | None:
    """Returns the file, made if need be and locked until it is closed, or None if another holds it."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    while True:
        file = open(path, "a+b", buffering=0)  # noqa: SIM115
        if not _take(file):
            file.close()
            return None
        with suppress(FileNotFoundError):  # the last holder may have removed this file just before
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()


@contextmanager
def locked(path: Path, pause: Callable[[], object]) -> Iterator[None]:
    """Waits its turn among all threads and processes. To give up, raise from `pause`."""
    while (lock := try_lock(path)) is None:
        pause()
    try:
        yield
    finally:
        discard_lock(lock)


def discard_lock(file: BinaryIO) -> None:
    if sys.platform != "win32":  # which removes no file that is open
        Path(file.name).unlink(missing_ok=True)
    file.close()


def _take(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
