"""`desk.hosts`."""

import builtins
from collections.abc import Callable, Iterable
from typing import TypeVar

from stead.desktopnode.hosts.connector import Host, HostConnector
from stead.desktopnode.hosts.links import HAS_LOCAL_HOST
from stead.desktopnode.runtime.core import DesktopCore
from stead.messages.errors import BrokerError, Unsupported
from stead.messages.kinds import Verb
from stead.messages.subjects import LOCAL_HOST, check_host_name

R = TypeVar("R")


class Hosts:
    def __init__(self, core: DesktopCore, connector: HostConnector) -> None:
        self._core = core
        self._connector = connector

    def list(self) -> builtins.list[Host]:
        """Lists the known hosts, the local one first."""
        return self._connector.list()

    def get(self, name: str) -> Host | None:
        """Returns the host with this name, or None."""
        return self._connector.get(name)

    def require(self, name: str) -> Host:
        """Returns the host with this name, or raises `UnknownHost`."""
        return self._connector.require(name)

    def add(self, name: str) -> Host:
        """Names a host on the broker, and waits to learn whether it is there. It need not be yet."""
        if name != LOCAL_HOST:
            check_host_name(name)
            if self._connector.links.access is None:
                raise BrokerError(
                    "There is no broker to find that host on: this machine has joined none, and STEAD_NATS_URL is "
                    "not set.",
                    hint="stead broker init",
                )
            self._connector.links.access.check_encrypted()
        self._core.add_host(name)
        self.refresh([name])
        return self.require(name)

    def forget(self, name: str) -> None:
        """Drops its mirror rows and tombstones. The host is not touched, and tasks stay, without a workspace."""
        self.require(name)
        self._core.disconnect(name)
        self._core.mirror.forget_host(name)

    def stop_local(self) -> bool:
        """Ends this machine's host node, and says whether one was running. Workspace processes live on."""
        if not HAS_LOCAL_HOST:
            raise Unsupported("A host node does not run on Windows.")
        from stead.actors.state.host_lock import running_host, stop_host

        if holder := running_host(self._core.home):
            stop_host(self._core.home, holder)
            if connection := self._core.connections.get(LOCAL_HOST):
                self._core.journal.wait_until(lambda: not connection.is_reachable)
        return holder is not None

    def call(self, host: str, verb: Verb[R], *, on_stage: Callable[[str], None] | None = None) -> R:
        """Runs a verb on a host, and returns its result.

        Unless it is a Query, the mirror shows that result by then. `on_stage` is called on this thread.
        """
        return self._connector.call(host, verb, on_stage=on_stage)

    def catch_up(self, host: str) -> None:
        """Brings all that the host knows into the mirror, without the look at its disks that a refresh costs."""
        self._connector.catch_up(host)

    def refresh(self, hosts: Iterable[str] | None = None) -> None:
        """Brings every earlier change into the mirror, for each host that can be reached."""
        self._connector.refresh(hosts)
