"""One host node for each state folder. The kernel holds the lock, so a crash cannot leave it behind."""

import errno
import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from stead.actors.state.network import unfit_home
from stead.messages.errors import HostRunning, TimedOut
from stead.messages.version import VERSION

_STOP_TIMEOUT_S = 60.0
_ORPHAN_WAIT_S = 5.0
_LOCK_FILE_BYTES = 512
_NO_LOCKS = (errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


class Holder(msgspec.Struct, frozen=True):
    """Every version reads every other's, so fields may only be added."""

    pid: int
    version: str
    on_demand: bool  # started by a desktop, so a desktop or `stead-host serve` may replace it


class HostLock:
    def __init__(self, home: Path, *, on_demand: bool) -> None:
        with _guarded(home) as path:
            # A child that a killed host was just starting shares the lock until it runs its own program.
            deadline = time.monotonic() + _ORPHAN_WAIT_S
            while holder := _holder(path):
                if _exists(holder.pid) or time.monotonic() > deadline:
                    raise HostRunning(f"A host node (process {holder.pid}) already serves {home}.")
                time.sleep(0.01)
            self._file = path.open("r+b", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            # Overwritten and not truncated, so that a host can start on a full disk.
            self._file.write(msgspec.json.encode(Holder(os.getpid(), VERSION, on_demand)).ljust(_LOCK_FILE_BYTES))

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._file.close()


def running_host(home: Path) -> Holder | None:
    with _guarded(home) as path:
        return _holder(path)


def stop_host(home: Path, holder: Holder) -> None:
    """Returns once that host has let go. It first finishes the verbs that it is running."""
    with _guarded(home) as path, suppress(ProcessLookupError):
        if _holder(path) == holder:
            os.kill(holder.pid, signal.SIGTERM)
            os.kill(holder.pid, signal.SIGCONT)
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    while running_host(home) == holder:
        if time.monotonic() > deadline:
            raise TimedOut(f"The host node has not stopped in {_STOP_TIMEOUT_S:g} s.", hint=f"kill -9 {holder.pid}")
        time.sleep(0.01)


@contextmanager
def _guarded(home: Path) -> Iterator[Path]:
    """A brief lock on the folder, so that nobody reads the process id of a holder's dead predecessor."""
    folder = home / "host"
    folder.mkdir(mode=0o700, exist_ok=True)
    guard = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield folder / "lock"
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise unfit_home(home, "locks", error) from error
        raise
    finally:
        # Closing alone would leave it locked while another thread's fork holds a copy of the descriptor.
        with suppress(OSError):
            fcntl.flock(guard, fcntl.LOCK_UN)
        os.close(guard)


def _exists(pid: int) -> bool:
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _holder(path: Path) -> Holder | None:
    # NFS gives an exclusive lock only on a file that is open for writing.
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return msgspec.json.decode(file.read(), type=Holder)
        fcntl.flock(file, fcntl.LOCK_UN)
        return None
