"""Files and folders: looks that tell absent from unreadable, mounts, and removal that never leaves a folder."""

import itertools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stead.actors.state.paths import is_within
from stead.messages.errors import RemovalRefused

_MOUNT_TABLE = Path("/proc/self/mounts")
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")


def numbered(name: str, separator: str = "-") -> Iterator[str]:
    """The names to try for one that may be taken."""
    return itertools.chain([name], (f"{name}{separator}{number}" for number in itertools.count(2)))


def stat_if_there(path: str | Path, *, follow_symlinks: bool = False) -> os.stat_result | None:
    """Raises where `os.path` would take an unreadable disk for an absent file."""
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except (FileNotFoundError, NotADirectoryError):
        return None


def exists(path: Path) -> bool:
    return stat_if_there(path) is not None


def read_if_there(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


class Mounts:
    """A bind mount has the device number of its source, and still no rename crosses it."""

    def __init__(self) -> None:
        points = (line.split(b" ")[1] for line in read_if_there(_MOUNT_TABLE).splitlines())
        self._points = [os.fsdecode(_OCTAL_ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), raw)) for raw in points]

    def can_rename(self, source: Path, into: Path) -> bool:
        return source.stat().st_dev == into.stat().st_dev and self._holding(source) == self._holding(into)

    def refuse_any_within(self, folder: Path) -> None:
        if point := next((point for point in self._points if is_within(point, folder)), None):
            raise _mounted(point)

    def _holding(self, path: Path) -> str:
        return max((point for point in self._points if is_within(path, point)), key=len, default="")


@contextmanager
def writable(path: Path) -> Iterator[None]:
    """Lends its owner the right to write, wherever it is moved meanwhile. A folder needs that to change its parent."""
    if os.access(path, os.W_OK):
        yield
        return
    descriptor = os.open(path, os.O_RDONLY)
    mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
    try:
        os.fchmod(descriptor, mode | stat.S_IWUSR)
        try:
            yield
        finally:
            os.fchmod(descriptor, mode)
    finally:
        os.close(descriptor)


def move_folder(source: Path, target: Path) -> None:
    with writable(source):
        source.rename(target)


def walk(folder: Path, skip: Callable[[os.DirEntry[str]], bool] | None = None) -> Iterator[os.DirEntry[str]]:
    """Everything below, each folder before what it holds. Follows no link, and passes over what it may not read."""
    pending = [str(folder)]
    while pending:
        listed = list_folder(pending.pop())
        for found in itertools.filterfalse(skip, listed) if skip else listed:
            yield found
            if found.is_dir(follow_symlinks=False):
                pending.append(found.path)


def list_folder(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def remove_tree(folder: Path) -> None:
    """Also removes read-only folders, as Go's module cache has them. A link goes, and never its target."""
    if not exists(folder):
        return
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink()
        return
    folders = [str(folder)]
    for current in folders:
        if sys.platform != "linux" and os.path.ismount(current):  # there is no table to check beforehand
            raise _mounted(current)
        if not os.access(current, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(current, 0o700)
        for found in list(os.scandir(current)):
            if found.is_dir(follow_symlinks=False):
                folders.append(found.path)
            else:
                os.unlink(found.path)
    for current in reversed(folders):
        os.rmdir(current)


def _mounted(point: str) -> RemovalRefused:
    return RemovalRefused(f"A file system is mounted at {point}. Unmount it first.", hint="mount")
