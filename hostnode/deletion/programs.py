"""The programs that a delete stops, and those that it leaves in a folder that has gone."""

import os
import socket
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from stead.actors.state.paths import is_within
from stead.hostnode.processes.descendants import Descendants
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.preview import Asker

_NAMED_AT_MOST = 12
_READS, _WRITES = (0,), (1, 2)


class Programs:
    """Ask `left_running_by` first: what it finds is stopped, so `working_in` leaves that out."""

    def __init__(self, asker: Asker | None) -> None:
        self._asker = asker.pid if asker and asker.machine == socket.gethostname() else None
        self._stopped: set[int] = set()
        self._folders: dict[psutil.Process, str] | None = None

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
            self._folders = _working_folders()
        inside = [each for each, cwd in self._folders.items() if is_within(cwd, folder)]
        return _names(each for each in inside if each.pid not in self._stopped and not self._is_no_news(each))

    def _is_no_news(self, process: psutil.Process) -> bool:
        try:
            if _is_the_hosts_git(process):
                return True
            if self._asker is None:
                return False
            asker = psutil.Process(self._asker)
            return process in (asker, *asker.parents()) or _is_piped_to(process, asker)
        except psutil.Error:
            return not process.is_running()


def _working_folders() -> dict[psutil.Process, str]:
    folders = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and (folder := process.cwd()):
                folders[process] = folder
    return folders


def _is_the_hosts_git(process: psutil.Process) -> bool:
    """Or something that it started, such as a filter."""
    return any((each.name(), each.ppid()) == ("git", os.getpid()) for each in (process, *process.parents()))


def _is_piped_to(process: psutil.Process, asker: psutil.Process) -> bool:
    """The other parts of the asker's pipeline. Only Linux shows this."""
    return bool(_pipes(process, _READS) & _pipes(asker, _WRITES) or _pipes(process, _WRITES) & _pipes(asker, _READS))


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
