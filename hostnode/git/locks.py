"""A git that is killed leaves its lock files, which then stop every later git, the user's too.

Lock files name no owner. So a command that takes shared ones first leaves a note of which, and git holds the note's
kernel lock while it lives. A note that nobody holds is a dead git's.
"""

from __future__ import annotations

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout, has_reftable

_PREFIX = "stead-locks."
_RUN = os.urandom(4).hex()
_TAKEN_WITHIN_S = 60.0
# Git holds these locks for moments, and itself gives up waiting for one after a second.
_ABANDONED_AFTER_S = 2.0
_POLL_S = 0.01
_TABLE_LIST_LOCK = "reftable/tables.list.lock"
_LOCK_NAME = re.compile(
    r"(refs/.+|config|packed-refs)\.lock|packed-refs\.new"
    r"|(worktrees/[^/]+/)?(HEAD|ORIG_HEAD|reftable/tables\.list)\.lock"
)


class Locks(NamedTuple):
    common_dir: Path
    files: tuple[str, ...]

    @classmethod
    def on(cls, common_dir: Path, *names: str) -> Locks:
        """The names are refs, `config` and `packed-refs`, which deleting any ref locks."""
        if has_reftable(common_dir):  # it has one lock for all refs
            files = (f"{name}.lock" if name == "config" else _TABLE_LIST_LOCK for name in names)
            return cls(common_dir, tuple(dict.fromkeys(files)))
        drafts = ("packed-refs.new",) if "packed-refs" in names else ()
        return cls(common_dir, (*drafts, *(f"{name}.lock" for name in names)))

    @classmethod
    def on_head(cls, checkout: Checkout, *names: str) -> Locks:
        """Those of a command that moves the checkout's HEAD, with the named ones. Its branch belongs among them."""
        own = (_TABLE_LIST_LOCK,) if has_reftable(checkout.common_dir) else ("HEAD.lock", "ORIG_HEAD.lock")
        folder = f"worktrees/{checkout.admin_dir.name}/" if checkout.is_linked else ""
        return cls(checkout.common_dir, (*cls.on(checkout.common_dir, *names).files, *(folder + file for file in own)))


@contextmanager
def noted(locks: Locks | None) -> Iterator[tuple[int, ...]]:
    """Yields what git must inherit."""
    if locks is None:
        yield ()
        return
    clear_abandoned(locks.common_dir)
    path = locks.common_dir / f"{_own_prefix()}{os.urandom(4).hex()}"
    try:
        with open(path, "xb", buffering=0) as note:
            fcntl.flock(note, fcntl.LOCK_EX)
            with suppress(OSError):  # a full disk must not stop the delete that would make room
                note.write(os.fsencode("\0".join(locks.files)))
            yield (note.fileno(),)
    finally:
        path.unlink(missing_ok=True)


def clear_abandoned(common_dir: Path) -> None:
    """Gives a git that outlived its host a moment to finish, and removes what one that died with it left."""
    for name in os.listdir(common_dir):
        if name.startswith(_PREFIX) and not name.startswith(_own_prefix()):
            with suppress(OSError), open(common_dir / name, "r+b") as note:  # NFS locks only what is writable
                began = os.fstat(note.fileno()).st_mtime
                if _is_released(note.fileno(), began) and os.fstat(note.fileno()).st_nlink:
                    _clear(Locks(common_dir, tuple(os.fsdecode(note.read()).split("\0"))), began)
                    (common_dir / name).unlink()


def clear_after_kill(locks: Locks | None, note: tuple[int, ...]) -> None:
    """For a git that was killed while its host lives on. `note` is what `noted` gave."""
    if locks:
        with suppress(OSError):
            _clear(locks, os.fstat(note[0]).st_mtime)


def _clear(locks: Locks, began: float) -> None:
    for file in locks.files:
        if _LOCK_NAME.fullmatch(file) and ".." not in file:
            path = locks.common_dir / file
            # After a write, git may lock single tables to merge them.
            for lock in path.parent.glob("*.lock") if file.endswith(_TABLE_LIST_LOCK) else (path,):
                _remove_if_abandoned(lock, began)


def _own_prefix() -> str:
    """Process ids are used again, and a fork shares the random part."""
    return f"{_PREFIX}{_RUN}-{os.getpid()}."


def _is_released(note: int, began: float) -> bool:
    deadline = time.monotonic() + _patience_s(began)
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_S)


def _remove_if_abandoned(lock: Path, began: float) -> None:
    """One from before or long after the note is someone else's, and so is one that goes or changes."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = lock.lstat()
        if began <= found.st_mtime <= began + _TAKEN_WITHIN_S:
            time.sleep(_patience_s(found.st_mtime))
            if lock.lstat().st_ctime_ns == found.st_ctime_ns:
                lock.unlink()


def _patience_s(since: float) -> float:
    return min(_ABANDONED_AFTER_S, max(0.0, since + _ABANDONED_AFTER_S - time.time()))
