"""Sheds what a host's process inherited from one shell, since it serves every other too."""

import os
import resource
import signal
import sys
from contextlib import suppress

from stead.actors.state.inheritance import io_priority_call, system_call
from stead.hostnode.callers.shares import as_rlimit
from stead.messages.caller import UNLIMITED

_USUAL_UMASK = 0o022
_AT_LEAST = {resource.RLIMIT_NOFILE: 1024, resource.RLIMIT_STACK: 8 * 2**20}
# A low one of these would end a long-lived process, or fail its work.
_RAISED = (resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC)
# Python ignores the first two itself, and restores them for its children.
_LEFT_ALONE = {signal.SIGPIPE, signal.SIGXFSZ, signal.SIGKILL, signal.SIGSTOP}


def shed_umask_and_limits() -> None:
    """Hard limits stay, as niceness does, since only privileges could raise them."""
    os.umask(_USUAL_UMASK)
    for limit in (*_RAISED, *_AT_LEAST):
        soft, hard = (UNLIMITED if each < 0 else each for each in resource.getrlimit(limit))
        wanted = max(soft, min(hard, _AT_LEAST.get(limit, hard)))
        with suppress(OSError, ValueError):
            resource.setrlimit(limit, (as_rlimit(wanted), as_rlimit(hard)))


def shed_signals_and_scheduling() -> None:
    """Before any thread starts. Not for a service, which is given these on purpose, by nohup or its unit."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - _LEFT_ALONE:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(0, range(os.sysconf("SC_NPROCESSORS_CONF")))
        if call := io_priority_call(0, 0):
            system_call(*call)
