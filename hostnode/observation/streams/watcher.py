"""Watching single folders, as with inotify, on top of streams that cover whole trees and lag behind the disk."""

import errno
import itertools
import logging
import os
import shutil
import stat
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.inotify import Event
from stead.hostnode.observation.identity import identity_of
from stead.hostnode.observation.streams.contract import System
from stead.hostnode.observation.streams.tree import Tree

log = logging.getLogger(__name__)

_MARKER_WAIT_S = 1.0


def open_stream_watcher(markers_dir: Path) -> "StreamWatcher | None":
    try:
        return StreamWatcher(_open_system(), markers_dir)
    except (ImportError, OSError) as error:
        log.warning("Worktrees will be polled, because watchdog cannot watch here: %s", error)
        return None


def _open_system() -> System:
    if sys.platform == "darwin":
        from stead.hostnode.observation.streams.macos import MacStreams

        return MacStreams()
    if sys.platform == "linux":
        from stead.hostnode.observation.streams.linux import LinuxStreams

        return LinuxStreams()
    raise OSError(errno.ENOSYS, "It is used on macOS and Linux only")


class StreamWatcher:
    """Used by one thread at a time, but for `catch_up`.

    Every stream also covers a folder of markers in the state folder, so nothing is written among the user's files.
    """

    def __init__(self, system: System, markers_dir: Path) -> None:
        self.name = system.name
        self._system = system
        self._markers_dir = markers_dir
        # A stream may begin with events from just before its start, such as the markers of an earlier host.
        self._numbers = itertools.count(time.time_ns())
        self._descriptors = itertools.count()
        self._trees: dict[str, Tree] = {}  # the latest at each root
        self._watched: dict[int, tuple[Tree, str]] = {}
        self._events: list[Event] = []
        self._queueing = threading.Lock()
        self._signal, self._switch = os.pipe()  # holds a byte while there are events

    def add_watch(self, path: str, mask: int) -> int:
        if not stat.S_ISDIR((found := os.stat(path)).st_mode):
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
        folder = self._system.spelling_of(path)
        tree = self._tree_around(folder, found.st_dev) or self._open_tree(folder)
        descriptor = tree.add(folder, next(self._descriptors))
        self._watched[descriptor] = tree, folder
        return descriptor

    def rm_watch(self, wd: int) -> None:
        tree, folder = self._watched.pop(wd)
        tree.remove(folder)
        if tree.is_unused:
            tree.stream.close()
            if self._trees.get(tree.root) is tree:
                del self._trees[tree.root]

    def read(self, timeout: int) -> list[Event]:
        with self._queueing:
            events, self._events = self._events, []
            if events:
                os.read(self._signal, 1)
            return events

    def fileno(self) -> int:
        return self._signal

    def close(self) -> None:
        for descriptor in list(self._watched):
            self.rm_watch(descriptor)
        self._system.close()
        os.close(self._signal)
        os.close(self._switch)
        shutil.rmtree(self._markers_dir, ignore_errors=True)

    def catch_up(self) -> set[int]:
        """Waits until every earlier change can be read. Returns the watches for which that could not be shown."""
        heard_before = {tree: tree.events_heard for tree in list(self._trees.values()) if _is_sound(tree)}
        if not heard_before:
            return set()
        number, device, deadline = next(self._numbers), None, time.monotonic() + _MARKER_WAIT_S
        marker = self._markers_dir / str(number)
        with suppress(OSError):
            self._markers_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker.touch()
            device = marker.stat().st_dev
        behind = set()
        for tree, heard in heard_before.items():
            # Nothing promises an order between the events of two volumes.
            if not tree.identity or tree.identity[0] != device:
                behind.update(tree.descriptors())
            elif not tree.reaches(number, max(0.0, deadline - time.monotonic())):
                behind.update(tree.descriptors())
                if tree.events_heard == heard:  # not busy but deaf
                    tree.on_end()
        with suppress(OSError):
            marker.unlink()
        return behind

    def _tree_around(self, folder: str, device: int) -> Tree | None:
        while folder:
            if (tree := self._trees.get(folder)) and _is_sound(tree) and tree.identity and tree.identity[0] == device:
                return tree
            folder = folder.rpartition("/")[0]
        return None

    def _open_tree(self, root: str) -> Tree:
        try:
            self._markers_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            markers = self._system.spelling_of(str(self._markers_dir))
        except OSError as error:  # which must not pass for a complaint about the root
            raise OSError(errno.EIO, f"No folder for markers: {error}") from error
        tree = self._trees[root] = Tree(self._system, root, markers, self._emit)
        return tree

    def _emit(self, events: list[Event]) -> None:
        with self._queueing:
            if events and not self._events:
                os.write(self._switch, b"\0")
            self._events += events


def _is_sound(tree: Tree) -> bool:
    """Ends one whose root has been replaced, which the stream may tell late or not at all."""
    if identity_of(tree.root) != tree.identity:
        tree.on_end()
    return not tree.has_ended
