"""A forwarded connection carries its bytes in order, and then ends cleanly if it carried all, and else with a reset."""

import random
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import ClassVar

from stead import HostUnreachable
from stead.desktopnode.forwarding import forward
from stead.hostnode.forwarding import handlers
from tests.faults import user
from tests.faults.audit import Violation
from tests.faults.nodes import PATIENCE_S
from tests.faults.operations.operation import Operation
from tests.support.waiting import until

_HALF_BYTES = 600_000
_SETTLING_S = 5.0  # for the first half to arrive, so that a kill at the gate finds nothing under way


class Forward(Operation):
    """A client uploads to a server and then downloads from it. Neither knows a length, so each must trust the end."""

    name = "forward"
    steps: ClassVar = {"opening the stream": forward.Forward._open, "dialling": handlers._dial}

    def arrange(self):
        self._bytes = random.Random(self.task).randbytes(2 * _HALF_BYTES)
        self._is_abandoned = False
        self._pool = ThreadPoolExecutor()
        self._forwarder, self._served, self._half_arrived = None, [], threading.Event()
        self._listener = self.world.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=self._accept, daemon=True).start()

    def begin(self):
        if self._forwarder is not self.world.desktop:  # one forward outlasts the restarts of all others
            self._forwarder = self.world.desktop
            self._port = self.ask(_open, self.task, self._listener.getsockname()[1])
        self._client = self._pool.submit(self._visit)

    def has_ended(self, within_s=0):
        return bool(wait([self._client], within_s).done)

    def run(self):
        """Whether all arrived. A connection that met a host who seemed away is made again, as any call is."""
        for _ in range(3):
            self.begin()
            if self._client.result() or not self.ask(_take_unreachable):
                break
            self.world.reconnect()
        return self._client.result()

    def hear_of(self, kill):
        self._is_abandoned = kill.victim == "desktop"
        if not self._client.result() and kill.victim == "broker" and kill.stage == "downloading":
            raise Violation("an open connection did not outlast the broker's restart")

    def check_interrupted(self, kill):
        if self._forwarder is self.world.desktop:
            self.ask(_take_unreachable)

    def check(self, result):
        if not result:
            raise Violation("the forward does not work again")
        self.ask(_close)
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._pool.shutdown(wait=False)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                raise Violation("the closed forward still holds its port")
        self.world.loose_ends += self._served
        if not self._is_abandoned:
            wait(self._served)
        _require_no_leak(self.world)

    @staticmethod
    def wait_for_loose_ends(world):
        """A host gives a silent desktop a minute, in which the campaign has gone on."""
        wait(world.loose_ends)
        _require_no_leak(world)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._served.append(self._pool.submit(self._serve, self._listener.accept()[0]))

    def _serve(self, connection):
        with connection:
            return self._talk(connection, "server", (self._receive, self._send))

    def _visit(self):
        try:
            connection = socket.create_connection(("127.0.0.1", self._port))
        except ConnectionError:
            return False
        with connection:
            return self._talk(connection, "client", (self._send, self._receive))

    def _talk(self, connection, who, turns):
        connection.settimeout(PATIENCE_S)
        try:
            for turn in turns:
                turn(connection, who)
        except TimeoutError:
            raise Violation(f"the {who}'s connection hangs") from None
        except OSError:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # a reset
            return False
        return True

    def _send(self, connection, who):
        self._half_arrived.clear()
        connection.sendall(self._bytes[:_HALF_BYTES])
        self._half_arrived.wait(_SETTLING_S)
        self.world.gate.passing("uploading" if who == "client" else "downloading")
        connection.sendall(self._bytes[_HALF_BYTES:])
        connection.shutdown(socket.SHUT_WR)

    def _receive(self, connection, who):
        count = 0
        while data := connection.recv(2**16):
            if data != self._bytes[count : count + len(data)]:
                raise Violation(f"the {who} got wrong bytes after {count}")
            if (count := count + len(data)) == _HALF_BYTES:
                self._half_arrived.set()
        if count < len(self._bytes):
            raise Violation(f"the {who} saw a clean end after only {count} bytes")


def _require_no_leak(world):
    """Only a connection that is still open may have threads: two, on its host."""

    def is_tidy():
        for ended in [each for each in world.loose_ends if each.done()]:
            world.loose_ends.remove(ended)
            ended.result()
        return sum(len(node.call(_stream_threads)) for node in world.nodes) <= 2 * len(world.loose_ends)

    until(is_tidy, PATIENCE_S)


def _open(desk, name, port):
    desk.refusals = []
    desk.forward = desk.forwarding.open(user.workspace_id(desk, name), [(0, port)], on_refusal=desk.refusals.append)
    return desk.forward.ports()[0].local_port


def _take_unreachable(desk):
    refusals, desk.refusals[:] = [*desk.refusals], []
    return any(isinstance(each, HostUnreachable) for each in refusals)


def _close(desk):
    desk.forward.close()


def _stream_threads(subject):
    return [thread.name for thread in threading.enumerate() if thread.name in ("stead-stream", "stead-forward")]
