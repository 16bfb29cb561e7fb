"""Where the machine's other processes work."""

import errno
import os
import sys
from contextlib import suppress

import psutil


def working_folders() -> dict[int, str]:
    """By pid, as far as this user may know. One whose path is too long to be told has the nearest folder above."""
    folders = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid != os.getpid():
                folders[pid] = _told_by_linux(pid) if sys.platform == "linux" else psutil.Process(pid).cwd()
    return folders


def _told_by_linux(pid: int) -> str:
    """This is also several times quicker than psutil, and every delete waits for it."""
    link, folder = f"/proc/{pid}/cwd", None
    try:
        while True:
            try:
                return os.readlink(link)
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:
                    raise
            below, folder = folder, os.open(f"{link}/..", os.O_RDONLY)
            if below is not None:
                os.close(below)
            link = f"/proc/self/fd/{folder}"
    finally:
        if folder is not None:
            os.close(folder)
