"""Sheds what a host's process inherited from one shell, since it serves every other too."""

import os
import resource
import signal
import sys
from contextlib import suppress

from stead.actors.state.inheritance import io_priority_call, system_call

_USUAL_UMASK = 0o022
_ENOUGH_FILES = 1024
# A low one of these would end a long-lived process, or fail its work.
_RAISED = (resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC)
# Python ignores the first two itself, and restores them for its children.
_LEFT_ALONE = {signal.SIGPIPE, signal.SIGXFSZ, signal.SIGKILL, signal.SIGSTOP}


def shed_inheritance() -> None:
    """Call it before any thread starts. What only privileges could raise stays, and a desktop then replaces it."""
    os.umask(_USUAL_UMASK)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - _LEFT_ALONE:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    for limit in _RAISED:
        with suppress(OSError, ValueError):
            resource.setrlimit(limit, (resource.getrlimit(limit)[1],) * 2)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _ENOUGH_FILES)), hard))
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(0, range(os.sysconf("SC_NPROCESSORS_CONF")))
        if call := io_priority_call(0, 0):
            system_call(*call)
