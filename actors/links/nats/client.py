"""A desktop's side of the NATS link: one connection and one thread, for any number of hosts."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import random
from collections.abc import Callable

from nats import errors

from stead.actors.links.interface import ClientLink, LinkListener
from stead.actors.links.nats.access import BrokerAccess
from stead.actors.links.nats.connection import MAX_PAYLOAD_BYTES, BrokerConnection, BrokerMessage, denies
from stead.actors.links.nats.supervisor import Supervisor
from stead.messages import subjects
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

# A broker does not restore a subscription when it is granted later, so a denied one is asked for again.
_ASK_AGAIN_S = (1.0, 3.0)


class NatsClient:
    def __init__(self, access: BrokerAccess) -> None:
        self._supervisor = Supervisor(access, self._use, self._on_down, is_host=False)
        # These three belong to the supervisor's thread.
        self._links: dict[_HostLink, asyncio.Task[None] | None] = {}
        self._connection: BrokerConnection | None = None
        self._failure: SteadError | None = None

    def link(self, host_name: str) -> ClientLink:
        return _HostLink(subjects.check_host_name(host_name), self._add, self._remove)

    def close(self) -> None:
        self._supervisor.close()

    def _add(self, link: _HostLink) -> None:
        def add() -> None:
            self._links[link] = asyncio.create_task(link.use(self._connection)) if self._connection else None
            if self._failure:
                link.on_down(self._failure.message)

        self._supervisor.start()
        self._supervisor.call_soon(add)

    def _remove(self, link: _HostLink) -> None:
        def remove() -> None:
            if task := self._links.pop(link, None):
                task.cancel()

        self._supervisor.call_soon(remove)

    async def _use(self, connection: BrokerConnection) -> None:
        self._connection, self._failure = connection, None
        connection.on_denied = self._on_denied
        self._links = {link: asyncio.create_task(link.use(connection)) for link in self._links}
        try:
            await asyncio.Future()
        finally:
            self._connection = None
            for task in filter(None, self._links.values()):
                task.cancel()

    def _on_denied(self, words: str) -> None:
        for link in self._links:
            link.on_denied(words)

    def _on_down(self, failure: SteadError) -> None:
        self._failure = failure
        for link in self._links:
            link.on_down(failure.message)


class _HostLink:
    def __init__(self, host: str, add: Callable[[_HostLink], None], remove: Callable[[_HostLink], None]) -> None:
        self._host = host
        self._add = add
        self._remove = remove
        self._inbox = os.urandom(8).hex()
        self._listener: LinkListener | None = None
        self._connection: BrokerConnection | None = None
        self._subjects: tuple[str, ...] = ()
        self._denied = asyncio.Event()
        self.max_payload = MAX_PAYLOAD_BYTES

    def subscribe(self, listener: LinkListener) -> None:
        self._listener = listener
        self._add(self)

    def request(self, token: str, frame: bytes) -> bool:
        if not (connection := self._connection) or not self._listener:
            return False
        reply = subjects.replies(self._host, connection.caller, self._inbox, token)
        return connection.send(subjects.requests(self._host, connection.caller), frame, reply)

    def close(self) -> None:
        self._listener = None
        self._remove(self)

    async def use(self, connection: BrokerConnection) -> None:
        self.max_payload = connection.max_payload
        with contextlib.suppress(errors.ConnectionClosedError):
            while True:
                try:
                    await self._listen_until_denied(connection)
                except errors.FlushTimeoutError:
                    continue
                self.on_down(f"The broker does not let {connection.caller} reach the host {self._host}.")
                await asyncio.sleep(random.SystemRandom().uniform(*_ASK_AGAIN_S))

    def on_denied(self, words: str) -> None:
        if denies(words, *self._subjects):
            self._denied.set()

    def on_down(self, reason: str) -> None:
        self._tell(lambda listener: listener.on_disconnected(reason.removesuffix(".")))  # it goes into a sentence

    async def _listen_until_denied(self, connection: BrokerConnection) -> None:
        events, replies = subjects.events(self._host), subjects.replies(self._host, connection.caller, self._inbox)
        self._subjects = (events, replies, subjects.requests(self._host, connection.caller))
        self._denied.clear()
        async with contextlib.AsyncExitStack() as subscriptions:
            subscriptions.push_async_callback(await connection.receive(events, self._on_event))
            subscriptions.push_async_callback(await connection.receive(replies, self._on_reply))
            await connection.flush()
            if self._denied.is_set():
                return
            try:
                self._connection = connection
                self._tell(lambda listener: listener.on_connected())
                await self._denied.wait()
            finally:
                self._connection = None

    def _on_event(self, message: BrokerMessage) -> None:
        if self._connection and (listener := self._listener):
            listener.on_event(message.frame)

    def _on_reply(self, message: BrokerMessage) -> None:
        if not self._connection or not (listener := self._listener):
            return
        if message.no_responders:
            listener.on_undelivered(subjects.last_token(message.subject))
        else:
            listener.on_reply(message.frame)

    def _tell(self, call: Callable[[LinkListener], None]) -> None:
        try:
            if listener := self._listener:
                call(listener)
        except Exception:
            log.exception("A link's listener failed")
