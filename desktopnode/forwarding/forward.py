"""Ports of a host that are being served on this machine."""

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import msgspec

from stead.actors.links.streams.splicing import splice
from stead.actors.links.streams.stream import Stream
from stead.desktopnode.catalog.feature import Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.forwarding.listening import Acceptor
from stead.messages.errors import Closed, Deleted, SteadError
from stead.messages.forwarding import ConnectToPort

OnRefusal = Callable[[SteadError], object]


class ForwardedPort(msgspec.Struct, frozen=True):
    port: int  # on the host
    local_port: int
    url: str


class Forward:
    """Serves until it or the desktop is closed. It is a context manager."""

    def __init__(
        self,
        foundation: Foundation,
        workspace: Workspace,
        ports: Sequence[ForwardedPort],
        listeners: Mapping[socket.socket, int],
        on_refusal: OnRefusal | None,
    ) -> None:
        self._foundation = foundation
        self._workspace = workspace
        self._ports = ports
        self._on_refusal = on_refusal
        self._lock = threading.Lock()
        self._streams: set[Stream] = set()
        self._is_closed = False
        self._acceptor = Acceptor(listeners, self._serve)

    def ports(self) -> list[ForwardedPort]:
        """Lists each port with its URL on this machine."""
        return list(self._ports)

    def wait(self, timeout_s: float | None = None) -> None:
        """Returns once this is closed. Raises `Deleted` if the workspace is deleted first."""
        self._foundation.core.journal.wait_until(lambda: self._is_closed or self._is_deleted(), timeout_s)
        if not self._is_closed:
            self._require_workspace()

    def close(self) -> None:
        """Frees the ports, and resets the connections that are open."""
        with self._lock:
            self._is_closed = True
            streams = [*self._streams]
        self._acceptor.close()
        for stream in streams:
            stream.close()
        self._foundation.core.journal.announce([])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_deleted(self) -> bool:
        row = self._foundation.core.rows.find(self._workspace.id, self._workspace.host)
        return row is None or row.is_tombstone

    def _require_workspace(self) -> None:
        if self._is_deleted():
            raise Deleted(f"{self._workspace.name} was deleted.")

    def _serve(self, connection: socket.socket, port: int) -> None:
        try:
            stream = self._open(port)
        except SteadError as error:
            connection.close()
            self._report(error)
            return
        splice(connection, stream)
        with self._lock:
            self._streams.discard(stream)
        if stream.failure:
            self._report(stream.failure)

    def _open(self, port: int) -> Stream:
        self._require_workspace()  # its ports may be another task's by now
        host = self._foundation.hosts.reach(self._workspace.host)
        with self._lock:
            if self._is_closed:
                raise Closed("The forward was closed.")
            self._streams.add(stream := host.open_stream(lambda new: ConnectToPort(new, port), outlasts_cuts=True))
            return stream

    def _report(self, error: SteadError) -> None:
        if self._on_refusal and not isinstance(error, Closed):
            self._on_refusal(error)
