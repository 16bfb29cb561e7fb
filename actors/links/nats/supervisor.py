"""The thread that keeps a connection to the broker for as long as a link is open."""

import asyncio
import contextlib
import random
import threading
from collections.abc import Callable, Coroutine

import tenacity

from stead.actors.links.nats.access import BrokerAccess
from stead.actors.links.nats.connection import BrokerConnection
from stead.actors.links.nats.dialing import dial, explain
from stead.actors.links.nats.loop import QuietLoop
from stead.messages.errors import OutcomeClass, SteadError

_WAIT_WHILE_AWAY = tenacity.wait_random_exponential(multiplier=0.1, min=0.02, max=0.7)
_WAIT_WHILE_REFUSED = tenacity.wait_random_exponential(multiplier=0.5, min=0.25, max=5)
_PAUSE_AFTER_LOSS_S = (0.02, 0.2)
_FAREWELL_S = 1.0


class Supervisor:
    """Runs `use` on each connection until that is lost, and tells `on_down` of every loss and failed attempt."""

    def __init__(
        self,
        access: BrokerAccess,
        use: Callable[[BrokerConnection], Coroutine[None, None, None]],
        on_down: Callable[[SteadError], None],
        *,
        is_host: bool,
    ) -> None:
        self._access = access
        self._use = use
        self._on_down = on_down
        self._is_host = is_host
        self._lock = threading.Lock()
        self._loop: QuietLoop | None = None
        self._closing = asyncio.Event()
        self._is_closed = False
        self._connection: BrokerConnection | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._lock:
            if self._loop is None and not self._is_closed:
                self._loop = QuietLoop()
                self._thread = threading.Thread(
                    target=self._loop.run_and_close, args=[self._until_closed()], name="stead-nats", daemon=True
                )
                self._thread.start()

    def call_soon(self, function: Callable[[], None]) -> None:
        with self._lock:
            if self._loop and not self._is_closed:
                self._loop.call_soon_threadsafe(function)

    def close(self) -> None:
        with self._lock:
            if self._loop and not self._is_closed:
                self._loop.call_soon_threadsafe(self._closing.set)
            self._is_closed = True
        if self._thread and threading.current_thread() is not self._thread:
            self._thread.join()

    async def _until_closed(self) -> None:
        work = asyncio.create_task(self._stay_connected())
        await self._closing.wait()
        if connection := self._connection:
            # A desktop's last words only end its streams sooner, which is not worth a round trip.
            with contextlib.suppress(Exception):
                await asyncio.wait_for(connection.flush() if self._is_host else connection.hand_over(), _FAREWELL_S)
        await _end(work)

    async def _stay_connected(self) -> None:
        while True:
            await tenacity.AsyncRetrying(wait=_wait)(self._connect_and_use)
            await asyncio.sleep(random.SystemRandom().uniform(*_PAUSE_AFTER_LOSS_S))

    async def _connect_and_use(self) -> None:
        """Returns after a plain loss, which starts the backoff afresh, and raises after any other failure."""
        try:
            connection = await dial(self._access, refuse_open_broker=self._is_host)
        except Exception as error:
            raise self._report(explain(error, self._access.urls[0])) from None
        failure = self._report(await self._use_until_lost(connection))
        if failure.class_ is OutcomeClass.TERMINAL:
            raise failure

    async def _use_until_lost(self, connection: BrokerConnection) -> SteadError:
        self._connection = connection
        tasks = [asyncio.create_task(job) for job in (connection.watch(), connection.keep_sending())]
        tasks.append(asyncio.create_task(self._use(connection)))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
            return explain(
                next(error for task in tasks if task in done and (error := task.exception())), connection.url
            )
        finally:
            self._connection = None
            connection.close()
            await _end(*tasks)

    def _report(self, failure: SteadError) -> SteadError:
        if not self._is_closed:
            self._on_down(failure)
        return failure


def _wait(state: tenacity.RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    is_refused = isinstance(failure, SteadError) and failure.class_ is OutcomeClass.TERMINAL
    return (_WAIT_WHILE_REFUSED if is_refused else _WAIT_WHILE_AWAY)(state)


async def _end(*tasks: asyncio.Task[None]) -> None:
    """Cancels until it takes, because nats-py swallows a cancellation in places."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)
