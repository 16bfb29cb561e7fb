"""One connection to one server. It never reconnects, so nothing that it holds can be sent by a later one."""

import asyncio
import contextlib
import logging
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from nats import errors
from nats.aio.client import Client

from stead.messages.errors import BrokerError, OutcomeClass

log = logging.getLogger(__name__)

MAX_PAYLOAD_BYTES = 2**20
MAX_UNSENT_BYTES = 32 * 2**20
CONNECT_TIMEOUT_S = 3
_FRAME_OVERHEAD_BYTES = 512
_READ_BYTES = 2**19
_PING_INTERVAL_S = 1
_MAX_UNANSWERED_PINGS = 3
_STALL_CHECK_S = 0.5


class BrokerMessage(NamedTuple):
    subject: str
    reply: str
    frame: bytes
    no_responders: bool


class BrokerAway(BrokerError):
    """The broker cannot be reached just now."""

    class_ = OutcomeClass.TRANSIENT


class _DirectClient(Client):
    """All that Stead uses of nats-py's private side."""

    def __init__(self) -> None:
        super().__init__()
        self.receivers: dict[int, Callable[[BrokerMessage], None]] = {}

    async def receive(self, subject: str, receiver: Callable[[BrokerMessage], None]) -> Callable[[], Awaitable[None]]:
        subscription = await self.subscribe(subject)
        self.receivers[subscription._id] = receiver

        async def stop() -> None:
            del self.receivers[subscription._id]
            with contextlib.suppress(errors.Error):
                await subscription.unsubscribe()

        return stop

    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        """Delivers from the read loop, so a flood waits in the broker and not in this process.

        The inherited method also ends that loop for good when a sender's subject or header is malformed.
        """
        if receiver := self.receivers.get(sid):
            no_responders = not data and (headers or b"").startswith(b"NATS/1.0 503")
            try:
                receiver(BrokerMessage(subject.decode("latin-1"), reply.decode("latin-1"), data, no_responders))
            except Exception:
                log.exception("A message's receiver failed")

    def read_in_bulk(self) -> None:
        """nats-py takes 32 KiB at a time, and pauses its socket whenever twice that is waiting."""
        transport: Any = self._transport
        if reader := getattr(transport, "_io_reader", None):
            reader._limit = _READ_BYTES
            transport.read = lambda size: reader.read(_READ_BYTES)

    @property
    def is_greeted(self) -> bool:
        return bool(self._server_info)

    def abort(self) -> None:
        """`close` waits without limit for a dead link to take what is unsent."""
        if writer := getattr(self._transport, "_io_writer", None):
            writer.transport.abort()


class BrokerConnection:
    """`send` may be called from any thread, and all else from the loop's."""

    def __init__(self, url: str, caller: str) -> None:
        self.url = url
        self.caller = caller
        self.on_denied: Callable[[str], None] = lambda words: None
        self._client = _DirectClient()
        self.receive = self._client.receive
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._outbox: deque[tuple[str, bytes, str]] = deque()
        self._outbox_bytes = 0
        self._outbox_lock = threading.Lock()
        self._has_mail = asyncio.Event()
        self._ended = asyncio.Event()
        self._has_opened = self._is_closed = False

    @property
    def max_payload(self) -> int:
        return min(self._client.max_payload, MAX_PAYLOAD_BYTES)

    @property
    def is_greeted(self) -> bool:
        """The server has begun to speak."""
        return self._client.is_greeted

    async def open(self, options: dict[str, Any]) -> None:
        try:
            await self._client.connect(
                self.url,
                allow_reconnect=False,
                pending_size=0,
                connect_timeout=CONNECT_TIMEOUT_S,
                ping_interval=_PING_INTERVAL_S,
                max_outstanding_pings=_MAX_UNANSWERED_PINGS,
                error_cb=self._on_error,
                closed_cb=self._on_closed,
                **options,
            )
        except BaseException:
            self.close()
            raise
        self._has_opened = True
        self._client.read_in_bulk()

    def send(self, subject: str, frame: bytes, reply: str = "") -> bool:
        """False if the frame will certainly not be sent."""
        with self._outbox_lock:
            is_full = self._outbox_bytes + self._client.pending_data_size > MAX_UNSENT_BYTES
            if is_full or len(frame) > self.max_payload or self._is_closed or not self._client.is_connected:
                return False
            self._outbox.append((subject, frame, reply))
            self._outbox_bytes += len(frame) + _FRAME_OVERHEAD_BYTES
            if threading.get_ident() == self._loop_thread:
                self._has_mail.set()
            elif len(self._outbox) == 1:
                self._loop.call_soon_threadsafe(self._has_mail.set)
        return True

    async def keep_sending(self) -> None:
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            await self._empty_outbox()

    async def hand_over(self) -> None:
        """Gives nats-py's own task a turn to write what was sent, and waits for no answer."""
        await self._empty_outbox()
        await asyncio.sleep(0)

    async def flush(self) -> None:
        """Returns once the broker has dealt with all that was sent, and any denial of it has been reported."""
        # nats-py's ping overtakes what its own task has yet to write: that gets a turn, and a backlog a round trip.
        await self.hand_over()
        if self._client.pending_data_size:
            await self._client.flush()
        await self._client.flush()

    async def watch(self) -> None:
        """Raises when the connection is lost. With unsent data nats-py changes its status but never calls back."""
        while self._client.is_connected:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_STALL_CHECK_S):
                    await self._ended.wait()
        raise self._client.last_error or errors.ConnectionClosedError()

    def close(self) -> None:
        """Awaits nothing, so no cancellation can interrupt it. nats-py ends its own tasks on seeing the socket go."""
        with self._outbox_lock:
            self._is_closed = True
        self._client.abort()

    async def _empty_outbox(self) -> None:
        while self._outbox:
            with self._outbox_lock:
                subject, frame, reply = self._outbox.popleft()
                self._outbox_bytes -= len(frame) + _FRAME_OVERHEAD_BYTES
            with contextlib.suppress(errors.ConnectionClosedError, errors.OutboundBufferLimitError):
                await self._client.publish(subject, frame, reply)

    async def _on_error(self, error: Exception) -> None:
        if not self._has_opened:
            raise error  # or nats-py would try an unreachable server again by itself
        if "permissions violation" in str(error):
            self.on_denied(str(error))

    async def _on_closed(self) -> None:
        self._ended.set()


def denies(words: str, *subjects: str) -> bool:
    """Whether a broker's denial, which nats-py gives in lower case, names one of these subjects."""
    return any(f'"{subject.lower()}"' in words for subject in subjects)
