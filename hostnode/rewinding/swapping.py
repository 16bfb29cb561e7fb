"""Replaces files by renames alone, so that it can be taken back on a full disk and after a kill.

New files are first written into a side folder, and old ones are moved there. No link is ever followed.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from stead.hostnode.callers.acting import callers_umask, masked
from stead.hostnode.checkpoints.trees import LINK, PROGRAM
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.machine.disk import AS_FOLDER, NO_LINKS, stat_if_there, walk
from stead.hostnode.observation.scope import ancestors_of
from stead.messages.naming import numbered

_NOT_A_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class WrittenMeanwhile(Exception):
    """These paths are not as the checkpoint has them."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


class Step(msgspec.Struct, frozen=True, array_like=True):
    path: str
    old: str | None  # the id of the blob that must be there
    new: tuple[int, int, int] | None  # by which the new file is known: inode, size and time


class Swap(msgspec.Struct):
    root: str
    side: str
    standing_in: str = ""
    steps: list[Step] = []
    private: dict[str, int] = {}  # paths that get no more than these permission bits

    def remove(self, path: str, old: str) -> None:
        self.steps.append(Step(path, old, None))

    def write(self, path: str, old: str | None, mode: int, content: bytes) -> None:
        draft = self._aside(len(self.steps), "new")
        if mode == LINK:
            os.symlink(content, draft)
        else:
            replaced = stat_if_there(f"{self.root}/{path}") if old else None
            _write_file(draft, content, mode == PROGRAM, replaced, self.private.get(path, 0o777))
        self.steps.append(Step(path, old, _identity(os.lstat(draft))))

    def adopt(self, path: str, old: str | None, file: Path) -> None:
        """As `write`, for a file or link that is in the side folder already."""
        draft = self._aside(len(self.steps), "new")
        file.rename(draft)
        self.steps.append(Step(path, old, _identity(os.lstat(draft))))

    def carry_out(self) -> None:
        """Removals must have been listed first. After a failure, call `take_back`."""
        late = [step.path for number, step in enumerate(self.steps) if not self._swap(number, step)]
        # Once more at the end, since a writer may have had the file open.
        late += [step.path for number, step in enumerate(self.steps) if self._was_written(number, step)]
        if late:
            raise WrittenMeanwhile(late)
        self._prune([step.path for step in self.steps if step.new is None])

    def take_back(self) -> None:
        """Safe to repeat. A file that someone has written since stays as they left it."""
        for number, step in reversed(list(enumerate(self.steps))):
            name, old = os.path.basename(step.path), self._aside(number, "old")
            with self._folder_of(step.path) as folder:
                if (
                    folder is not None
                    and (found := stat_if_there(name, dir_fd=folder))
                    and _identity(found) == step.new
                ):
                    os.unlink(name, dir_fd=folder)
            if os.path.lexists(old) and not self._put(old, step.path) and self._was_written(number, step):
                beside = numbered(f"{step.path.replace('/', '-')[-100:]}.before-rewind")
                next(path for path in beside if self._put(old, path))
        self._prune([step.path for step in self.steps if step.old is None])

    def make_folder(self, path: str) -> None:
        with self._folder_of(f"{path}/.", make=True):
            pass

    def remove_folder_if_empty(self, path: str) -> None:
        with suppress(OSError), self._folder_of(path) as above:
            if above is not None:
                os.rmdir(os.path.basename(path), dir_fd=above)

    def _prune(self, paths: list[str]) -> None:
        """As git does, which also spares the folder that its user stands in."""
        folders = {folder for path in paths for folder in ancestors_of(path)}
        for folder in sorted(folders - {self.standing_in}, reverse=True):
            self.remove_folder_if_empty(folder)

    def _swap(self, number: int, step: Step) -> bool:
        if step.old:
            with self._folder_of(step.path) as folder:
                found = None if folder is None else stat_if_there(os.path.basename(step.path), dir_fd=folder)
                if found and stat.S_ISDIR(found.st_mode):
                    return False
                if found:
                    os.rename(os.path.basename(step.path), self._aside(number, "old"), src_dir_fd=folder)
        return step.new is None or self._put(self._aside(number, "new"), step.path)

    def _was_written(self, number: int, step: Step) -> bool:
        old = self._aside(number, "old")
        return bool(step.old and os.path.lexists(old) and blob_id(old, like=step.old) != step.old)

    def _put(self, source: str, path: str) -> bool:
        """False if anything but empty folders is in the way."""
        name = os.path.basename(path)
        with self._folder_of(path, make=True) as folder:
            if folder is None:
                return False
            if (found := stat_if_there(name, dir_fd=folder)) and not (
                stat.S_ISDIR(found.st_mode) and self._remove_empty(path)
            ):
                return False
            try:
                os.link(source, name, dst_dir_fd=folder, follow_symlinks=False)  # unlike a rename, replaces nothing
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno not in NO_LINKS:
                    raise
                os.rename(source, name, dst_dir_fd=folder)  # this file system has no hard links
            else:
                os.unlink(source)
        return True

    def _remove_empty(self, path: str) -> bool:
        top = Path(self.root, path)
        with suppress(OSError):
            for folder in (*reversed([found.path for found in walk(top)]), str(top)):
                os.rmdir(folder)
            return True
        return False

    @contextmanager
    def _folder_of(self, path: str, *, make: bool = False) -> Iterator[int | None]:
        """None if a file or a link stands in for a folder on the way there."""
        folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for above in ancestors_of(path):
                if (inner := _enter(folder, os.path.basename(above), make, self.private.get(above, 0o777))) is None:
                    yield None
                    return
                os.close(folder)
                folder = inner
            yield folder
        except OSError as error:
            raise OSError(error.errno, error.strerror, f"{self.root}/{path}") from error
        finally:
            os.close(folder)

    def _aside(self, number: int, which: str) -> str:
        return f"{self.side}/{number}.{which}"


def _write_file(path: str, content: bytes, is_program: bool, replaced: os.stat_result | None, at_most: int) -> None:
    """Git knows only whether a file is a program. Its other rights stay, so that a private one remains private."""
    rights = masked(0o777 if is_program else 0o666)
    is_exact = callers_umask() >= 0
    if replaced and stat.S_ISREG(replaced.st_mode):
        rights, is_exact = replaced.st_mode & 0o777, True
        if is_program != bool(rights & stat.S_IXUSR):
            rights = rights | (rights & 0o444) >> 2 if is_program else rights & 0o666
    rights &= at_most | stat.S_IXUSR
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, rights)) as file:
        file.write(content)
        if is_exact:
            with suppress(PermissionError):  # some file systems keep no modes
                os.fchmod(file.fileno(), rights)


def _enter(folder: int, name: str, make: bool, at_most: int) -> int | None:
    try:
        return os.open(name, AS_FOLDER, dir_fd=folder)
    except OSError as error:
        if error.errno not in _NOT_A_FOLDER:
            raise
        if not (make and error.errno == errno.ENOENT):
            return None
    rights = masked(at_most | stat.S_IRWXU)
    with suppress(FileExistsError):
        os.mkdir(name, rights, dir_fd=folder)
    inner = _enter(folder, name, False, at_most)
    # The host's own umask applied too, and may be narrower than the caller's.
    if inner is not None and callers_umask() >= 0 and rights & ~(mode := stat.S_IMODE(os.fstat(inner).st_mode)):
        with suppress(PermissionError):
            os.fchmod(inner, mode | rights)
    return inner


def _identity(found: os.stat_result) -> tuple[int, int, int]:
    return found.st_ino, found.st_size, found.st_mtime_ns
