"""`AsyncDesktopNode`."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, ParamSpec, Self

from stead.desktopnode.asynchronous.namespaces import AsyncNamespaces
from stead.desktopnode.asynchronous.streams import EventStream
from stead.desktopnode.asynchronous.workers import Errand, Workers
from stead.desktopnode.events.changes import Event
from stead.desktopnode.node import DesktopNode

P = ParamSpec("P")


class Opening(Coroutine[Any, Any, "AsyncDesktopNode"]):
    """Await it, or use it in `async with`."""

    def __init__(self, open_blocking: Callable[[], DesktopNode]) -> None:
        self._coroutine = self._open(open_blocking)

    async def _open(self, open_blocking: Callable[[], DesktopNode]) -> AsyncDesktopNode:
        errand = Errand(lambda: AsyncDesktopNode(open_blocking()))
        try:
            self._desk = await errand.outcome()
        except asyncio.CancelledError:
            errand.result.add_done_callback(_close_unwanted)
            raise
        return self._desk

    def __await__(self) -> Generator[Any, Any, AsyncDesktopNode]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> AsyncDesktopNode:
        return await self

    async def __aexit__(self, *_: object) -> None:
        await self._desk.close()


def _close_unwanted(opened: Future[AsyncDesktopNode]) -> None:
    if not opened.exception():
        Errand(opened.result().blocking.close)


def _opener(open_blocking: Callable[P, DesktopNode]) -> Callable[P, Opening]:
    def open(*args: P.args, **kwargs: P.kwargs) -> Opening:
        return Opening(functools.partial(open_blocking, *args, **kwargs))

    functools.update_wrapper(open, open_blocking)
    return open


class AsyncDesktopNode(AsyncNamespaces):
    """What `DesktopNode` has, as coroutines that never block the loop. `blocking` is the node underneath."""

    open = staticmethod(_opener(DesktopNode.open))

    def __init__(self, blocking: DesktopNode) -> None:
        """Takes the node over: closing this closes that."""
        super().__init__(blocking, Workers(blocking))
        self.home = blocking.home
        self._streams: weakref.WeakSet[EventStream] = weakref.WeakSet()
        self._closing: Errand[None] | None = None

    def subscribe(self, on_change: Callable[[Event], object], *, with_current: bool = False) -> Callable[[], None]:
        """Calls back on the running loop, in the caller's context, and returns the function that unsubscribes."""
        dispatch = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, context=copy_context())
        return self.blocking.subscribe(on_change, with_current=with_current, dispatch=dispatch)

    def events(self, *, with_current: bool = False) -> EventStream:
        """Every change from now on, for `async for`."""
        self._workers.check_open()
        stream = EventStream(self.blocking, with_current)
        self._streams.add(stream)
        return stream

    async def close(self) -> None:
        """Ends every call and stream. Once begun it finishes, even if the caller is cancelled."""
        if self._closing is None:
            self._workers.refuse_more()
            for stream in [*self._streams]:
                stream.close()
            self._closing = Errand(self._close)
        await self._closing.outcome()

    def _close(self) -> None:
        try:
            self.blocking.close()
        finally:
            self._workers.join()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
