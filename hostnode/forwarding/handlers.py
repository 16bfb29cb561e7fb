"""The verbs for ports."""

import resource
import socket
import threading
from contextlib import ExitStack

from stead.actors.keys import KeyType
from stead.actors.links.streams.splicing import reset_on_close, splice
from stead.actors.links.streams.stream import Stream
from stead.hostnode.forwarding.watching import PortWatcher
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.runtime.definition import Call, HostContext, handles
from stead.messages.errors import NotListening
from stead.messages.forwarding import ConnectToPort, FindListeningPorts
from stead.messages.stream import limit_reached

_PORTS_KEY = KeyType("ports")()
_CONNECT_LIMIT_S = 10.0
#: Limit: Forwarded connections on one host, or half as many as it may open files if that is fewer.
_MAX_CONNECTIONS = 512


class PortVerbs:
    def __init__(self, host: HostContext, table: ProcessTable) -> None:
        self._streams = host.streams
        # Half of its descriptors stay for the host's own work.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(_MAX_CONNECTIONS, descriptors // 2) if descriptors > 0 else _MAX_CONNECTIONS
        self._room = threading.Semaphore(self._limit)
        self._watcher = watcher = PortWatcher(table)
        self.watching = host.periodic(_PORTS_KEY, watcher.look, lambda: watcher.rest_s)

    @handles(FindListeningPorts, keys=lambda verb: [_PORTS_KEY])
    def _find(self, verb: FindListeningPorts, call: Call) -> None:
        self._watcher.look()

    @handles(ConnectToPort, keys=lambda verb: ())
    def _connect(self, verb: ConnectToPort, call: Call) -> None:
        self._streams.serve(verb, call, lambda stream: self._carry(verb.port, stream))

    def _carry(self, port: int, stream: Stream) -> None:
        if not self._room.acquire(blocking=False):
            raise limit_reached(self._limit, "forwarded connections on the host")
        try:
            splice(_dial(port), stream)
        finally:
            self._room.release()


def _dial(port: int) -> socket.socket:
    """By number, since `localhost` may be set to mean another machine."""
    errors = []
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            connection = _connect_to(family, address, port)
        except OSError as error:
            errors.append(error)
        else:
            if connection.getsockname()[1] != port:  # else TCP has joined the socket to itself
                return connection
            connection.close()
    if errors and not isinstance(errors[0], ConnectionRefusedError):
        raise NotListening(f"The host cannot connect to its port {port}: {errors[0].strerror or errors[0]}.")
    raise NotListening(f"Nothing listens on port {port} of the host's loopback.")


def _connect_to(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    with ExitStack() as undo:
        connection = undo.enter_context(socket.socket(family))
        reset_on_close(connection)
        connection.settimeout(_CONNECT_LIMIT_S)
        connection.connect((address, port))
        undo.pop_all()
        return connection
