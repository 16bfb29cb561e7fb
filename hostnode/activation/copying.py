"""Copies ignored files from the main checkout into a worktree: never over anything, and never through a link."""

import errno
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path

from stead.hostnode.callers.acting import masked
from stead.hostnode.git.command import Lane, git

INCLUDE_FILE = ".worktreeinclude"

_FICLONE = 0x40049409
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored")


def copy_ignored(source: Path, target: Path, patterns: Sequence[str]) -> list[str]:
    """`patterns` are globs from the root. The include file, in the form of a .gitignore, names more.

    Returns the files that it left out because the target's branch does not ignore them: they would get committed.
    """
    copied = list(_copy_all(source, target, {*_matching(source, patterns), *_included(source, target)}))
    # Asked afterwards, because a folder such as a virtual environment brings its own .gitignore.
    exposed = sorted(map(os.fsdecode, set(copied) - set(_ignored_among(target, copied))))
    for path in exposed:
        (target / path).unlink(missing_ok=True)
    return exposed


def _copy_all(source: Path, target: Path, paths: set[bytes]) -> Iterator[bytes]:
    """Yields each path that it has made."""
    # Git lists a repository inside as its folder alone, with a slash at the end.
    files = sorted(path.rpartition(b"/")[::2] for path in paths if path and not path.endswith(b"/"))
    for folder, group in groupby(files, key=lambda file: file[0]):
        with ExitStack() as stack:
            try:
                source_folder = stack.enter_context(_descend(source, folder))
                target_folder = stack.enter_context(_descend(target, folder, modes_from=source))
            except OSError as error:
                if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.ENOENT):
                    continue
                raise
            for _, name in group:
                with suppress(FileExistsError, FileNotFoundError):
                    if _copy(name, source_folder, target_folder):
                        yield os.path.join(folder, name)


def _matching(source: Path, patterns: Sequence[str]) -> list[bytes]:
    if not patterns:
        return []
    pathspecs = [f":(glob){pattern}{below}" for pattern in patterns for below in ("", "/**")]
    return git(source, *_LIST_IGNORED, "--exclude-standard", "--", *pathspecs, lane=Lane.SLOW).stdout.split(b"\0")


def _included(source: Path, target: Path) -> list[bytes]:
    include_file = next((root / INCLUDE_FILE for root in (target, source) if (root / INCLUDE_FILE).is_file()), None)
    if include_file is None:
        return []
    named = git(source, *_LIST_IGNORED, f"--exclude-from={include_file}", lane=Lane.SLOW).stdout.split(b"\0")[:-1]
    return _ignored_among(source, named)


def _ignored_among(root: Path, named: Sequence[bytes]) -> list[bytes]:
    if not named:
        return []
    paths = b"".join(b"./%b\0" % path for path in named)  # a leading colon would be read as pathspec magic
    ignored = git(root, "check-ignore", "-z", "--stdin", "--no-index", stdin=paths, ok_codes=(0, 1), lane=Lane.SLOW)
    return [path.removeprefix(b"./") for path in ignored.stdout.split(b"\0")]


@contextmanager
def _descend(root: Path, folder: bytes, modes_from: Path | None = None) -> Iterator[int]:
    """Opens the folder one step at a time. With `modes_from` it makes those that are missing, as private as there."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in filter(None, folder.split(b"/")):
            if modes_from:
                modes_from /= os.fsdecode(name)
                with suppress(FileExistsError):
                    os.mkdir(name, masked(modes_from.stat().st_mode) | stat.S_IRWXU, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def _copy(name: bytes, source_folder: int, target_folder: int) -> bool:
    """Whether it made the file."""
    status = os.stat(name, dir_fd=source_folder, follow_symlinks=False)
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(name, dir_fd=source_folder), name, dir_fd=target_folder)
        return True
    if stat.S_ISREG(status.st_mode) and not _exists(name, target_folder):
        # Under another name until it is whole: a part would never be replaced.
        draft = b".stead-copy-" + os.urandom(6).hex().encode()
        source = os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=source_folder)
        try:
            _clone(source, status, draft, target_folder)
            return _give_name(draft, name, target_folder)
        finally:
            os.close(source)
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=target_folder)
    return False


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
        if _exists(name, folder):
            return False
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    return True


def _exists(name: bytes, folder: int) -> bool:
    try:
        os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return False
    return True
