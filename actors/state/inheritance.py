"""Reads what a program would inherit from this process. Not for Windows, which has no local host."""

import os
import resource
import sys
import threading
from contextlib import suppress
from functools import cache

from stead.messages.caller import UNLIMITED, Caller, Ceiling, Limits, Share

# RLIMIT_OFILE is another name for RLIMIT_NOFILE. RLIMIT_LOCKS is the mark of a command's descendants.
_LIMITS = sorted({name for name in dir(resource) if name.startswith("RLIMIT_")} - {"RLIMIT_OFILE", "RLIMIT_LOCKS"})
_IOPRIO_SET = {"x86_64": 251, "aarch64": 30, "riscv64": 30}  # ioprio_get is the next; libc wraps neither
_IOPRIO_WHO_PROCESS = 1
_BELOW_EVERY_NICENESS = 20
_umask_lock = threading.Lock()


def own_caller(*, with_share: bool) -> Caller:
    """The share takes a few milliseconds the first time."""
    environment = {name: value for name, value in os.environ.items() if name and name.isprintable()}
    return Caller(environment, _own_umask(), share_of(0) if with_share else None)


def own_ceiling() -> Ceiling:
    is_idle = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_IDLE
    return Ceiling(
        _BELOW_EVERY_NICENESS if is_idle else os.getpriority(os.PRIO_PROCESS, 0),
        {name: hard for name, (_, hard) in _limits_of(0).items()},
        frozenset((os.getegid(), *os.getgroups())),
        _status(b"NoNewPrivs") != b"1",
    )


def share_of(pid: int) -> Share:
    """0 is this process. Only Linux tells another's limits."""
    niceness, limits = os.getpriority(os.PRIO_PROCESS, pid), _limits_of(pid)
    if sys.platform != "linux":
        return Share(niceness, limits)
    io_priority = system_call(number + 1, _IOPRIO_WHO_PROCESS, pid) if (number := _ioprio_set()) else -1
    return Share(niceness, limits, sorted(os.sched_getaffinity(pid)), None if io_priority < 0 else io_priority)


def io_priority_call(pid: int, io_priority: int | None) -> tuple[int, ...]:
    """The system call that sets it, with its arguments. Empty if there is none."""
    number = _ioprio_set()
    return (number, _IOPRIO_WHO_PROCESS, pid, io_priority) if number and io_priority is not None else ()


def system_call(*arguments: int) -> int:
    import ctypes

    return int(ctypes.CDLL(None).syscall(*map(ctypes.c_long, arguments)))


@cache
def _ioprio_set() -> int | None:
    return _IOPRIO_SET.get(os.uname().machine) if sys.platform == "linux" and sys.maxsize > 2**32 else None


def _limits_of(pid: int) -> Limits:
    limits = {}
    for name in _LIMITS:
        number = getattr(resource, name)
        pair = resource.prlimit(pid, number) if pid and sys.platform == "linux" else resource.getrlimit(number)
        soft, hard = (UNLIMITED if limit < 0 else limit for limit in pair)
        limits[name] = (soft, hard)
    return limits


def _own_umask() -> int:
    if told := _status(b"Umask"):
        return int(told, 8)
    # Elsewhere it is read by changing it. A file that another thread makes in that instant is private.
    with _umask_lock:
        os.umask(umask := os.umask(0o077))
    return umask


def _status(field: bytes) -> bytes:
    with suppress(OSError), open("/proc/self/status", "rb") as status:
        return status.read().partition(b"\n%b:" % field)[2].partition(b"\n")[0].strip()
    return b""
