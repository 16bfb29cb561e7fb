"""A running host: its logic on real threads, serving this machine's socket and, if it has one, a broker."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from stead.actors.clock import SystemClock
from stead.actors.links.local import LocalServerLink, socket_path
from stead.actors.links.nats.access import BrokerAccess
from stead.actors.router import Router
from stead.actors.state.home import state_home
from stead.actors.state.host_lock import HostLock
from stead.actors.state.reserve import keep_reserve
from stead.hostnode.git.readers.in_process import limit_open_packs
from stead.hostnode.kinds.manifest import BUILT_IN_KINDS
from stead.hostnode.runtime.core import HostCore
from stead.hostnode.runtime.definition import HostHalf
from stead.hostnode.runtime.dispatcher import StageListener
from stead.messages.errors import InvalidInput

if TYPE_CHECKING:
    from stead.actors.links.nats.server import NatsServerLink


class HostNode:
    def __init__(self, core: HostCore, broker_link: NatsServerLink | None, shutdown: ExitStack) -> None:
        self.core = core
        self.broker_link = broker_link
        self._shutdown = shutdown

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        access: BrokerAccess | None = None,
        kinds: Sequence[type[HostHalf]] = (),
        on_stage: StageListener = lambda verb, stage: None,
        on_demand: bool = False,
    ) -> Self:
        """Returns once the local socket is served. With `access` it also serves that broker, as `name`.

        `kinds` are added to the manifest. `on_stage(verb, stage)` is called before each step of each verb.
        """
        folder = state_home(home)
        keep_reserve(folder)
        limit_open_packs()
        with ExitStack() as shutdown:
            shutdown.callback(HostLock(folder, on_demand=on_demand).release)
            clock = SystemClock()
            shutdown.callback(clock.close)
            local_link = LocalServerLink(socket_path(folder))
            shutdown.callback(local_link.close)
            broker_link = _broker_link(access, name) if access else None
            if broker_link:
                shutdown.callback(broker_link.close)
            router = Router(clock)
            core = HostCore(folder, (*BUILT_IN_KINDS, *kinds), clock, router, on_stage)
            shutdown.callback(core.stop)
            shutdown.callback(router.close)
            shutdown.callback(core.begin_stopping)
            core.start()
            core.serve(local_link)
            if broker_link:
                core.serve(broker_link, is_remote=True)
            return cls(core, broker_link, shutdown.pop_all())

    def close(self) -> None:
        """Gives running verbs a moment to finish, cancels the rest and says goodbye. Workspace processes live on."""
        self._shutdown.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _broker_link(access: BrokerAccess, name: str | None) -> NatsServerLink:
    from stead.actors.links.nats.server import NatsServerLink

    if not (name := name or access.name):
        raise InvalidInput("A host needs a name to serve a broker.", hint="stead-host serve --name NAME")
    return NatsServerLink(access, name)
