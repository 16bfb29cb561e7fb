"""Joins a TCP connection to a stream. Each direction ends by itself, and a failure shows as a reset, not as an end."""

import socket
import struct
import sys
import threading
from contextlib import suppress

from stead.actors.links.streams.stream import Stream
from stead.messages.errors import Closed, SteadError

_READ_BYTES = 2**20
_CHECK_S = 5.0
_LAST_WORDS_S = 2.0
_LINGER = struct.Struct("HH" if sys.platform == "win32" else "ii")
_NO_LINGER, _USUAL_LINGER = _LINGER.pack(1, 0), _LINGER.pack(0, 0)


class _Duplex:
    """The kernel tells of a reset once. If a send hears it, the thread that receives would take it for a clean end."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sending = threading.Lock()
        self._was_reset = False

    def send(self, data: memoryview) -> int:
        with self._sending:
            try:
                return self.connection.send(data)
            except ConnectionResetError:
                self._was_reset = True
                raise

    def receive(self) -> bytes:
        if data := self.connection.recv(_READ_BYTES):
            return data
        try:
            self.connection.getpeername()
        except OSError:  # it is over both ways, so no send can block
            with self._sending:
                if self._was_reset:
                    raise ConnectionResetError from None
        return b""


def splice(connection: socket.socket, stream: Stream) -> None:
    """Returns when both directions are over, with the connection and the stream closed.

    The connection must have had `reset_on_close` from its first moment. Otherwise a kill of this process ends it as if
    all had arrived.
    """
    duplex = _Duplex(connection)
    sender = threading.Thread(target=_send, args=(duplex, stream), name="stead-stream", daemon=True)
    with connection, stream:
        stream.on_abort = lambda: _stop_reading(connection)
        with suppress(OSError):  # it may have been reset already
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_CHECK_S)
        sender.start()
        try:
            _deliver(stream, duplex)
        except (OSError, SteadError):
            sender.join(_LAST_WORDS_S)  # a server may refuse a request, and hang up before it has read all of it
            stream.close()
        else:
            _set_linger(connection, _USUAL_LINGER)
        sender.join()


def reset_on_close(connection: socket.socket) -> None:
    """The connections that a listener accepts inherit this."""
    _set_linger(connection, _NO_LINGER)


def _set_linger(connection: socket.socket, linger: bytes) -> None:
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)


def _send(duplex: _Duplex, stream: Stream) -> None:
    with suppress(SteadError):
        try:
            while not stream.failure:
                with suppress(TimeoutError):
                    if not (data := duplex.receive()):
                        break
                    stream.write(data)
        except OSError:
            stream.drain()
            stream.abort(Closed("The connection was reset."))
        else:
            stream.finish()
            stream.drain()


def _deliver(stream: Stream, duplex: _Duplex) -> None:
    while data := stream.read():
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[duplex.send(rest) :]
            except TimeoutError:
                if stream.failure and not stream.has_arrived:
                    raise
    duplex.connection.shutdown(socket.SHUT_WR)


def _stop_reading(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RD)
