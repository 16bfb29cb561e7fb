"""Gives a program its caller's priority and limits, as far as this host's own reach."""

import os
import resource
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from stead.actors.state.inheritance import io_priority_call, share_of, system_call
from stead.messages.caller import UNLIMITED, Share

# Python cannot safely run code between fork and exec in a process with threads. So a shell waits there.
_WAIT_THEN_RUN = 'read _ && exec "$@" </dev/fd/{input}'


def as_rlimit(limit: int) -> int:
    return resource.RLIM_INFINITY if limit == UNLIMITED else limit


def reachable_limits(share: Share) -> list[tuple[int, tuple[int, int]]]:
    """As `setrlimit` takes them."""
    limits = []
    for name, (_, highest) in share_of(0).limits.items():
        if name in share.limits:
            soft, hard = (as_rlimit(min(limit, highest)) for limit in share.limits[name])
            limits.append((getattr(resource, name), (soft, hard)))
    return limits


def start_with(
    share: Share | None, command: Sequence[str | Path], stdin: IO[bytes], pass_fds: Sequence[int], **options: Any
) -> subprocess.Popen[bytes]:
    if share is None or share == share_of(0):
        return subprocess.Popen(command, stdin=stdin, pass_fds=pass_fds, **options)
    waiting = ["/bin/sh", "-c", _WAIT_THEN_RUN.format(input=stdin.fileno()), "sh", *command]
    process = subprocess.Popen(
        waiting, stdin=subprocess.PIPE, bufsize=0, pass_fds=(*pass_fds, stdin.fileno()), **options
    )
    assert process.stdin
    with process.stdin, suppress(BrokenPipeError):
        _give(process.pid, share)
        process.stdin.write(b"\n")
    return process


def _give(pid: int, share: Share) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, share.niceness)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(pid, share.cpus)
        if call := io_priority_call(pid, share.io_priority):
            system_call(*call)
        for number, limits in reachable_limits(share):
            with suppress(OSError, ValueError):
                resource.prlimit(pid, number, limits)
