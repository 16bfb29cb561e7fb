"""A process's folder: what it is, how far it has come, its log and its keeper's socket.

These folders are the truth about processes. The registry only publishes them, so losing it loses nothing.
"""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from stead.actors.state.home import flush_to_disk, write_atomically
from stead.hostnode.processes.keeper.wire import STATE_BYTES, STATE_FILE, State
from stead.messages import codec
from stead.messages.errors import BadMessage
from stead.messages.process import ProcessSpec

_SOCKET_FILE = "socket"
_LONGEST_SOCKET_PATH = 100


class Description(msgspec.Struct, frozen=True):
    spec: ProcessSpec
    name: str
    command: list[str]
    started_at: float


class ProcessFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, description: Description) -> None:
        self.path.mkdir(mode=0o700)
        (self.path / STATE_FILE).write_bytes(bytes(STATE_BYTES) + codec.encode(description))

    def describe_anew(self, description: Description) -> None:
        """Only once its keeper is gone, since that writes to the file in place."""
        state = (self.path / STATE_FILE).read_bytes()[:STATE_BYTES]
        write_atomically(self.path / STATE_FILE, state + codec.encode(description))

    def move_into(self, parent: Path) -> Path:
        """Only once its keeper is gone."""
        (self.path / _SOCKET_FILE).unlink(missing_ok=True)  # it could not be copied to another file system
        return Path(shutil.move(self.path, parent / self.path.name))

    def sync(self) -> None:
        with suppress(OSError), open(self.path / STATE_FILE, "rb", buffering=0) as file:
            flush_to_disk(file.fileno())

    def read(self) -> tuple[Description, State] | None:
        """None if it was never written in full, and then no command ran."""
        try:
            content = (self.path / STATE_FILE).read_bytes()
            return codec.decode(content[STATE_BYTES:], Description), State.load(content[:STATE_BYTES])
        except (FileNotFoundError, BadMessage, EOFError, TypeError, ValueError):
            return None

    def listen(self) -> socket.socket:
        """The host binds the socket and hands it over. So from the start, a refusal proves that no keeper lives."""
        listener = socket.socket(socket.AF_UNIX)
        try:
            with self._address() as address:
                listener.bind(address)
            listener.listen()
        except OSError:
            listener.close()
            raise
        return listener

    def connect(self, timeout_s: float) -> socket.socket | None:
        """None if the keeper is gone."""
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout_s)
        try:
            with self._address() as address:
                connection.connect(address)
        except OSError as error:
            connection.close()
            if isinstance(error, ConnectionRefusedError | FileNotFoundError):
                return None
            raise
        return connection

    @contextmanager
    def _address(self) -> Iterator[str]:
        if len(os.fsencode(address := self.path / _SOCKET_FILE)) <= _LONGEST_SOCKET_PATH:
            yield str(address)
            return
        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(self.path, f"{short}/folder")
            yield f"{short}/folder/{_SOCKET_FILE}"
