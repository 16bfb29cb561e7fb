"""Takes a port of this machine's loopback, and accepts connections on it."""

import errno
import logging
import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from stead.actors.links.streams.splicing import reset_on_close

log = logging.getLogger(__name__)

_TRIES_FOR_ANY_PORT = 20
_OUT_OF_DESCRIPTORS_S = 0.1


def take_port(port: int) -> list[socket.socket]:
    """On both loopbacks, or `localhost` could lead a browser to another program. Port 0 is any that is free."""
    for _ in range(0 if port else _TRIES_FOR_ANY_PORT):
        try:
            return _take_both(port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    return _take_both(port)


def _take_both(port: int) -> list[socket.socket]:
    with ExitStack() as undo:
        taken = [undo.enter_context(socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN))]
        try:
            address = ("::1", taken[0].getsockname()[1])
            taken.append(socket.create_server(address, family=socket.AF_INET6, backlog=socket.SOMAXCONN))
        except OSError as error:
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # a machine without IPv6
                raise
        for listener in taken:
            reset_on_close(listener)
        undo.pop_all()
        return taken


class Acceptor:
    """Calls `serve` on a thread of its own for each connection, with the number that its listener was given."""

    def __init__(self, listeners: Mapping[socket.socket, int], serve: Callable[[socket.socket, int], None]) -> None:
        self._listeners = listeners
        self._serve = serve
        self._stop_receiver, self._stop_sender = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="stead-forward", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """The ports are free when this returns."""
        self._stop_sender.close()
        self._thread.join()
        for each in (*self._listeners, self._stop_receiver):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # a child that is just being started may hold a copy

    def _run(self) -> None:
        with selectors.DefaultSelector() as selector:
            for each in (*self._listeners, self._stop_receiver):
                each.setblocking(False)
                selector.register(each, selectors.EVENT_READ, each)
            while True:
                for key, _ in selector.select():
                    if key.data is self._stop_receiver:
                        return
                    self._accept(key.data)

    def _accept(self, listener: socket.socket) -> None:
        try:
            arguments = (listener.accept()[0], self._listeners[listener])
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            log.warning("Cannot accept a connection: %s", error)
            time.sleep(_OUT_OF_DESCRIPTORS_S)  # the listener stays readable and would spin
            return
        threading.Thread(target=self._serve, args=arguments, name="stead-forward", daemon=True).start()
