"""Git outlives a host that is killed, and the next host must not work in a folder that it is still writing."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.messages.errors import Busy
from stead.messages.hints import pasteable

_LONGEST_WAIT_S = 60.0
_POLL_S = 0.02


@contextmanager
def guarded(home: Path, workspace_id: str) -> Iterator[tuple[int]]:
    """Waits for whatever holds this workspace's lock, then yields it for `pass_fds`. Git's children inherit it too."""
    path = _lock_file(home, workspace_id)
    path.parent.mkdir(exist_ok=True)
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while (descriptor := _try_lock(path)) is None:
        if time.monotonic() > deadline:
            raise Busy(
                "Git, or something that it started, is still at work in this worktree.",
                hint=pasteable("fuser -v", path),
            )
        raise_if_cancelled()
        time.sleep(_POLL_S)
    try:
        yield (descriptor,)
    finally:
        # Once git has returned, a daemon that it left behind holds a lock on nothing.
        path.unlink()
        os.close(descriptor)


def was_cut_off(home: Path, workspace_id: str) -> bool:
    """Whether a guarded step began and has not ended."""
    return _lock_file(home, workspace_id).exists()


def _lock_file(home: Path, workspace_id: str) -> Path:
    return home / "host" / "creating" / workspace_id


def _try_lock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)  # NFS locks only what is open for writing
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    os.close(descriptor)
    return None
