"""The host that a desktop starts by itself, as a long-lived process that is nobody's child."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from logging.handlers import RotatingFileHandler
from typing import TYPE_CHECKING, NoReturn

from stead.actors.state.home import state_home
from stead.hostnode.daemon.fresh_start import shed_signals_and_scheduling, shed_umask_and_limits
from stead.hostnode.daemon.logs import log_to
from stead.hostnode.daemon.stopping import StopSignal
from stead.hostnode.processes.keeper.wire import set_inherited_mark
from stead.messages import codec
from stead.messages.errors import SteadError

if TYPE_CHECKING:
    from stead.hostnode.runtime.definition import HostHalf

_LOG_BYTES = 4 * 2**20


def serve_on_demand(kinds: Sequence[type[HostHalf]] = ()) -> NoReturn:
    """Serves STEAD_HOME in the background. If that fails, the failure goes to standard output for the desktop."""
    set_inherited_mark(os.urandom(16).hex())  # it serves everyone, so it must outlive a command that started it
    if os.fork():
        os._exit(0)
    shed_umask_and_limits()
    shed_signals_and_scheduling()
    from stead.actors.links.nats.loading import load_access
    from stead.hostnode.daemon.node import HostNode
    from stead.hostnode.git.readers.in_process import limit_library_memory

    limit_library_memory()
    stop = StopSignal()
    try:
        home = state_home()
        log_to(RotatingFileHandler(home / "host.log", maxBytes=_LOG_BYTES, backupCount=1, delay=True))
        # Only a broker that this machine joined as a host: a desktop's STEAD_NATS_URL must not expose it.
        access = load_access(home, "host", use_environment=False)
        node = HostNode.open(home, access=access, kinds=kinds, on_demand=True)
    except Exception as error:
        sys.stdout.buffer.write(codec.encode(SteadError.wrap(error).to_failure()))
        sys.exit(1)
    with node, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        stop.wait()
    sys.exit(0)


if __name__ == "__main__":
    serve_on_demand()
