"""The desktop node that apps open."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stead.actors.clock import SystemClock
from stead.actors.router import Router
from stead.actors.state.home import state_home
from stead.actors.state.reserve import keep_reserve
from stead.desktopnode.deletion.api import Deletions, Dependents
from stead.desktopnode.hosts.api import Hosts
from stead.desktopnode.hosts.links import Links
from stead.desktopnode.projects.api import Projects
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.runtime.definition import DesktopHalf
from stead.desktopnode.runtime.manifest import HALVES
from stead.desktopnode.tasks.api import Tasks
from stead.desktopnode.workspaces.api import Workspaces

if TYPE_CHECKING:
    from stead.desktopnode.automations.api import Automations
    from stead.desktopnode.branches.api import Branches
    from stead.desktopnode.conversations.api import Conversations
    from stead.desktopnode.events import Event, Subscriptions
    from stead.desktopnode.housekeeping.api import Housekeeping
    from stead.desktopnode.processes.activation import Activations
    from stead.desktopnode.processes.api import Processes
    from stead.desktopnode.trash import Trash

# The desktop's actors only get messages that its own bounded work sets off, and none may be dropped.
_MAILBOX_LIMIT = 1_000_000
_DISCOVERY_S = 2.0


class DesktopNode:
    """Every call is thread-safe. Reads come from the desktop file and never touch the network.

    The parts that few commands need are built on first use, to keep start-up short.
    """

    def __init__(self, home: Path, core: DesktopCore, hosts: Hosts, shutdown: ExitStack) -> None:
        self.home = home
        self.core = core
        self.hosts = hosts
        self.workspaces = Workspaces(self)
        self.projects = Projects(self)
        self.tasks = Tasks(self)
        self.deletions = Deletions(self)
        self.resources = Resources(self)
        self._shutdown = shutdown

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        nats_url: str | None = None,
        local_host: bool | Sequence[str] = True,
        kinds: Sequence[type[DesktopHalf]] = (),
        connect: bool = True,
        run_automations: bool = False,
    ) -> Self:
        """Returns without waiting for any host.

        `local_host` is whether this machine's host is started when needed, or the command that starts it: a program
        that calls `stead.serve_on_demand`. Without `connect`, a host is only contacted once a call needs it.
        """
        folder = state_home(home)
        keep_reserve(folder)
        with ExitStack() as shutdown:
            clock = SystemClock()
            shutdown.callback(clock.close)
            links = Links(folder, nats_url)
            router = Router(clock, mailbox_limit=_MAILBOX_LIMIT)
            core = DesktopCore(folder / "desktop.db", (*HALVES, *kinds), clock, router, links.open)
            for close in (core.store.close, router.close, links.close, core.stop):
                shutdown.callback(close)
            desk = cls(folder, core, Hosts(core, links, folder, local_host), shutdown)
            if connect:
                desk.hosts.connect_all()
                core.every(_DISCOVERY_S, "discovery", desk.hosts.connect_new)
            if run_automations:
                desk.automations.start()
            desk._shutdown = shutdown.pop_all()
            return desk

    def refresh(self, hosts: Iterable[str] | None = None) -> None:
        """On return the mirror holds every earlier change on disk, for each host that can be reached."""
        self.hosts.refresh(hosts)

    def sync(self, hosts: Sequence[str] | None = None) -> None:
        """Refreshes, and returns once every tombstone that can be tried now has been."""
        self.refresh(hosts)
        self.resources.sweep(hosts)

    def subscribe(
        self,
        on_change: Callable[[Event], object],
        *,
        with_current: bool = False,
        dispatch: Callable[[Callable[[], None]], object] | None = None,
    ) -> Callable[[], None]:
        """Calls back after each commit, whichever process made it, and returns the function that unsubscribes."""
        return self._subscriptions.add(on_change, with_current=with_current, dispatch=dispatch)

    def on_close(self, action: Callable[[], object]) -> None:
        """Runs it when the node closes, after every call and wait has ended and while the file is still open."""
        self.core.on_stop.append(action)

    def close(self) -> None:
        self._shutdown.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def dependents(self) -> tuple[Dependents, ...]:
        return (self.conversations, self.automations)

    @cached_property
    def branches(self) -> Branches:
        from stead.desktopnode.branches.api import Branches

        return Branches(self)

    @cached_property
    def trash(self) -> Trash:
        from stead.desktopnode.trash import Trash

        return Trash(self)

    @cached_property
    def processes(self) -> Processes:
        from stead.desktopnode.processes.api import Processes

        return Processes(self)

    @cached_property
    def activation(self) -> Activations:
        from stead.desktopnode.processes.activation import Activations

        return Activations(self)

    @cached_property
    def conversations(self) -> Conversations:
        from stead.desktopnode.conversations.api import Conversations

        return Conversations(self)

    @cached_property
    def automations(self) -> Automations:
        from stead.desktopnode.automations.api import Automations

        return Automations(self)

    @cached_property
    def housekeeping(self) -> Housekeeping:
        from stead.desktopnode.housekeeping.api import Housekeeping

        return Housekeeping(self)

    @cached_property
    def _subscriptions(self) -> Subscriptions:
        from stead.desktopnode.events import Subscriptions

        return Subscriptions(self)
