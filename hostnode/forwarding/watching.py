"""Keeps each process's record up to date with the ports that it, or anything that it started, listens on."""

import time
from collections import defaultdict
from contextlib import suppress

from stead.hostnode.forwarding.listeners import LOOPBACK_ADDRESSES, listening_sockets, socket_inodes
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.forwarding import MAX_LISTED_PORTS

_REST_S = 1.0
_LONGEST_REST_S = 30.0
_SHARE_OF_A_CORE = 0.003


class PortWatcher:
    """On Linux a look is one question to the kernel, and only a socket that is new leads to a search for its owner."""

    def __init__(self, table: ProcessTable) -> None:
        self.rest_s = _REST_S
        self._table = table
        self._owners: dict[int, str | None] = {}  # by inode; None for another program's

    def look(self) -> None:
        began_s = time.thread_time()
        running = [process for process in self._table.all() if process.has_keeper and not process.state.left_nothing]
        ports = self._find(running) if running else {}
        for process in self._table.all():  # anew, since one may have been to the trash meanwhile
            process.note_listening(tuple(sorted(ports.get(process.id, ()))[:MAX_LISTED_PORTS]))
        self.rest_s = min(max((time.thread_time() - began_s) / _SHARE_OF_A_CORE, _REST_S), _LONGEST_REST_S)

    def _find(self, running: list[TrackedProcess]) -> dict[str, set[int]]:
        if (sockets := listening_sockets()) is None:
            return _ask_each(running)
        if sockets.keys() - self._owners.keys():
            held = {inode: owner for pid, owner in _marked(running).items() for inode in socket_inodes(pid)}
            self._owners = {inode: held.get(inode) for inode in sockets}
        ports = defaultdict(set)
        for inode, port in sockets.items():
            if owner := self._owners[inode]:
                ports[owner].add(port)
        return ports


def _ask_each(running: list[TrackedProcess]) -> dict[str, set[int]]:
    import psutil

    ports = defaultdict(set)
    for pid, owner in _marked(running).items():
        with suppress(psutil.Error):
            for each in psutil.Process(pid).net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr.ip in LOOPBACK_ADDRESSES:
                    ports[owner].add(each.laddr.port)
    return ports


def _marked(running: list[TrackedProcess]) -> dict[int, str]:
    from stead.hostnode.processes.descendants import marked_pids  # psutil is slow to import

    return marked_pids(process.id for process in running)
