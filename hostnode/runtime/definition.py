"""The host half of a kind's definition, and what the host lends it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from stead.actors.clock import Clock
from stead.actors.keys import Key
from stead.actors.periodic import Periodic
from stead.actors.router import KeyedExecutor
from stead.hostnode.callers.acting import Callers
from stead.hostnode.runtime.call import Call as Call
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.runtime.stream_files import StreamFiles
from stead.hostnode.runtime.streams import HostStreams
from stead.messages.kinds import Kind, Verb

R = TypeVar("R")
V = TypeVar("V", bound=Verb[Any])
H = TypeVar("H", bound="HostHalf")
F = TypeVar("F", bound=Callable[..., object])

Keys = Sequence[Key | str]  # plain text is a resource's id


class Then(Generic[R]):
    """A handler returns this to release its keys and go on under others."""

    def __init__(self, keys: Keys, step: Callable[[], R | Then[R] | Future[R]]) -> None:
        self.keys = keys
        self.step = step


class Route(Generic[V]):
    """A verb, its handler, and the keys that the handler holds. They are taken in order of rank, however listed.

    With no keys the handler runs on the link's thread, so it must not block. It may return a Future to answer later.
    """

    def __init__(self, verb: type[V], handle: Callable[[V, Call], object], keys: Callable[[V], Keys]) -> None:
        self.verb = verb
        self.handle = handle
        self.keys = keys


def handles(verb: type[V], keys: Callable[[V], Keys]) -> Callable[[F], F]:
    """Marks a method of a `HostHalf` as the verb's handler. It holds the keys, as with a `Route`."""

    def mark(method: F) -> F:
        method.__dict__["handles"] = (verb, keys)
        return method

    return mark


def routes_of(*owners: object) -> list[Route[Any]]:
    return [
        Route(marked[0], getattr(owner, name), marked[1])
        for owner in owners
        for name in dir(type(owner))
        if (marked := getattr(getattr(type(owner), name), "handles", None))
    ]


class HostContext:
    def __init__(self, home: Path, registry: Registry, clock: Clock, executor: KeyedExecutor, callers: Callers) -> None:
        self.home = home
        self.callers = callers
        self.registry = registry
        self.clock = clock
        self.executor = executor
        self.streams = HostStreams(StreamFiles(home / "host" / "streams"), clock)
        self.definitions: list[HostHalf] = []
        self.on_stopping: list[Callable[[], None]] = []  # called before the host waits for the work that is running
        self.on_deleting: list[Callable[[str], None]] = []  # called with the id as a delete arrives; must not block

    def definition(self, definition_type: type[H]) -> H:
        """Another kind's `HostHalf`. While they are being built, only those earlier in the manifest exist."""
        return next(each for each in self.definitions if isinstance(each, definition_type))

    def periodic(self, key: Key, work: Callable[[], object], rest_s: float | Callable[[], float | None]) -> Periodic:
        """Work that repeats under the key, from its `start()` until the host stops."""
        periodic = Periodic(self.clock, self.executor, key, work, rest_s)
        self.on_stopping.append(periodic.stop)
        return periodic


class HostHalf:
    """Halves are built and started in the manifest's order, and stopped in reverse."""

    kind: ClassVar[Kind[Any]]

    def __init__(self, host: HostContext) -> None:
        self.host = host

    def routes(self) -> Sequence[Route[Any]]:
        """One for each of the kind's verbs. By default, the methods that are marked with `handles`."""
        return routes_of(self)

    def start(self) -> None:
        """Runs before any request, so keep it short. The first `observe` follows while requests are served."""

    def observe(self) -> None:
        """Returns once the registry holds every earlier change on disk. Never runs twice at once, and holds no key."""
        raise NotImplementedError

    def stop(self) -> None:
        """Ends what `start` began."""
