"""Telling that another folder has taken a folder's place."""

import os


def identity_of(path: str) -> tuple[int, int, int] | None:
    try:
        stat = os.lstat(path)
    except OSError:
        return None
    return stat.st_dev, stat.st_ino, stat.st_mode
