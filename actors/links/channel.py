"""Length-prefixed frames over a stream socket, sent without ever blocking the sender."""

import logging
import selectors
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

log = logging.getLogger(__name__)

MAX_FRAME_BYTES = 4 * 2**20
_MAX_BACKLOG_BYTES = 64 * 2**20
_HEADER = struct.Struct("!BI")


class Pump:
    """The thread that serves a link's sockets. Only that thread may call `watch` and `forget`."""

    def __init__(self, name: str, on_wake: Callable[[], float | None]) -> None:
        """`on_wake` runs before each wait, and returns how long that may last."""
        self._selector = selectors.DefaultSelector()
        self._wake_receiver, self._wake_sender = socket.socketpair()
        self._wake_sender.setblocking(False)
        self._selector.register(self._wake_receiver, selectors.EVENT_READ, lambda _: self._wake_receiver.recv(4096))
        self._on_wake = on_wake
        self._stopping = False
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def watch(self, sock: socket.socket, on_ready: Callable[[int], object], *, writable: bool = False) -> None:
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writable else 0)
        if sock in self._selector.get_map():
            self._selector.modify(sock, events, on_ready)
        else:
            self._selector.register(sock, events, on_ready)

    def forget(self, sock: socket.socket) -> None:
        self._selector.unregister(sock)

    def wake(self) -> None:
        with suppress(OSError):
            self._wake_sender.send(b"\0")

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        if self.thread.is_alive():
            self.thread.join()
        self._selector.close()
        self._wake_receiver.close()
        self._wake_sender.close()

    def _run(self) -> None:
        while not self._stopping:
            for key, events in self._selector.select(self._on_wake()):
                key.data(events)


class Channel:
    def __init__(
        self, sock: socket.socket, pump: Pump, on_frame: Callable[[int, bytes], None], on_closed: Callable[[], None]
    ) -> None:
        sock.setblocking(False)
        self._socket = sock
        self._pump = pump
        self._on_frame = on_frame
        self._on_closed = on_closed
        self._incoming = bytearray()
        self._backlog = bytearray()
        self._send_lock = threading.Lock()
        self._awaits_room = False
        pump.watch(sock, self._on_ready)

    def send(self, tag: int, frame: bytes) -> bool:
        data = _HEADER.pack(tag, len(frame)) + frame
        with self._send_lock:
            try:
                if len(self._backlog) > _MAX_BACKLOG_BYTES:
                    # A peer that has stopped reading catches up after it reconnects.
                    self._socket.shutdown(socket.SHUT_RDWR)
                    return False
                sent = 0 if self._backlog else self._send_some(data)
            except OSError:
                return False
            if sent < len(data):
                self._backlog += memoryview(data)[sent:]
                self._pump.wake()
        return True

    def update_interest(self) -> None:
        """Called on the pump's thread before it waits."""
        if self._awaits_room != bool(self._backlog):
            self._awaits_room = not self._awaits_room
            self._pump.watch(self._socket, self._on_ready, writable=self._awaits_room)

    def close(self, flush_s: float = 0.0) -> None:
        with self._send_lock:
            if flush_s and self._backlog:
                with suppress(OSError):
                    self._socket.settimeout(flush_s)
                    self._socket.sendall(self._backlog)
            self._socket.close()

    def _send_some(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0

    def _on_ready(self, events: int) -> None:
        try:
            if events & selectors.EVENT_READ:
                self._receive()
            if events & selectors.EVENT_WRITE:
                with self._send_lock:
                    del self._backlog[: self._send_some(self._backlog)]
        except BlockingIOError:
            return
        except OSError:
            self._pump.forget(self._socket)
            self.close()
            self._on_closed()

    def _receive(self) -> None:
        data = self._socket.recv(256 * 1024)
        if not data:
            raise ConnectionResetError
        self._incoming += data
        while len(self._incoming) >= _HEADER.size:
            tag, size = _HEADER.unpack_from(self._incoming)
            if size > MAX_FRAME_BYTES:
                raise ConnectionAbortedError
            if len(self._incoming) < (end := _HEADER.size + size):
                return
            frame = bytes(self._incoming[_HEADER.size : end])
            del self._incoming[:end]
            try:
                self._on_frame(tag, frame)
            except Exception:
                log.exception("A frame's handler failed")
