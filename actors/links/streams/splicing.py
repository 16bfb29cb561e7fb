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
_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


def splice(connection: socket.socket, stream: Stream) -> None:
    """Returns when both directions are over, with the connection and the stream closed."""
    sender = threading.Thread(target=_send, args=(connection, stream), name="stead-stream", daemon=True)
    with connection, stream:
        stream.on_abort = lambda: _stop_reading(connection)
        with suppress(OSError):  # it may have been reset already
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_CHECK_S)
        sender.start()
        try:
            _deliver(stream, connection)
        except (OSError, SteadError):
            sender.join(_LAST_WORDS_S)  # a server may refuse a request, and hang up before it has read all of it
            stream.close()
            reset_on_close(connection)
        sender.join()


def reset_on_close(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)


def _send(connection: socket.socket, stream: Stream) -> None:
    with suppress(SteadError):
        try:
            while not stream.failure:
                with suppress(TimeoutError):
                    if not (data := connection.recv(_READ_BYTES)):
                        break
                    stream.write(data)
        except OSError:
            stream.drain()
            stream.abort(Closed("The connection was reset."))
        else:
            stream.finish()
            stream.drain()


def _deliver(stream: Stream, connection: socket.socket) -> None:
    while data := stream.read():
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[connection.send(rest) :]
            except TimeoutError:
                if stream.failure and not stream.has_arrived:
                    raise
    connection.shutdown(socket.SHUT_WR)


def _stop_reading(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RD)
