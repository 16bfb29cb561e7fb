"""Chooses the link to a host: the socket for this machine's own, and one shared broker connection for the rest."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stead.actors.links.interface import ClientLink
from stead.actors.links.local import LocalClientLink, socket_path
from stead.actors.links.nats.access import BrokerAccess, token_path
from stead.actors.links.nats.loading import load_access
from stead.messages.errors import HostUnreachable, SteadError, Unsupported
from stead.messages.subjects import LOCAL_HOST

if TYPE_CHECKING:
    from stead.actors.links.nats.client import NatsClient

HAS_LOCAL_HOST = sys.platform != "win32"


class Links:
    def __init__(self, home: Path, nats_url: str | None) -> None:
        self._home = home
        self._nats_url = nats_url
        self._client: NatsClient | None = None
        self._login: BrokerAccess | None = None  # the client's
        self._loaded: tuple[object, BrokerAccess | None] | None = None

    @property
    def access(self) -> BrokerAccess | None:
        """As of now, since `stead join` may run while this desktop is open."""
        version, loaded = _version_of(token_path(self._home, "desktop")), self._loaded
        if loaded is None or loaded[0] != version:
            loaded = self._loaded = version, load_access(self._home, "desktop", url=self._nats_url)
        return loaded[1]

    @property
    def is_outdated(self) -> bool:
        """Whether the broker connection must be closed, so that the next is made with another login."""
        try:
            return self._client is not None and _login_in(self.access) != self._login
        except SteadError:  # a token that cannot be read is no reason to give up a connection that works
            return False

    def open(self, host: str) -> ClientLink:
        if host == LOCAL_HOST:
            if not HAS_LOCAL_HOST:
                raise Unsupported("A host node does not run on Windows. Use a host on another machine, with --host.")
            return LocalClientLink(socket_path(self._home))
        if self._client is None:
            from stead.actors.links.nats.client import NatsClient

            if (access := self.access) is None:
                raise HostUnreachable(
                    f"Host {host} is unreachable: this machine has joined no broker, and STEAD_NATS_URL is not set.",
                    hint="stead join TOKEN",
                )
            self._client, self._login = NatsClient(access), _login_in(access)
        return self._client.link(host)

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()


def _login_in(access: BrokerAccess | None) -> BrokerAccess | None:
    return access and replace(access, hosts=[])


def _version_of(file: Path) -> tuple[int, int, int] | None:
    try:
        stat = file.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
