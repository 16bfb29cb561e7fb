"""A host's side of the NATS link."""

import asyncio
import logging
import threading
from collections.abc import Callable

from stead.actors.links.interface import Respond
from stead.actors.links.nats.access import BrokerAccess
from stead.actors.links.nats.connection import MAX_PAYLOAD_BYTES, BrokerConnection, BrokerMessage, denies
from stead.actors.links.nats.supervisor import Supervisor
from stead.messages import subjects
from stead.messages.errors import BrokerError, OutcomeClass, SteadError

log = logging.getLogger(__name__)


class NatsServerLink:
    def __init__(self, access: BrokerAccess, host_name: str) -> None:
        self._host = subjects.check_host_name(host_name)
        self._supervisor = Supervisor(access, self._use, self._on_down, is_host=True)
        self._handle: Callable[[bytes, Respond], None] | None = None
        self._on_connected: Callable[[], None] = lambda: None
        self._connection: BrokerConnection | None = None
        self._failure: SteadError | None = None
        self._changed = threading.Condition()
        self.max_payload = MAX_PAYLOAD_BYTES

    def serve(self, handle: Callable[[bytes, Respond], None], on_connected: Callable[[], None]) -> None:
        self._handle, self._on_connected = handle, on_connected
        self._supervisor.call_soon(self._announce)
        self._supervisor.start()

    def wait_connected(self, timeout_s: float) -> bool:
        """False if the broker is away. Raises a refusal that waiting cannot fix. The link keeps trying either way."""
        self._supervisor.start()
        with self._changed:
            self._changed.wait_for(lambda: self._connection or self._refusal, timeout_s)
            if refusal := self._refusal:
                raise refusal
            return self._connection is not None

    def publish(self, frame: bytes) -> None:
        self._send(subjects.events(self._host), frame)

    def close(self) -> None:
        self._supervisor.close()

    @property
    def _refusal(self) -> SteadError | None:
        return self._failure if self._failure and self._failure.class_ is OutcomeClass.TERMINAL else None

    async def _use(self, connection: BrokerConnection) -> None:
        denied = asyncio.Event()

        def on_denied(words: str) -> None:
            if denies(words, subjects.requests(self._host), subjects.events(self._host)):
                denied.set()
            else:
                log.warning("The broker denied a reply: %r", words)

        connection.on_denied = on_denied
        self.max_payload = connection.max_payload
        await connection.receive(subjects.requests(self._host), lambda message: self._on_request(connection, message))
        await connection.flush()
        if not denied.is_set():
            self._on_up(connection)
            await denied.wait()
        raise BrokerError(f"The broker at {connection.url} does not let this login serve as the host {self._host}.")

    def _on_up(self, connection: BrokerConnection) -> None:
        log.info("Connected to the broker", extra={"broker": connection.url, "host": self._host})
        with self._changed:
            self._connection, self._failure = connection, None
            self._changed.notify_all()
        self._announce()

    def _on_down(self, failure: SteadError) -> None:
        if self._failure is None or self._failure.message != failure.message:
            log.warning("%s", failure.message, extra={"code": failure.code})
        with self._changed:
            self._connection, self._failure = None, failure
            self._changed.notify_all()

    def _announce(self) -> None:
        if self._connection:
            self._on_connected()

    def _on_request(self, connection: BrokerConnection, message: BrokerMessage) -> None:
        reply = message.reply
        if self._handle and subjects.is_reply_to(self._host, subjects.last_token(message.subject), reply):
            # A request may arrive with the broker's confirmation, before `_use` has resumed.
            self._handle(message.frame, lambda frame: self._send(reply, frame, connection))

    def _send(self, subject: str, frame: bytes, fallback: BrokerConnection | None = None) -> None:
        if connection := self._connection or fallback:
            connection.send(subject, frame)
