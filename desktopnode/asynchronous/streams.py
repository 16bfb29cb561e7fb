"""Async iterators. Cancelling a step loses nothing: the next step yields what that one would have."""

import asyncio
import functools
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar

from stead.desktopnode.asynchronous.workers import Facade, Workers, call_soon, with_callbacks_on_loop
from stead.desktopnode.events.changes import Event
from stead.desktopnode.node import DesktopNode

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


class EventStream:
    """Subscribed from the moment it is made, until it is closed or dropped, or the node closes."""

    def __init__(self, desk: DesktopNode, with_current: bool) -> None:
        self._events: deque[Event] = deque()
        self._deliveries: asyncio.Queue[Callable[[], None] | None] = asyncio.Queue()
        self._ended = False
        # The next delivery is read only once this one has been taken, which bounds what a slow reader holds.
        self._post = functools.partial(call_soon, asyncio.get_running_loop(), self._deliveries.put_nowait)
        unsubscribe = desk.subscribe(self._events.append, with_current=with_current, dispatch=self._post)
        self._unsubscribe = weakref.finalize(self, unsubscribe)
        self._unsubscribe.atexit = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not (self._events or self._ended):
            if deliver := await self._deliveries.get():
                deliver()
        if self._ended:
            self._deliveries.put_nowait(None)  # for any other task that reads it
            raise StopAsyncIteration
        return self._events.popleft()

    def close(self) -> None:
        """Unsubscribes, and ends the iteration of every reader."""
        self._unsubscribe()
        self._ended = True
        self._post(None)

    async def aclose(self) -> None:
        """The same as `close`, for `contextlib.aclosing`."""
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class _Steps(Generic[T]):
    """A blocking iterator, advanced on a worker one item at a time, and only when asked."""

    def __init__(self, workers: Workers, begin: Callable[[], Iterator[T]]) -> None:
        self._workers = workers
        self._iterator = functools.cache(begin)
        self._step: Future[T | None] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if self._step is None or self._step.cancelled():
            self._step = self._workers.start(lambda: next(self._iterator(), None))
        item = await asyncio.wrap_future(self._step)
        self._step = None
        if item is None:
            raise StopAsyncIteration
        return item


def streamed(
    method: Callable[Concatenate[S, P], Iterator[T]],
) -> Callable[Concatenate[Facade[S], P], AsyncIterator[T]]:
    def iterate(self: Facade[S], /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        return _Steps(self._workers, functools.partial(method, self.blocking, *args, **with_callbacks_on_loop(kwargs)))

    functools.update_wrapper(iterate, method)
    return iterate
