"""A host's logic, whole, with no thread of its own: it runs on the clock, executor and links that it is given."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from stead.actors.clock import Clock
from stead.actors.links.interface import ServerLink
from stead.actors.router import KeyedExecutor
from stead.actors.state.inheritance import own_ceiling
from stead.hostnode.callers.acting import Callers, acting_for, caller_source
from stead.hostnode.callers.terminal import Terminal
from stead.hostnode.runtime.cancellation import cancelled_when, raise_if_cancelled
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Keys, Route, handles, routes_of
from stead.hostnode.runtime.dispatcher import Dispatcher, StageListener
from stead.hostnode.runtime.keys import REFRESH_KEY
from stead.hostnode.runtime.publisher import Publisher
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.runtime.stream_verbs import StreamVerbs
from stead.messages.errors import Closed, InvalidDefinition
from stead.messages.kinds import check_kinds
from stead.messages.protocol import HEARTBEAT_S, Hello, HostInfo, Refresh
from stead.messages.version import VERSION

log = logging.getLogger(__name__)

T = TypeVar("T")

_FINISH_VERBS_S = 2.0


class _StoppableExecutor:
    """All of a host's work is cancelled when it stops, unless it answers to a call of its own.

    Work acts for whoever it was submitted for, and otherwise as background work does.
    """

    def __init__(self, executor: KeyedExecutor, callers: Callers) -> None:
        self._executor = executor
        self._callers = callers
        self.is_stopping = False

    def submit(self, keys: Keys, work: Callable[[], T]) -> Future[T]:
        work = acting_for(caller_source() or self._callers.in_background)(work)
        return self._executor.submit(keys, cancelled_when(lambda: self.is_stopping)(work))


class HostCore:
    def __init__(
        self,
        home: Path,
        definition_types: Sequence[type[HostHalf]],
        clock: Clock,
        executor: KeyedExecutor,
        on_stage: StageListener = lambda verb, stage: None,
    ) -> None:
        _check_definitions(definition_types)
        (home / "host").mkdir(mode=0o700, parents=True, exist_ok=True)
        self.registry = Registry(home / "host" / "registry.db", [each.kind for each in definition_types])
        callers = Callers(Terminal(raise_if_cancelled), clock.now)
        self._executor = _StoppableExecutor(executor, callers)
        self.context = HostContext(home, self.registry, clock, self._executor, callers)
        self._publisher = Publisher(self.registry, clock)
        self._started: list[HostHalf] = []
        self._stopping = False
        self._refresh_lock = threading.Lock()
        self._next_refresh: Future[None] | None = None
        self._stream_verbs = StreamVerbs(self.context)
        routes = routes_of(self, self._publisher, self._stream_verbs)
        try:
            for definition_type in definition_types:
                self.context.definitions.append(definition := definition_type(self.context))
                routes += _checked_routes(definition)
        except BaseException:
            self.registry.close()
            raise
        self._dispatcher = Dispatcher(self.context, routes, self._publisher.position, on_stage)

    def start(self) -> None:
        with acting_for(self.context.callers.in_background):
            for definition in self.context.definitions:
                definition.start()
                self._started.append(definition)
        self._refresh(Refresh(), Call())
        self._stream_verbs.clearing.start()
        self._beat()

    def serve(self, link: ServerLink, *, is_remote: bool = False) -> None:
        self._publisher.links.append(link)
        link.serve(
            lambda frame, respond: self._dispatcher.handle(frame, respond, link.max_payload, is_remote),
            self._publisher.heartbeat,
        )

    def begin_stopping(self) -> None:
        """Cancels background work now, and the verbs that have not finished in a moment."""
        self._executor.is_stopping = True
        stopped = Closed("The host stopped before this had finished.")
        self.context.clock.call_later(_FINISH_VERBS_S, lambda: self._dispatcher.cancel(stopped))
        for callback in self.context.on_stopping:
            callback()

    def stop(self) -> None:
        """The owner calls `begin_stopping` and stops the executor before this, and closes the links after."""
        self._stopping = True
        while self._started:
            try:
                self._started.pop().stop()
            except Exception:
                log.exception("A kind failed to stop")
        self._publisher.heartbeat(goodbye=True)
        self._publisher.links = []
        self.registry.close()

    def _beat(self) -> None:
        if not self._stopping:
            self.context.clock.call_later(HEARTBEAT_S, self._beat)
            self._publisher.heartbeat()
            self._publisher.forget_old_transfers()
            self._dispatcher.forget_old_results()

    @handles(Hello, keys=lambda verb: ())
    def _hello(self, verb: Hello, call: Call) -> HostInfo:
        kinds = [each.kind.name for each in self.context.definitions]
        return HostInfo(VERSION, kinds, own_ceiling(), not os.path.exists(sys.executable), self._dispatcher.is_busy())

    @handles(Refresh, keys=lambda verb: ())
    def _refresh(self, verb: Refresh, call: Call) -> Future[None]:
        """Requests share a look that has not begun yet. One that has begun may already have passed their change."""
        with self._refresh_lock:
            waiting = self._next_refresh
            if waiting is None or waiting.running() or waiting.done():
                waiting = self._next_refresh = self.context.executor.submit((REFRESH_KEY,), self._observe)
            return waiting

    def _observe(self) -> None:
        first_error = None
        for definition in self.context.definitions:
            try:
                definition.observe()
            except Closed:
                raise
            except Exception as error:
                log.exception("Looking at each %s failed", definition.kind.name)
                first_error = first_error or error
        if first_error:
            raise first_error


def _check_definitions(definition_types: Sequence[type[HostHalf]]) -> None:
    for definition in definition_types:
        if not hasattr(definition, "kind"):
            raise InvalidDefinition(f"{definition.__name__} does not set `kind`.")
        if definition.observe is HostHalf.observe:
            raise InvalidDefinition(f"{definition.__name__} does not define `observe`.")
    check_kinds(definition.kind for definition in definition_types)


def _checked_routes(definition: HostHalf) -> Sequence[Route[Any]]:
    routes = definition.routes()
    routed, declared = sorted(route.verb.verb for route in routes), sorted(verb.verb for verb in definition.kind.verbs)
    if routed != declared:
        raise InvalidDefinition(f"{type(definition).__name__} routes {routed}, but its kind has the verbs {declared}.")
    return routes
