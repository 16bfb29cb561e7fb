"""A host as a service: running in the foreground, and having the system do so."""

from __future__ import annotations

import logging
import os
import socket
import time
from pathlib import Path
from typing import TYPE_CHECKING

from stead.actors.links.nats.access import BROKER_VARIABLES, BrokerAccess
from stead.actors.links.nats.loading import load_access
from stead.actors.state.host_lock import running_host, stop_host
from stead.actors.state.units import Service, Unit, unit_for
from stead.hostnode.daemon.fresh_start import shed_umask_and_limits
from stead.hostnode.daemon.stopping import StopSignal
from stead.messages import subjects
from stead.messages.errors import HostRunning, InvalidInput
from stead.messages.version import VERSION

if TYPE_CHECKING:
    from stead.hostnode.daemon.node import HostNode

log = logging.getLogger(__name__)

_FIRST_CONNECTION_S = 10.0


def serve(home: Path, name: str | None) -> None:
    """Until SIGTERM or SIGINT. A refusal by the broker ends it at the start; a later one is logged and waited out."""
    shed_umask_and_limits()
    stop = StopSignal()
    access = load_access(home, "host")
    name = _name_on_broker(access, name)
    for variable in BROKER_VARIABLES:
        os.environ.pop(variable, None)  # hooks and workspace commands must not inherit the login
    with _open_in_place_of_on_demand_host(home, name, access) as node:
        log.info("Serving", extra={"home": home, "host": name, "pid": os.getpid(), "version": VERSION})
        deadline = time.monotonic() + _FIRST_CONNECTION_S
        while node.broker_link and time.monotonic() < deadline and not stop.wait(0):
            if node.broker_link.wait_connected(0.1):
                break
        stop.wait()
        log.info("Stopping")
    log.info("Stopped")


def install_unit(home: Path, name: str | None) -> Unit:
    access = load_access(home, "host")
    name = _name_on_broker(access, name)
    arguments, variables = ["-m", "stead.hostnode.cli", "serve"], {}
    if access and name and not access.name:
        arguments += ["--name", name]
        values = (os.environ["STEAD_NATS_URL"], access.ca_file, access.credentials_file)
        variables = dict(zip(BROKER_VARIABLES, values, strict=True))
    unit = unit_for(Service("stead-host", "Stead host node", "stead-host unit"))
    unit.write(home, arguments, variables)
    return unit


def _name_on_broker(access: BrokerAccess | None, given: str | None) -> str | None:
    if access is None:
        if given not in (None, subjects.LOCAL_HOST):
            log.warning("No broker is set up, so only this machine is served. To join one: stead-host join")
        return None
    access.check_encrypted()
    if access.name and given not in (None, access.name):
        raise InvalidInput(f"This machine joined its broker as {access.name}, not {given!r}.", hint="stead-host serve")
    try:
        return subjects.check_host_name(given or access.name or socket.gethostname().partition(".")[0])
    except InvalidInput as error:
        error.hint = "stead-host serve --name NAME"
        raise


def _open_in_place_of_on_demand_host(home: Path, name: str | None, access: BrokerAccess | None) -> HostNode:
    from stead.hostnode.daemon.node import HostNode
    from stead.hostnode.git.readers.in_process import limit_library_memory

    limit_library_memory()
    while True:
        try:
            return HostNode.open(home, name=name, access=access)
        except HostRunning:
            if holder := running_host(home):
                if not holder.on_demand:
                    raise
                log.info("Taking over from the host that a desktop started", extra={"pid": holder.pid})
                stop_host(home, holder)
