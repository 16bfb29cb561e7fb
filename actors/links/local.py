"""The link to this machine's own host: a Unix socket that only its user can open."""

import errno
import logging
import os
import socket
import stat
import time
from collections.abc import Callable
from pathlib import Path

from stead.actors.links.channel import MAX_FRAME_BYTES, Channel, Pump
from stead.actors.links.interface import LinkListener, Respond
from stead.actors.state.network import unfit_home
from stead.messages.errors import DiskError

log = logging.getLogger(__name__)

_REQUEST, _REPLY, _EVENT = range(3)
_RECONNECT_S = 0.25
_MAX_ADDRESS_BYTES = 100  # macOS allows 104 and Linux 108


def socket_path(home: Path) -> Path:
    path = home / "host" / "socket"
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        return path
    import hashlib

    # Not $TMPDIR: the host and each desktop must arrive at the same place from different environments.
    folder = Path(f"/tmp/stead-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise DiskError(f"{folder} is not a private folder of yours, and {home} is too long a path for a socket.")
    return folder / hashlib.sha256(os.fsencode(home)).hexdigest()[:32]


class LocalServerLink:
    """Whoever makes one must hold the state folder's lock, since it replaces the socket that is there."""

    max_payload = MAX_FRAME_BYTES

    def __init__(self, path: Path) -> None:
        self._path = path
        self._listener = socket.socket(socket.AF_UNIX)
        self._channels: tuple[Channel, ...] = ()
        self._pump = Pump("stead-local-server", self._update_interest)

    def serve(self, handle: Callable[[bytes, Respond], None], on_connected: Callable[[], None]) -> None:
        self._path.unlink(missing_ok=True)
        try:
            self._listener.bind(str(self._path))
        except OSError as error:
            if error.errno in (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP):
                raise unfit_home(self._path.parent, "sockets", error) from error
            raise
        self._path.chmod(0o600)  # before it listens, so nobody else can have connected
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        self._pump.watch(self._listener, lambda _: self._accept(handle))
        self._pump.thread.start()
        on_connected()

    def publish(self, frame: bytes) -> None:
        for channel in self._channels:
            channel.send(_EVENT, frame)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._pump.stop()
        self._listener.close()
        for channel in self._channels:
            channel.close(flush_s=0.5)

    def _accept(self, handle: Callable[[bytes, Respond], None]) -> None:
        try:
            sock, _ = self._listener.accept()
        except OSError as error:
            log.warning("Cannot accept a desktop: %s", error)
            time.sleep(_RECONNECT_S)  # out of descriptors, the listener stays readable and would spin
            return

        def respond(frame: bytes) -> None:
            channel.send(_REPLY, frame)

        def on_closed() -> None:
            self._channels = tuple(other for other in self._channels if other is not channel)

        channel = Channel(sock, self._pump, lambda _, frame: handle(frame, respond), on_closed)
        self._channels += (channel,)

    def _update_interest(self) -> None:
        for channel in self._channels:
            channel.update_interest()


class LocalClientLink:
    max_payload = MAX_FRAME_BYTES

    def __init__(self, path: Path) -> None:
        self._path = path
        self._channel: Channel | None = None
        self._pump = Pump("stead-local-client", self._keep_connected)

    def subscribe(self, listener: LinkListener) -> None:
        self._listener = listener
        self._pump.thread.start()

    def request(self, token: str, frame: bytes) -> bool:
        channel = self._channel
        return channel is not None and len(frame) <= self.max_payload and channel.send(_REQUEST, frame)

    def retry_now(self) -> None:
        self._pump.wake()

    def close(self) -> None:
        self._pump.stop()
        if channel := self._channel:
            self._channel = None
            channel.close()

    def _keep_connected(self) -> float | None:
        if self._channel is None:
            sock = socket.socket(socket.AF_UNIX)
            sock.settimeout(_RECONNECT_S)
            try:
                sock.connect(str(self._path))
            except OSError as error:
                sock.close()
                stopped = isinstance(error, FileNotFoundError | ConnectionRefusedError)
                self._listener.on_disconnected("it is not running" if stopped else f"{self._path}: {error}")
                return _RECONNECT_S
            self._channel = Channel(sock, self._pump, self._on_frame, self._on_closed)
            self._listener.on_connected()
        self._channel.update_interest()
        return None

    def _on_frame(self, tag: int, frame: bytes) -> None:
        (self._listener.on_event if tag == _EVENT else self._listener.on_reply)(frame)

    def _on_closed(self) -> None:
        self._channel = None
        self._listener.on_disconnected("it stopped")
