"""Finds and ends all that some commands started, and nothing else.

A process belongs to a command if it descends from that command's keeper, or carries its inherited mark: that is how it
is found after the keeper was killed. Another keeper that a command happened to start is shared by others, as is what
has another mark, such as a host node on demand. Those and all below them are left alone.

Only Linux lets a keeper adopt orphans. Elsewhere the mark is in the environment, which macOS hides for Apple's own
programs, so sessions count as well.
"""

import os
import resource
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum, auto
from functools import cache

import psutil

from stead.hostnode.processes.channel import ID_VARIABLE, KEEPER_TITLE
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.sessions import session_mates
from stead.hostnode.processes.tracked import TrackedProcess

_KILL_LIMIT_S = 5.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.002, 0.1


class _Lineage(Enum):
    OURS = auto()
    UNKNOWN = auto()
    SHARED = auto()


class Descendants:
    def __init__(self, processes: Iterable[TrackedProcess]) -> None:
        self._processes = list(processes)
        self._ids = {process.id for process in self._processes}
        self._marks = {wire.inherited_mark(process_id) for process_id in self._ids}
        self._known: set[psutil.Process] = set()  # so that one is not lost when its parent ends

    def end(self, grace_s: float) -> list[int]:
        """Returns the pids that outlasted KILL: another user's, or stuck in the kernel."""
        kill_at = time.monotonic() + grace_s
        asked: set[psutil.Process] = set()
        pause_s, was_empty = _FIRST_PAUSE_S, False
        while not all(process.state.left_nothing for process in self._processes):
            members = self.look()[0]
            is_empty = not members and not any(process.record.is_live for process in self._processes)
            # One look can miss a process that forks and exits while the table is being read.
            if (is_empty and was_empty) or time.monotonic() > kill_at + _KILL_LIMIT_S:
                return [member.pid for member in members]
            if time.monotonic() >= kill_at and asked:
                _signal(members, signal.SIGKILL)
            elif asked.isdisjoint(members):  # what a process starts while it cleans up is part of that
                _signal(members, signal.SIGTERM)
                _signal(members, signal.SIGCONT)
                asked.update(members)
            time.sleep(pause_s)
            pause_s, was_empty = min(2 * pause_s, _LONGEST_PAUSE_S), is_empty
        return []

    def dismiss_keepers(self) -> None:
        if any(process.has_keeper and not process.state.left_nothing for process in self._processes):
            _signal(self.look()[1], signal.SIGKILL)

    def look(self) -> tuple[list[psutil.Process], list[psutil.Process]]:
        """The members, parents first so that none goes on to its next step, and the keepers."""
        children = _TABLE.read()
        if sys.platform != "linux":
            self._known.update(self._walk(dict(children))[0])
            everyone = [process for siblings in children.values() for process in siblings]
            self._known |= session_mates(self._processes, self._known, everyone)
        return self._walk(children)

    def _walk(self, children: dict[int, list[psutil.Process]]) -> tuple[list[psutil.Process], list[psutil.Process]]:
        members, keepers = [], []
        keeper_pids = {process.state.keeper_pid for process in self._processes}
        pending = [(process, _Lineage.UNKNOWN) for process in children.pop(0, [])]
        for process, lineage in pending:
            is_ours = lineage is _Lineage.OURS or (
                lineage is _Lineage.UNKNOWN and (process in self._known or _mark_of(process.pid) in self._marks)
            )
            if process.pid == os.getpid():
                lineage = _Lineage.SHARED if is_ours else lineage
            elif is_ours or process.pid in keeper_pids:
                arguments = _arguments(process)
                if arguments[-2:-1] == [KEEPER_TITLE] and arguments[-1] in self._ids:
                    keepers.append(process)
                    lineage = _Lineage.OURS
                elif arguments[-2:-1] == [KEEPER_TITLE] or _mark_of(process.pid) not in {None, *self._marks}:
                    lineage = _Lineage.SHARED
                elif is_ours:
                    members.append(process)
                    lineage = _Lineage.OURS
            pending += [(child, lineage) for child in children.pop(process.pid, [])]
        return members, keepers


def marked_pids(process_ids: Iterable[str]) -> dict[int, str]:
    """Each pid that carries the mark of one of those commands, with its id. Far cheaper than a walk of the tree."""
    ids: dict[int | None, str] = {wire.inherited_mark(process_id): process_id for process_id in process_ids}
    return {pid: owner for pid in filter(None, psutil.pids()) if (owner := ids.get(_mark_of(pid)))}


def _mark_of(pid: int) -> int | None:
    try:
        if sys.platform == "linux":
            limit = resource.prlimit(pid, wire.RLIMIT_LOCKS)[0]
            return limit if limit in wire.INHERITED_MARKS else None
        else:
            return wire.inherited_mark(psutil.Process(pid).environ()[ID_VARIABLE])
    except (OSError, psutil.Error, KeyError, ValueError):
        return None


def _children_by_parent() -> dict[int, list[psutil.Process]]:
    """A process whose parent is not listed counts as a child of 0."""
    parents = {}
    for pid in filter(None, psutil.pids()):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            with process.oneshot():
                # A process whose first thread has exited shows as a zombie while its others run.
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    parents[pid] = (process, process.ppid())
    children = defaultdict(list)
    for process, parent in parents.values():
        children[parent if parent in parents else 0].append(process)
    return children


class SharedTable:
    """The system's processes, read once for all who are waiting. Stopping many at once would else starve the host."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._coming = cache(_children_by_parent)

    def read(self) -> dict[int, list[psutil.Process]]:
        """By their parents, from a reading that began after this call did."""
        reading = self._coming
        with self._turn:
            if reading is self._coming:
                self._coming = cache(_children_by_parent)
            return dict(reading())


_TABLE = SharedTable()


def _arguments(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def _signal(processes: Collection[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):  # psutil compares start times first, so a reused pid is not signalled
            process.send_signal(number)
