"""Writes copies of files into a folder: never over anything, and never through a link."""

import errno
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.callers.acting import masked
from stead.hostnode.machine.disk import AS_FOLDER, COARSEST_TIMESTAMP_NS, stat_if_there

_FICLONE = 0x40049409


class Link(NamedTuple):
    target: str


Original = str | Link  # the file whose content the copy gets, or the link to make


def copy_all(originals: Mapping[str, Original], source: Path, target: Path) -> Iterator[str]:
    """The keys are paths below `target`, and it yields those that it has made. New folders follow those of `source`."""
    for folder, paths in groupby(sorted(originals, key=os.path.split), key=os.path.dirname):
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(_descend(target, os.fsencode(folder), modes_from=source))
            except OSError as error:
                if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.ENOENT):
                    continue
                raise
            for path in paths:
                with suppress(FileExistsError, FileNotFoundError):
                    if _copy(originals[path], os.fsencode(os.path.basename(path)), descriptor):
                        yield path


def backdate(files: Iterable[Path], before_ns: int) -> None:
    """Makes each older than that moment, even to a tool that counts whole seconds. They keep their order."""
    latest_ns = before_ns - COARSEST_TIMESTAMP_NS
    recent = {file: found for file in files if (found := file.lstat()).st_mtime_ns > latest_ns}
    ranks = {time_ns: rank for rank, time_ns in enumerate(sorted({found.st_mtime_ns for found in recent.values()}), 1)}
    for file, found in recent.items():
        os.utime(file, ns=(found.st_atime_ns, latest_ns + ranks[found.st_mtime_ns] * 1000), follow_symlinks=False)


@contextmanager
def _descend(root: Path, folder: bytes, modes_from: Path) -> Iterator[int]:
    """Opens the folder one step at a time. It makes those that are missing, as private as in `modes_from`."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in filter(None, folder.split(b"/")):
            modes_from /= os.fsdecode(name)
            with suppress(FileExistsError):
                os.mkdir(name, masked(modes_from.stat().st_mode) | stat.S_IRWXU, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, AS_FOLDER, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def _copy(original: Original, name: bytes, folder: int) -> bool:
    """Whether it made the file."""
    if isinstance(original, Link):
        os.symlink(original.target, name, dir_fd=folder)
        return True
    if not stat.S_ISREG((status := os.stat(original)).st_mode) or stat_if_there(name, dir_fd=folder):
        return False
    # Under another name until it is whole: a part would never be replaced.
    draft = b".stead-copy-" + os.urandom(6).hex().encode()
    source = os.open(original, os.O_RDONLY)
    try:
        _clone(source, status, draft, folder)
        return _give_name(draft, name, folder)
    finally:
        os.close(source)
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _clone(source: int, status: os.stat_result, name: bytes, folder: int) -> None:
    if sys.platform == "darwin":
        import ctypes

        if ctypes.CDLL(None).fclonefileat(source, folder, name, 0) == 0:
            return
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as target:
        try:
            fcntl.ioctl(target, _FICLONE, source)
        except OSError:
            with open(source, "rb", closefd=False) as original:
                shutil.copyfileobj(original, target, 2**20)
            target.flush()
        os.chmod(target.fileno(), masked(status.st_mode))
        os.utime(target.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _give_name(draft: bytes, name: bytes, folder: int) -> bool:
    try:
        os.link(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:  # the name is taken, or the file system has no hard links
        if stat_if_there(name, dir_fd=folder):
            return False
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    return True
