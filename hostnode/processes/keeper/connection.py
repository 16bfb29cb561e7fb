"""The keeper's end of its socket. One host is connected at a time, and the keeper never waits for it."""

import os

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
else:
    import _socket as socket


class HostSocket:
    def __init__(self, listener: int) -> None:
        self.listener = listener
        self._listener = socket.socket(fileno=listener)
        self.descriptor: int | None = None
        self._received = bytearray()

    def accept(self) -> None:
        self.close()
        self.descriptor = self._listener._accept()[0]  # type: ignore[attr-defined]

    def receive(self) -> list[wire.Message]:
        if self.descriptor is None:
            return []
        try:
            data = os.read(self.descriptor, 2**18)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            self.close()
        self._received += data
        return wire.take_messages(self._received)

    def send(self, *message: object) -> None:
        """A host that does not keep up is cut off. It connects again and is told the state anew."""
        if self.descriptor is not None:
            frame = wire.frame(*message)
            try:
                os.set_blocking(self.descriptor, False)
                sent = os.write(self.descriptor, frame)
            except OSError:
                sent = 0
            if sent < len(frame):
                self.close()

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
        self.descriptor = None
        self._received.clear()
