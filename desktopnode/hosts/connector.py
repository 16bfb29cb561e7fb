"""Which hosts there are, whether they can be reached, and calls to them. Every feature goes through this."""

from __future__ import annotations

import builtins
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from stead.actors.keys import KeyType
from stead.desktopnode.hosts.links import HAS_LOCAL_HOST, Links
from stead.desktopnode.hosts.patience import PATIENCE_S, OnOutage, Patience
from stead.desktopnode.runtime.core import SAVE_SEEN_S, DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.connection import HostConnection
from stead.messages import codec
from stead.messages.errors import (
    HostUnreachable,
    OutcomeUnknown,
    SteadError,
    UnknownHost,
)
from stead.messages.kinds import Repeatable, Verb
from stead.messages.protocol import SILENCE_LIMIT_S, Hello, Refresh
from stead.messages.status import Presence
from stead.messages.subjects import LOCAL_HOST

if TYPE_CHECKING:
    from stead.desktopnode.hosts.local import LocalHost
    from stead.desktopnode.hosts.streams import OnProgress
    from stead.messages.stream import StreamOffer, Upload

R = TypeVar("R")

_WAKE = KeyType("wake")


class Host(msgspec.Struct, frozen=True):
    name: str
    presence: Presence
    reachable: bool
    observed_at: datetime | None  # when the mirror was last known to be current
    problem: str = ""


