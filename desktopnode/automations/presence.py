"""Whether any process is firing automations. Each that does holds a lock, which the system ends when it dies."""

import os
from pathlib import Path
from typing import BinaryIO

from stead._locking import discard_lock, try_lock

_FOLDER = "desktop.firing"


def announce(home: Path) -> BinaryIO:
    """Until the lock that it returns is discarded."""
    while (lock := try_lock(home / _FOLDER / f"{os.getpid()}.{os.urandom(4).hex()}")) is None:
        pass  # someone was just looking at it
    return lock


def firing_pids(home: Path) -> list[int]:
    return [int(path.stem) for path in (home / _FOLDER).glob("*") if path.stem.isdecimal() and _is_firing(path)]


def _is_firing(path: Path) -> bool:
    import psutil

    if lock := try_lock(path):
        discard_lock(lock)
        return False
    try:  # its owner may be suspended, as by Ctrl-Z, or dead while another who is looking holds the lock
        return psutil.Process(int(path.stem)).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
