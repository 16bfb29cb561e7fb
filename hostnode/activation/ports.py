"""Gives each workspace a block of ten ports."""

import errno
import socket
import threading
import zlib
from collections.abc import Iterator
from itertools import chain

from stead.hostnode.runtime.registry import Records
from stead.messages.workspace import WorkspaceRecord

BLOCK_PORTS = 10

# Few programs default to a port in the first range, and no system picks outgoing ports from it.
_PREFERRED = range(20_000, 32_000, BLOCK_PORTS)
_OTHERS = (range(10_100, 20_000, BLOCK_PORTS), range(65_520, 32_000, -BLOCK_PORTS))


class Ports:
    """A block is held for as long as its workspace has a record, so a delete releases it."""

    def __init__(self, workspaces: Records[WorkspaceRecord]) -> None:
        self._workspaces = workspaces
        self._lock = threading.Lock()
        self._holders = {
            record.activation.port: workspace_id
            for workspace_id, record in workspaces.all().items()
            if record.activation and record.activation.port
        }

    def assign(self, workspace_id: str, earlier: int | None = None) -> int | None:
        """The block's first port; None if every block is held or in use. Its `earlier` one may be in its own use."""
        with self._lock:
            for first in chain([earlier] if earlier else [], _candidates(workspace_id)):
                holder = self._holders.get(first, workspace_id)
                is_held = holder != workspace_id and self._workspaces.get(holder)
                if not is_held and (first == earlier or all(map(_is_free, range(first, first + BLOCK_PORTS)))):
                    self._holders[first] = workspace_id
                    return first
        return None


def _candidates(workspace_id: str) -> Iterator[int]:
    """The start depends on the id, so that other hosts on this machine seldom collide."""
    start = zlib.crc32(workspace_id.encode()) % len(_PREFERRED)
    return chain(_PREFERRED[start:], _PREFERRED[:start], *_OTHERS)


def _is_free(port: int) -> bool:
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.bind(("", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True
