"""Room on the disk that is set aside for deleting, since even a delete must first write something."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_RESERVE_BYTES = 8 * 2**20
# Given up a little at a time, because whatever filled the disk may still be writing.
_ROOM_BYTES = 2 * 2**20
_NAME = "reserve"


def keep_reserve(home: Path) -> None:
    """For a node that is starting, whose database also needs room before it can be opened."""
    with suppress(OSError):
        os.close(os.open(home / _NAME, os.O_CREAT | os.O_WRONLY, 0o600))
    make_room(home)


def make_room(home: Path) -> None:
    """Shrinks the reserve if the disk is full, and fills it again if there is plenty. It never fails."""
    with suppress(OSError), open(home / _NAME, "r+b") as file:
        held, free = file.seek(0, os.SEEK_END), _free_bytes(home)
        if free < _ROOM_BYTES:
            file.truncate(max(0, held - (_ROOM_BYTES - free)))
        elif held < _RESERVE_BYTES and free > 2 * _RESERVE_BYTES:
            if sys.platform == "linux":
                os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)
            else:
                file.write(bytes(_RESERVE_BYTES - held))


def _free_bytes(folder: Path) -> int:
    if sys.platform == "win32":
        import shutil

        return shutil.disk_usage(folder).free
    else:
        disk = os.statvfs(folder)
        return disk.f_bavail * disk.f_frsize
