"""Chooses the link to a host: the socket for this machine's own, and one shared broker connection for the rest."""

from __future__ import annotations

import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stead.actors.links.interface import ClientLink
from stead.actors.links.local import LocalClientLink, socket_path
from stead.actors.links.nats.access import BrokerAccess
from stead.actors.links.nats.loading import load_access
from stead.messages.errors import HostUnreachable, Unsupported
from stead.messages.subjects import LOCAL_HOST

if TYPE_CHECKING:
    from stead.actors.links.nats.client import NatsClient

HAS_LOCAL_HOST = sys.platform != "win32"


class Links:
    def __init__(self, home: Path, nats_url: str | None) -> None:
        self._home = home
        self._nats_url = nats_url
        self._client: NatsClient | None = None

    @cached_property
    def access(self) -> BrokerAccess | None:
        return load_access(self._home, "desktop", url=self._nats_url)

    def open(self, host: str) -> ClientLink:
        if host == LOCAL_HOST:
            if not HAS_LOCAL_HOST:
                raise Unsupported("A host node does not run on Windows. Use a host on another machine, with --host.")
            return LocalClientLink(socket_path(self._home))
        if self._client is None:
            from stead.actors.links.nats.client import NatsClient

            if self.access is None:
                raise HostUnreachable(
                    f"Host {host} is unreachable: this machine has joined no broker, and STEAD_NATS_URL is not set.",
                    hint="stead join TOKEN",
                )
            self._client = NatsClient(self.access)
        return self._client.link(host)

    def close(self) -> None:
        if self._client:
            self._client.close()