class HostConnector:
    def __init__(self, core: DesktopCore, links: Links, home: Path, local_command: Sequence[str] | bool) -> None:
        self._core = core
        self.links = links
        self._home = home
        self._local_command = local_command
        self._problems: dict[str, str] = {}
        self.with_names: Callable[[str], str] = lambda text: text  # for the commands in what a host has worded
        self._linking = threading.RLock()  # so that no link is opened on a broker connection that is being replaced

    def list(self) -> builtins.list[Host]:
        granted = [LOCAL_HOST] if HAS_LOCAL_HOST else []
        with suppress(SteadError):  # wrong broker settings are reported where a remote host is used
            granted += self.links.access.hosts if self.links.access else []
        self._core.mirror.learn_hosts(granted)
        seen = self._core.mirror.hosts()
        return [self._view(name, seen[name]) for name in sorted(seen, key=lambda name: (name != LOCAL_HOST, name))]

    @property
    def starts_local_host(self) -> bool:
        return HAS_LOCAL_HOST and self._local_command is not False

    def get(self, name: str) -> Host | None:
        seen = self._core.mirror.hosts()
        return self._view(name, seen[name]) if name in seen else next((h for h in self.list() if h.name == name), None)

    def require(self, name: str) -> Host:
        if host := self.get(name):
            return host
        known = ", ".join(host.name for host in self.list()) or "none"
        raise UnknownHost(f"There is no host called {name!r}. Known hosts: {known}.", hint="stead host add NAME")

    def call(self, host: str, verb: Verb[R], *, on_stage: Callable[[str], None] | None = None) -> R:
        try:
            return self._telling_stages(host, verb, on_stage) if on_stage else self.send(host, verb).result()
        except SteadError as error:
            error.message, error.hint = self.with_names(error.message), self.with_names(error.hint)
            error.args = (error.message,)
            raise

    def _telling_stages(self, host: str, verb: Verb[R], on_stage: Callable[[str], None]) -> R:
        stages: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        result = self._reach_for(host, verb).send(verb, stages.put)
        result.add_done_callback(lambda _: stages.put(None))
        shown = None
        while (stage := stages.get()) is not None:
            if stage != shown:
                on_stage(shown := stage)
        return result.result()

    def send(self, host: str, verb: Verb[R]) -> Future[R]:
        """Returns once it is sent. Done callbacks run on a link's thread and must not block."""
        return self._reach_for(host, verb).send(verb)

    def patience(self, host: str, limit_s: float = PATIENCE_S, on_outage: OnOutage | None = None) -> Patience:
        return Patience(self._core, lambda: self.reach(host), limit_s, on_outage)

    def read_stream(self, host: str, offer: StreamOffer) -> Iterator[bytes]:
        """Yields exactly the offer's bytes, through cuts and restarts, or raises."""
        from stead.desktopnode.hosts.streams import read_offer

        return read_offer(self.patience(host), offer)

    def read_whole(self, host: str, offer: StreamOffer) -> bytes:
        """For what is kept in memory, where the host's word on the size must not be enough."""
        from stead.desktopnode.hosts.streams import read_whole

        return read_whole(self.patience(host), offer)

    def relay(
        self, source: str, offer: StreamOffer, target: str, purpose: str, *, on_progress: OnProgress | None = None
    ) -> Upload:
        """Uploads one host's offer to another, keeping none of it here. Returns what a verb claims there.

        The same bytes and `purpose` go on where they stopped.
        """
        from stead.desktopnode.hosts.streams import relay

        return relay(self.patience(source), offer, self.patience(target), purpose, on_progress)

    def catch_up(self, host: str) -> None:
        self.reach(host).send_encoded(Hello.verb, codec.encode(Hello()), attempt="").result()

    def reach(self, host: str) -> HostConnection:
        """Raises HostUnreachable: at once if the host is known to be away. Starts the local host if need be."""
        connection = self._connection(host)
        if host == LOCAL_HOST and self._local:
            self._local.ensure(connection)
        if not connection.is_reachable:
            self._core.journal.wait_until(lambda: connection.session.presence is not Presence.UNKNOWN)
            if not connection.is_reachable:
                raise connection.session.refusal()
        return connection

    def is_connected(self, host: str) -> bool:
        """As of now, without trying to reach it."""
        return bool((connection := self._core.connections.get(host)) and connection.is_reachable)

    def wake(self, host: str) -> None:
        """Sets about reaching it, so that its tombstones are swept, and returns at once."""
        if not self.is_connected(host):
            self._core.executor.submit((_WAKE(host),), lambda: self.reachable([host]))

    def connect_all(self) -> None:
        self.connect_new()
        if LOCAL_HOST in self._core.connections:
            self.wake(LOCAL_HOST)

    def connect_new(self) -> None:
        """Follows the hosts that another process has added, and a token that it has stored. It starts no local host."""
        self._drop_outdated_links()
        for host in self._names_in_use():
            if host not in self._core.connections:
                self._try(host, self._connection)

    def stay(self) -> None:
        """So that what the local host finds by itself agrees with this process's git again, after another's call."""
        if (connection := self._core.connections.get(LOCAL_HOST)) and connection.is_reachable:
            connection.say_still_here()

    def reachable(self, hosts: Iterable[str] | None = None) -> builtins.list[HostConnection]:
        """Tries them all at once, so that the wait is the slowest host's and not the sum."""
        names = self._names_in_use() if hosts is None else [*hosts]
        for name in names:
            self._try(name, self._connection)
        return [connection for name in names if (connection := self._try(name, self.reach))]

    def refresh(self, hosts: Iterable[str] | None = None) -> None:
        connections = self.reachable(hosts)
        # A host that has lost its registry must first be told of its repositories again.
        self._await(
            {each: each.follower.reached(position) for each in connections if (position := each.session.position)}
        )
        for connection in connections:
            for recall in connection.recalling.values():
                recall.exception()
        self._await({connection: connection.send(Refresh()) for connection in connections})

    @cached_property
    def _local(self) -> LocalHost | None:
        if self._local_command is False:
            return None
        from stead.desktopnode.hosts.local import DEFAULT_COMMAND, LocalHost

        command = DEFAULT_COMMAND if self._local_command is True else self._local_command
        return LocalHost(self._home, command, self._core.journal)

    def _reach_for(self, host: str, verb: Verb[Any]) -> HostConnection:
        connection = self.reach(host)
        if host == LOCAL_HOST and self._local and verb.needs_caller and not isinstance(verb, Repeatable):
            self._local.replace_if_short(connection, for_a_change=True)
        return connection

    def _await(self, calls: dict[HostConnection, Future[Any]]) -> None:
        for connection, call in calls.items():
            error = call.exception()
            if error is None:
                self._note_problem(connection.session.host, "")
            elif not isinstance(error, HostUnreachable | OutcomeUnknown):
                self._note_problem(connection.session.host, f"its last refresh failed: {error}")

    def _note_problem(self, host: str, problem: str) -> None:
        if self._problems.get(host, "") != problem:
            self._problems[host] = problem
            self._core.announce_presence(host)

    def _try(self, host: str, step: Callable[[str], R]) -> R | None:
        """One host's trouble is shown on that host, and holds up no other."""
        try:
            return step(host)
        except UnknownHost:
            raise
        except SteadError as error:
            connection = self._core.connections.get(host)
            if connection is None or error.message != connection.session.refusal().message:
                self._note_problem(host, error.message.removeprefix(f"Host {host} is unreachable: ").rstrip("."))
            return None

    def _connection(self, host: str) -> HostConnection:
        if host != LOCAL_HOST:
            self._drop_outdated_links()
        if connection := self._core.connections.get(host):
            return connection
        if host == LOCAL_HOST:
            self._core.add_host(host)
        self.require(host)
        with self._linking:
            connection = self._core.connection(host)
        self._note_problem(host, "")
        return connection

    def _drop_outdated_links(self) -> None:
        with self._linking:
            if self.links.is_outdated:
                for host in self._core.connections.keys() - {LOCAL_HOST}:
                    self._core.disconnect(host)
                self.links.close()

    def _names_in_use(self) -> builtins.list[str]:
        """Leaves out the local host until it has been used, so that a desktop with only remote hosts starts none."""
        has_state = any((self._home / sign).exists() for sign in ("host/registry.db", "trash"))
        unused = not has_state and not self._core.rows.tombstones(LOCAL_HOST)
        return [host.name for host in self.list() if not (host.name == LOCAL_HOST and unused and not host.observed_at)]

    def _view(self, name: str, seen_at: float | None) -> Host:
        problem = self._problems.get(name, "")
        if connection := self._core.connections.get(name):
            session, follower = connection.session, connection.follower
            seen_at = max(seen_at or 0, follower.current_at or 0) or None
            problem = follower.problem or problem or session.reason
            return Host(name, session.presence, connection.is_reachable, moment(seen_at), problem)
        if problem:
            return Host(name, Presence.UNREACHABLE, False, moment(seen_at), problem)
        # This process has not asked, but another may have heard from it just now.
        just_seen = seen_at is not None and 0 <= time.time() - seen_at < SILENCE_LIMIT_S + SAVE_SEEN_S
        return Host(name, Presence.UNKNOWN, just_seen, moment(seen_at))
