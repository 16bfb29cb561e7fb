"""The one interface that carries frames: request and subscribe for a desktop, serve and publish for a host.

A link promises little. A frame may be lost, but is never kept to be sent after a reconnect. No method blocks on the
network, any thread may call them, and callbacks arrive on the link's own thread, which they must not hold up.
"""

from collections.abc import Callable
from typing import Protocol

Respond = Callable[[bytes], None]  # may be called any number of times


class LinkListener(Protocol):
    def on_connected(self) -> None:
        """Requests can be sent, and events will arrive from here on."""

    def on_disconnected(self, reason: str) -> None:
        """The connection ended, or an attempt to make one failed. The link keeps trying."""

    def on_event(self, frame: bytes) -> None: ...

    def on_reply(self, frame: bytes) -> None: ...

    def on_undelivered(self, token: str) -> None:
        """That request certainly reached no host."""


class ClientLink(Protocol):
    """A desktop's way to one host."""

    @property
    def max_payload(self) -> int: ...

    def subscribe(self, listener: LinkListener) -> None:
        """Starts connecting. Called once."""

    def request(self, token: str, frame: bytes) -> bool:
        """False if it was certainly not sent. The token is letters, digits and hyphens, for `on_undelivered`."""

    def close(self) -> None: ...


class ServerLink(Protocol):
    """A host's way to any number of desktops."""

    @property
    def max_payload(self) -> int: ...

    def serve(self, handle: Callable[[bytes, Respond], None], on_connected: Callable[[], None]) -> None:
        """Called once. `on_connected` runs whenever there may be desktops that have not heard from this host."""

    def publish(self, frame: bytes) -> None: ...

    def close(self) -> None:
        """Sends what was already published or answered, waiting for that only briefly."""
