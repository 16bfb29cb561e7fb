"""Runs blocking calls off the loop, on threads that belong to one node."""

import asyncio
import contextvars
import functools
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from stead.desktopnode.node import DesktopNode
from stead.desktopnode.storage.journal import abandoned
from stead.messages.errors import Busy, Closed

F = TypeVar("F")
P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

# Each call under way has a thread, so no number of long waits delays another call. Past this a call is refused.
MAX_CALLS = 4096


class Workers:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._pool = ThreadPoolExecutor(MAX_CALLS, "stead-async")
        self._room = threading.Semaphore(MAX_CALLS)
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise Closed("This desktop node was closed.")

    def start(self, work: Callable[[], R]) -> Future[R]:
        self.check_open()
        if not self._room.acquire(blocking=False):
            raise Busy(f"{MAX_CALLS} calls are already under way on this desktop node.")
        call = self._pool.submit(contextvars.copy_context().run, work)
        call.add_done_callback(lambda _: self._room.release())
        return call

    async def run(self, work: Callable[[], R]) -> R:
        """Work that has begun runs to its end even if the caller is cancelled, so nothing is left half done."""
        return await asyncio.wrap_future(self.start(work))

    async def wait(self, work: Callable[[], R]) -> R:
        """For work that only waits, and so may end with its caller."""
        given_up = threading.Event()

        def wait() -> R:
            abandoned.set(given_up)
            return work()

        try:
            return await self.run(wait)
        except asyncio.CancelledError:
            given_up.set()
            self._desk.core.journal.announce([])
            raise

    def refuse_more(self) -> None:
        self._closed = True

    def join(self) -> None:
        self._pool.shutdown()


class Errand(Generic[R]):
    """Work on a thread of its own, for before the workers exist and after. Cancelling a waiter does not stop it."""

    def __init__(self, work: Callable[[], R]) -> None:
        self.result: Future[R] = Future()
        self.result.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=self._run, args=(work,), name="stead-async")
        self._thread.start()

    async def outcome(self) -> R:
        try:
            return await asyncio.wrap_future(self.result)
        finally:
            if self.result.done():
                self._thread.join()  # it has nothing left to do but end

    def _run(self, work: Callable[[], R]) -> None:
        try:
            self.result.set_result(work())
        except BaseException as error:
            self.result.set_exception(error)


class Facade(Generic[S]):
    """The awaitable face of one blocking object."""

    def __init__(self, blocking: S, workers: Workers) -> None:
        self.blocking = blocking
        self._workers = workers


def awaitable(
    method: Callable[Concatenate[S, P], R], *, only_waits: bool = False
) -> Callable[Concatenate[Facade[S], P], Coroutine[Any, Any, R]]:
    """The method with the same parameters, docstring and result, as a coroutine function."""

    async def call(self: Facade[S], /, *args: P.args, **kwargs: P.kwargs) -> R:
        work = functools.partial(method, self.blocking, *args, **with_callbacks_on_loop(kwargs))
        return await (self._workers.wait(work) if only_waits else self._workers.run(work))

    functools.update_wrapper(call, method)
    return call


def returning(
    facade: Callable[[R, Workers], F], method: Callable[Concatenate[S, P], R]
) -> Callable[Concatenate[Facade[S], P], Coroutine[Any, Any, F]]:
    """Like `awaitable`, for a method whose result has blocking methods of its own."""

    async def call(self: Facade[S], /, *args: P.args, **kwargs: P.kwargs) -> F:
        return facade(await awaitable(method)(self, *args, **kwargs), self._workers)

    functools.update_wrapper(call, method)
    return call


def with_callbacks_on_loop(options: dict[str, Any]) -> dict[str, Any]:
    """Callbacks, such as `on_stage`, are called on the caller's loop."""
    loop = asyncio.get_running_loop()
    return {
        name: functools.partial(call_soon, loop, value) if name.startswith("on_") and callable(value) else value
        for name, value in options.items()
    }


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: object) -> None:
    with suppress(RuntimeError):  # the loop has closed, so nobody is listening
        loop.call_soon_threadsafe(callback, *args)
