"""Files and folders: looks that tell absent from unreadable, mounts, and removal that never leaves a folder."""

import errno
import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from stead.actors.state.paths import is_within
from stead.messages.errors import RemovalRefused

_MOUNT_TABLE = Path("/proc/self/mounts")
BLOCK_BYTES = 512
COARSEST_TIMESTAMP_NS = 2_000_000_000
AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
NO_LINKS = (errno.EPERM, errno.ENOTSUP)  # how a file system says that it has none
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")


def stat_if_there(
    path: str | bytes | Path, *, follow_symlinks: bool = False, dir_fd: int | None = None
) -> os.stat_result | None:
    """Raises where `os.path` would take an unreadable disk for an absent file."""
    try:
        return os.stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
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

    def is_point(self, path: str) -> bool:
        return path in self._points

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


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def move_folder(source: Path, target: Path) -> None:
    with writable(source):
        source.rename(target)


def walk(folder: Path, skip: Callable[[os.DirEntry[str]], bool] | None = None) -> Iterator[os.DirEntry[str]]:
    """Everything below, each folder before what it holds. Follows no link, and passes over what it cannot read."""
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
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return []


def disk_bytes(folder: Path) -> int:
    """Of all below it that can be seen, however deep."""
    size = 0
    for place in _bottom_up(folder, unlock=False):
        with suppress(OSError):
            size += os.stat(place.name, dir_fd=place.parent, follow_symlinks=False).st_blocks * BLOCK_BYTES
    return size


def remove_tree(folder: Path) -> None:
    """Like `remove_what_can_go`, and then raises the first cause, if anything is left."""
    if left := remove_what_can_go(folder):
        raise left[0]


def remove_what_can_go(folder: Path) -> list[OSError]:
    """Also read-only and unreadable folders, at any depth. A link goes and never its target, and no mount is entered.

    Returns an error for each thing that is left, with its path, but none for the folders that only lead to those.
    """
    left: list[OSError] = []
    for place in _bottom_up(folder, unlock=True):
        try:
            (os.rmdir if place.is_folder else os.unlink)(place.name, dir_fd=place.parent)
        except FileNotFoundError:
            pass
        except OSError as error:
            if not (left and left[-1].filename.startswith(f"{place.path}/")):
                cause = place.obstacle or error
                left.append(OSError(cause.errno, cause.strerror, place.path))
    return left


class _Place(NamedTuple):
    parent: int  # a descriptor, open until the next place is asked for
    name: str
    path: str  # it may be too long for the system
    is_folder: bool
    obstacle: OSError | None = None  # why it could not be entered


class _Level(NamedTuple):
    name: str
    path: str
    status: os.stat_result
    pending: list[tuple[str, bool]]  # names, each with whether it is a folder


def _bottom_up(top: Path, *, unlock: bool) -> Iterator[_Place]:
    """Each folder after what it holds, and `top` last. It holds one descriptor, and uses no long path."""
    if (status := stat_if_there(top)) is None:
        return
    mounts, current = Mounts(), os.open(top.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        levels = [_Level("", str(top.parent), os.fstat(current), [(top.name, stat.S_ISDIR(status.st_mode))])]
        while levels[-1].pending or levels[1:]:
            level = levels[-1]
            if not level.pending:
                levels.pop()
                below, current = current, os.open("..", AS_FOLDER, dir_fd=current)
                os.close(below)
                if not os.path.samestat(os.fstat(current), levels[-1].status):
                    raise OSError(errno.ESTALE, "It was moved meanwhile", level.path)
                yield _Place(current, level.name, level.path, True)
                continue
            name, is_folder = level.pending.pop()
            place = _Place(current, name, os.path.join(level.path, name), is_folder)
            if not is_folder:
                yield place
                continue
            try:
                entered, inner = _enter(place, level.status.st_dev, mounts, unlock)
            except OSError as error:
                yield place._replace(obstacle=error)
            else:
                os.close(current)
                current = entered
                levels.append(inner)
    finally:
        os.close(current)


def _enter(place: _Place, device: int, mounts: Mounts, unlock: bool) -> tuple[int, _Level]:
    status = os.stat(place.name, dir_fd=place.parent, follow_symlinks=False)
    # Only Linux has the table. There a Btrfs subvolume has a device number of its own, and is no mount.
    if mounts.is_point(place.path) or (status.st_dev != device and not _MOUNT_TABLE.exists()):
        raise OSError(errno.EBUSY, "A file system is mounted there")
    if unlock and stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        with suppress(OSError):
            os.chmod(place.name, 0o700, dir_fd=place.parent)
    outer = os.open(place.name, AS_FOLDER, dir_fd=place.parent)
    try:
        with os.scandir(outer) as listing:
            pending = [(found.name, found.is_dir(follow_symlinks=False)) for found in listing]
        # Opening "." is refused wherever the way back by ".." would be.
        return os.open(".", AS_FOLDER, dir_fd=outer), _Level(place.name, place.path, status, pending)
    finally:
        os.close(outer)


def _mounted(point: str) -> RemovalRefused:
    return RemovalRefused(f"A file system is mounted at {point}. Unmount it first.", hint="mount")


def share(source: Path, target: Path) -> None:
    """By a hard link where that can be, and else by a copy. A target that exists is taken for the same."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another file system, or one without hard links
        Path(shutil.copy2(source, target.with_name(f".{target.name}"))).replace(target)
