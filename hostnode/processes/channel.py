"""The host's connection to one keeper, and the start of that keeper."""

import logging
import os
import selectors
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stead.actors.state.inheritance import io_priority_call
from stead.hostnode.callers.acting import current_caller
from stead.hostnode.callers.shares import reachable_limits
from stead.hostnode.processes.folder import ProcessFolder
from stead.hostnode.processes.keeper import wire

log = logging.getLogger(__name__)

KEEPER_TITLE = "stead-keeper"
#: Sets STEAD_PROCESS_ID: The id of the process itself.
ID_VARIABLE = "STEAD_PROCESS_ID"
TICK_S = 1.0

_BOOT = "import sys; sys.path.append(sys.argv[1]); from keeper.main import main; main(sys.argv[3])"
_SEND_LIMIT_S = 10.0


class Listener(NamedTuple):
    """All are called on the channel's thread."""

    on_message: Callable[[wire.Message], None]
    on_quiet: Callable[[], float]  # after each batch of messages; returns by when to call it again, in seconds
    on_interrupted: Callable[[], None]  # what was sent may not have arrived
    on_gone: Callable[[], None]


class Channel:
    def __init__(self, folder: ProcessFolder, listener: Listener) -> None:
        self._folder = folder
        self._listener = listener
        self._socket: socket.socket | None = None
        self._send_lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="stead-process", daemon=True)
        self._launcher: subprocess.Popen[bytes] | None = None

    def spawn(self, *launch: object) -> None:
        """The launch goes over the socket, because its environment holds secrets."""
        inheritance = _inheritance()
        with self._folder.listen() as listener:
            self._socket = self._folder.connect(_SEND_LIMIT_S)
            self._launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOT, Path(__file__).parent, KEEPER_TITLE, self._folder.path.name],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=self._folder.path,
                env=_keeper_environment(self._folder.path.name),
                start_new_session=True,
            )
        self.send(wire.LAUNCH, *launch, inheritance)

    def connect(self) -> bool:
        """False if the keeper is gone."""
        connection = self._folder.connect(_SEND_LIMIT_S)
        with self._send_lock:
            self._socket = connection
        return connection is not None

    def listen(self) -> None:
        self._thread.start()

    def send(self, *message: object) -> bool:
        with self._send_lock:
            if self._socket is None:
                return False
            try:
                self._socket.sendall(wire.frame(*message))
            except OSError:
                self._hang_up()
                return False
        return True

    def close(self) -> None:
        """Leaves the keeper running."""
        self._closed.set()
        self._hang_up()
        if self._thread.is_alive():
            self._thread.join()
        self._drop_socket()

    def _run(self) -> None:
        if self._launcher:
            self._launcher.wait()
        while not self._closed.is_set():
            try:
                if self._socket is None and not self.connect():
                    self._listener.on_gone()
                    return
                self._receive()
            except Exception:
                log.exception("Following the process %s failed", self._folder.path.name)
                self._closed.wait(TICK_S)
            self._drop_socket()
            self._listener.on_interrupted()

    def _receive(self) -> None:
        assert self._socket
        received = bytearray()
        with selectors.PollSelector() as selector, suppress(ConnectionError):
            selector.register(self._socket, selectors.EVENT_READ)
            wait_s = TICK_S
            while not self._closed.is_set():
                if selector.select(wait_s):
                    if not (data := self._socket.recv(2**16)):
                        return
                    received += data
                    for message in wire.take_messages(received):
                        self._listener.on_message(message)
                wait_s = self._listener.on_quiet()

    def _hang_up(self) -> None:
        if connection := self._socket:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _drop_socket(self) -> None:
        self._hang_up()
        with self._send_lock:
            if self._socket:
                self._socket.close()
            self._socket = None


def _inheritance() -> tuple[object, ...]:
    """What the command takes from its caller. The keeper does not, since a low limit would cut its log short."""
    caller = current_caller()
    if (share := caller.share) is None:
        return caller.umask, None, [], (), []
    return caller.umask, share.niceness, share.cpus, io_priority_call(0, share.io_priority), reachable_limits(share)


def _keeper_environment(process_id: str) -> dict[str, str]:
    for_loader = {name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")}
    return {**for_loader, ID_VARIABLE: process_id}
