"""A host's logic, whole, with no thread of its own: it runs on the clock, executor and links that it is given."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from stead.actors.clock import Clock
from stead.actors.links.interface import ServerLink
from stead.actors.router import KeyedExecutor
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route
from stead.hostnode.runtime.dispatcher import Dispatcher, StageListener
from stead.hostnode.runtime.publisher import Publisher
from stead.hostnode.runtime.registry import Registry
from stead.messages.errors import InvalidDefinition
from stead.messages.kinds import check_kinds
from stead.messages.protocol import HEARTBEAT_S, Fetch, Hello, HostInfo, Refresh
from stead.messages.version import VERSION

log = logging.getLogger(__name__)


class HostCore:
    def __init__(
        self,
        home: Path,
        halves: Sequence[type[HostHalf]],
        clock: Clock,
        executor: KeyedExecutor,
        on_stage: StageListener = lambda verb, stage: None,
    ) -> None:
        _check_halves(halves)
        (home / "host").mkdir(mode=0o700, parents=True, exist_ok=True)
        self.registry = Registry(home / "host" / "registry.db", [half.kind for half in halves])
        self.context = HostContext(home, self.registry, clock, executor)
        self._publisher = Publisher(self.registry, clock)
        self._started: list[HostHalf] = []
        self._stopping = False
        self._refresh_lock = threading.Lock()
        self._next_refresh: Future[None] | None = None
        info = HostInfo(VERSION, [half.kind.name for half in halves])
        routes: list[Route[Any]] = [
            Route(Hello, lambda verb, call: info, keys=lambda verb: ()),
            Route(Fetch, self._publisher.fetch, keys=lambda verb: ("fetch",)),
            Route(Refresh, self._refresh, keys=lambda verb: ()),
        ]
        try:
            for half_type in halves:
                self.context.halves.append(half := half_type(self.context))
                routes += _checked_routes(half)
        except BaseException:
            self.registry.close()
            raise
        self._dispatcher = Dispatcher(self.context, routes, self._publisher.position, on_stage)

    def start(self) -> None:
        for half in self.context.halves:
            half.start()
            self._started.append(half)
        self._refresh(Refresh(), Call())
        self._beat()

    def serve(self, link: ServerLink) -> None:
        self._publisher.links.append(link)
        link.serve(
            lambda frame, respond: self._dispatcher.handle(frame, respond, link.max_payload), self._publisher.heartbeat
        )

    def stop(self) -> None:
        """The owner stops the executor before this, and closes the links after."""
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

    def _refresh(self, verb: Refresh, call: Call) -> Future[None]:
        """Requests share a look that has not begun yet. One that has begun may already have passed their change."""
        with self._refresh_lock:
            waiting = self._next_refresh
            if waiting is None or waiting.running() or waiting.done():
                waiting = self._next_refresh = self.context.executor.submit(("refresh",), self._observe)
            return waiting

    def _observe(self) -> None:
        first_error = None
        for half in self.context.halves:
            try:
                half.observe()
            except Exception as error:
                log.exception("Looking at each %s failed", half.kind.name)
                first_error = first_error or error
        if first_error:
            raise first_error


def _check_halves(halves: Sequence[type[HostHalf]]) -> None:
    for half in halves:
        if not hasattr(half, "kind"):
            raise InvalidDefinition(f"{half.__name__} does not set `kind`.")
        if half.observe is HostHalf.observe:
            raise InvalidDefinition(f"{half.__name__} does not define `observe`.")
    check_kinds(half.kind for half in halves)


def _checked_routes(half: HostHalf) -> Sequence[Route[Any]]:
    routes = half.routes()
    routed, declared = sorted(route.verb.verb for route in routes), sorted(verb.verb for verb in half.kind.verbs)
    if routed != declared:
        raise InvalidDefinition(f"{type(half).__name__} routes {routed}, but its kind has the verbs {declared}.")
    return routes
