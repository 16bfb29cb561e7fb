"""Starts this machine's host when it is needed, and replaces one that is older or cannot act as its caller."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stead.actors.links.local import LocalClientLink
from stead.actors.state.home import variable_for
from stead.actors.state.host_lock import running_host, stop_host
from stead.actors.state.inheritance import own_ceiling
from stead.desktopnode.storage.journal import Journal
from stead.desktopnode.sync.connection import HostConnection
from stead.messages import codec
from stead.messages.errors import (
    BadMessage,
    Failure,
    HostRunning,
    HostUnreachable,
    OutcomeUnknown,
    SteadError,
    TimedOut,
)
from stead.messages.protocol import Hello, HostInfo
from stead.messages.status import Presence
from stead.messages.version import VERSION

DEFAULT_COMMAND = (sys.executable, "-X", "utf8", "-P", "-m", "stead.hostnode.on_demand")

# The broker's login, and the mark by which stopping the command that started this host would stop the host too.
# A shell's own temporary folder may go when that shell does.
_NOT_INHERITED = ("STEAD_NATS_", "STEAD_PROCESS_ID", "TMPDIR")
_START_TIMEOUT_S = 30.0
_POLL_S = 0.005
_BUSY_WAIT_S = 30.0
_BUSY_POLL_S = 0.05


class LocalHost:
    def __init__(self, home: Path, command: Sequence[str], journal: Journal) -> None:
        self._home = home
        self._command = command
        self._journal = journal
        self._lock = threading.RLock()
        self._version_checked = False

    def ensure(self, connection: HostConnection) -> None:
        """Returns once it answers, or is there and will not. Of several hosts started at once, the lock admits one."""
        if self._version_checked and connection.is_reachable:
            return
        with self._lock:
            if is_first := not self._version_checked:
                self._replace_if_older(connection)
                self._version_checked = True
            self._await_answer(connection)
            if is_first:
                self.replace_if_short(connection, for_a_change=False)

    def replace_if_short(self, connection: HostConnection, *, for_a_change: bool) -> None:
        """A host cannot give a program more than it has itself. It is replaced only between others' changes."""
        deadline = time.monotonic() + (_BUSY_WAIT_S if for_a_change else 0)
        while connection.is_reachable and _falls_short(connection.session.info, for_a_change):
            with self._lock, suppress(HostUnreachable, OutcomeUnknown):
                holder = running_host(self._home)
                if not (holder and holder.on_demand and holder.version == VERSION):
                    return
                # Asked again, since another caller may have replaced it by now.
                if _falls_short(info := connection.send(Hello()).result(), for_a_change) and not info.is_busy:
                    stop_host(self._home, holder)
                    connection.session.on_disconnected("it is being replaced")
                    deadline = 0
            self._await_answer(connection)
            if time.monotonic() > deadline:
                return
            time.sleep(_BUSY_POLL_S)

    def _await_answer(self, connection: HostConnection) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        with self._lock:
            while not _has_answer(connection):
                if running_host(self._home) is None:
                    self._start(deadline)
                elif connection.session.is_silent:
                    return
                self._pause(connection, deadline)

    def _replace_if_older(self, connection: HostConnection) -> None:
        holder = running_host(self._home)
        if holder and holder.on_demand and _is_older(holder.version):
            stop_host(self._home, holder)
            connection.session.on_disconnected("it is being replaced")

    def _start(self, deadline: float) -> None:
        import subprocess

        environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        try:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=environment | variable_for(self._home),
                start_new_session=True,
            )
        except OSError as error:
            raise HostUnreachable(f"The local host cannot be started: {error}", hint="stead-host serve") from error
        with process:
            try:
                # The host closes its standard output once it serves.
                report, _ = process.communicate(timeout=deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                process.kill()
                raise _not_started() from None
        if report:
            with suppress(BadMessage):
                failure = codec.decode(report, Failure)
                if failure.code == HostRunning.code:
                    return
                raise SteadError.from_failure(failure)
        if running_host(self._home) is None:
            raise HostUnreachable("The local host ended as soon as it started.", hint="stead-host serve")

    def _pause(self, connection: HostConnection, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise _not_started()
        assert isinstance(connection.session.link, LocalClientLink)
        connection.session.link.retry_now()
        with suppress(TimedOut):
            self._journal.wait_until(lambda: _has_answer(connection), _POLL_S)


def _has_answer(connection: HostConnection) -> bool:
    return connection.session.presence in (Presence.REACHABLE, Presence.INCOMPATIBLE)


def _falls_short(info: HostInfo | None, for_a_change: bool) -> bool:
    """Two callers may each have something that the other lacks. Their listings must not restart the host in turn."""
    if not (info and info.ceiling):
        return False
    own = own_ceiling()
    would_gain = info.ceiling.should_yield_to(own)
    return info.is_uninstalled or (would_gain and (for_a_change or not own.should_yield_to(info.ceiling)))


def _not_started() -> HostUnreachable:
    return HostUnreachable(f"The local host has not started in {_START_TIMEOUT_S:g} s.", hint="stead-host serve")


def _is_older(version: str) -> bool:
    """In PEP 440's order, where 0.2.0.dev0 comes before 0.2.0. A version that has no place in it is left running."""
    if version == VERSION:
        return False
    from packaging.version import InvalidVersion, Version

    try:
        return Version(version) < Version(VERSION)
    except InvalidVersion:
        return False
