"""The programs that a delete stops, and those that it leaves in a folder that has gone."""

import os
import socket
import stat
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from stead.actors.state.paths import is_within
from stead.hostnode.machine.working_folders import working_folders
from stead.hostnode.processes.descendants import Descendants
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.preview import Asker

_NAMED_AT_MOST = 12
_PIPELINE_START_S = 0.25
_READS, _WRITES = (0,), (1, 2)


class Programs:
    """Ask `left_running_by` first: what it finds is stopped, so `working_in` leaves that out."""

    def __init__(self, asker: Asker | None) -> None:
        self._asker = asker.pid if asker and asker.machine == socket.gethostname() else None
        self._stopped: set[int] = set()
        self._folders: dict[int, str] | None = None

    def left_running_by(self, commands: Sequence[TrackedProcess]) -> list[str]:
        """All that a stop of these commands ends, but for what the name of a running one stands for."""
        if not (unsettled := [command for command in commands if not command.state.left_nothing]):
            return []
        members, keepers = Descendants(unsettled).look()
        self._stopped.update(process.pid for process in (*members, *keepers))
        live = {command.state.keeper_pid for command in unsettled if command.record.is_live}
        # A keeper's oldest child is its command, which leads a session. The others are orphans that it took in.
        oldest: dict[int, tuple[float, int]] = {}
        sessions = {}
        for member in members:
            with suppress(psutil.Error, OSError):
                sessions[member] = os.getsid(member.pid)
                if (parent := member.ppid()) in live:
                    born = member.create_time(), member.pid
                    oldest[parent] = min(born, oldest.get(parent, born))
        named = {pid for _, pid in oldest.values()}
        return _names(member for member, session in sessions.items() if session not in named)

    def working_in(self, folder: Path) -> list[str]:
        if self._folders is None:
            self._folders = working_folders()
        inside = []
        for pid, cwd in self._folders.items():
            if cwd.startswith(str(folder)) and is_within(cwd, folder):
                with suppress(psutil.Error):
                    inside.append(psutil.Process(pid))
        strangers = {each for each in inside if each.pid not in self._stopped and not _is_the_hosts_git(each)}
        if strangers and self._asker is not None:
            with suppress(psutil.Error):
                asker = psutil.Process(self._asker)
                strangers -= {*asker.parents(), *_pipeline_of(asker, strangers)}
        return _names(each for each in inside if each in strangers)


def _is_the_hosts_git(process: psutil.Process) -> bool:
    """Or something that it started, such as a filter."""
    try:
        return any((each.name(), each.ppid()) == ("git", os.getpid()) for each in (process, *process.parents()))
    except psutil.Error:
        return not process.is_running()


def _pipeline_of(asker: psutil.Process, others: set[psutil.Process]) -> list[psutil.Process]:
    pipeline = [asker]
    for member in pipeline:
        pipeline += [each for each in others.difference(pipeline) if _are_piped(each, member)]
    return pipeline


def _are_piped(one: psutil.Process, other: psutil.Process) -> bool:
    """Only Linux shows pipes. Elsewhere this goes by how a shell starts a pipeline: as its children, in one group."""
    if sys.platform == "linux":
        return bool(_pipes(one, _READS) & _pipes(other, _WRITES) or _pipes(one, _WRITES) & _pipes(other, _READS))
    try:
        is_same_job = (one.ppid(), os.getpgid(one.pid)) == (other.ppid(), os.getpgid(other.pid))
        # A script's background jobs are in its group too, but were started earlier.
        return is_same_job and abs(one.create_time() - other.create_time()) < _PIPELINE_START_S
    except (psutil.Error, OSError):
        return False


def _pipes(process: psutil.Process, descriptors: Collection[int]) -> set[int]:
    found = set()
    for descriptor in descriptors:
        with suppress(OSError):
            if stat.S_ISFIFO((status := os.stat(f"/proc/{process.pid}/fd/{descriptor}")).st_mode):
                found.add(status.st_ino)
    return found


def _names(processes: Iterable[psutil.Process]) -> list[str]:
    """Without their arguments, which may hold secrets."""
    names = []
    for process in processes:
        with suppress(psutil.Error):
            names.append(f"{process.name()} (pid {process.pid})")
    if len(names) > _NAMED_AT_MOST:
        return [*names[:_NAMED_AT_MOST], f"{len(names) - _NAMED_AT_MOST} more"]
    return names
