"""One source of events and one budget of watches, shared by everything that is observed."""

import errno
import os
import selectors
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from stead.hostnode.machine import inotify
from stead.hostnode.machine.settings import WatcherName
from stead.hostnode.observation.scope import within
from stead.hostnode.observation.streams.watcher import open_stream_watcher

_EXHAUSTED_FOR_S = 600.0
_STREAM_BUDGET = 500_000  # in a stream, a folder costs only memory

Folder = tuple[str, str]  # the label that its events carry, and its place on disk


class OutOfWatches(Exception):
    pass


class Watcher(Protocol):
    used_at: float  # the least recently used gives up its watches first
    displaces_before: float  # it may take the watches of those last used before this

    def on_event(self, label: str, name: str, is_folder: bool) -> None:
        """Must only take a note. With no name, the watched folder itself has gone or moved."""

    def on_events_lost(self) -> None: ...


class WatchSet:
    """The watches of one watcher. Once closed it stays closed, so an open one has had no gap."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.labels: dict[int, str] = {}
        self.alone = (self,)  # shared by all its watches, of which there may be 100,000
        self.is_open = True

    @property
    def is_live(self) -> bool:
        return self.is_open and bool(self.labels)


class Watches:
    def __init__(self, kind: WatcherName, budget: int | None, markers_dir: Path) -> None:
        self.source = ""  # its name, if there is one
        self._kind = kind
        self._markers_dir = markers_dir
        usual_budget = inotify.default_budget() if kind == "inotify" else _STREAM_BUDGET
        self._budget = usual_budget if budget is None else budget
        # Inotify queues an event before the call that caused it returns, so it is never behind.
        self._catch_up: Callable[[], set[int]] = set
        self._exhausted = (0, 0.0)  # how many the kernel allowed, and until when that is believed
        self._kernel: inotify.Inotify | None = None
        self._lock = threading.RLock()
        self._sets: set[WatchSet] = set()
        # A folder has one descriptor, however many watch it: a worktree can lie inside another.
        self._holders: dict[int, tuple[WatchSet, ...]] = {}
        self._reader: tuple[threading.Thread, int] | None = None

    def start(self) -> None:
        if self._budget and (kernel := self._open()):
            self._kernel = kernel
            stop_signal, stop_switch = os.pipe()
            thread = threading.Thread(target=self._read, args=(kernel, stop_signal), name="watcher", daemon=True)
            self._reader = thread, stop_switch
            thread.start()

    def stop(self) -> None:
        if self._reader:
            (thread, stop_switch), self._reader = self._reader, None
            os.write(stop_switch, b"\0")
            thread.join()
            os.close(stop_switch)
        with self._lock:
            if self._kernel:
                self._kernel.close()
            self._kernel = None

    def catch_up(self, watchers: Collection[Watcher]) -> None:
        """Afterwards these have heard of every earlier change, or that events were lost."""
        behind = self._catch_up()
        with self._lock:
            self._drain()
            in_doubt = {held.watcher for descriptor in behind for held in self._holders.get(descriptor, ())}
            for watcher in in_doubt.intersection(watchers):
                watcher.on_events_lost()

    def reach(self, watcher: Watcher) -> int:
        """How many more watches it could get."""
        with self._lock:
            yielding = sum(len(held.labels) for held in self._displaceable(watcher))
            return self._limit() - len(self._holders) + yielding

    def cover(self, held: WatchSet, scope: frozenset[str], folders: Iterable[Folder]) -> list[str]:
        """Makes `folders` the watched ones within the scope. Returns the labels that were not watched until now.

        Each is watched before the next is asked for, so a walk that lists a folder after yielding it misses nothing.
        """
        kept, added = set(), []
        for label, place in folders:
            with self._lock:
                if (descriptor := self._add(held, place)) is not None:
                    kept.add(descriptor)
                    if held.labels.get(descriptor) != label:
                        held.labels[descriptor] = sys.intern(label)
                        added.append(label)
        inside = within(scope)
        with self._lock:
            for descriptor in [d for d, label in held.labels.items() if d not in kept and inside(label)]:
                self._remove(held, descriptor)
        return added

    def close(self, held: WatchSet) -> None:
        with self._lock:
            held.is_open = False
            self._sets.discard(held)
            for descriptor in list(held.labels):
                self._remove(held, descriptor)
            held.labels.clear()  # frees the table, which removing entries does not

    def _open(self) -> inotify.Inotify | None:
        if self._kind == "inotify":
            kernel = inotify.open_inotify()
            self.source = "inotify" if kernel else ""
            return kernel
        if streams := open_stream_watcher(self._markers_dir):
            self.source, self._catch_up = streams.name, streams.catch_up
        return streams

    def _drain(self) -> None:
        with self._lock:
            for descriptor, mask, _, name in self._kernel.read(0) if self._kernel else ():
                self._deliver(descriptor, mask, name)

    def _read(self, kernel: inotify.Inotify, stop_signal: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(kernel.fileno(), selectors.EVENT_READ)
            selector.register(stop_signal, selectors.EVENT_READ)
            while all(key.fd != stop_signal for key, _ in selector.select()):
                self._drain()
                time.sleep(0.001)  # in a storm, read in batches and leave the lock to others
        os.close(stop_signal)

    def _deliver(self, descriptor: int, mask: int, name: str) -> None:
        if mask & inotify.OVERFLOW:
            for held in self._sets if descriptor < 0 else self._holders.get(descriptor, ()):
                held.watcher.on_events_lost()
        elif name or mask & inotify.FOLDER_LEFT:
            for held in self._holders.get(descriptor, ()):
                held.watcher.on_event(held.labels[descriptor], name, bool(mask & inotify.IS_FOLDER))
                if mask & inotify.WATCH_ENDED:
                    self._remove(held, descriptor)

    def _add(self, held: WatchSet, place: str) -> int | None:
        if not held.is_open or self._kernel is None:
            raise OutOfWatches
        try:
            descriptor = self._kernel.add_watch(place, inotify.CHANGES)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                return None  # its parent's watch tells when that changes
            if error.errno == errno.ENOSPC:
                self._exhausted = len(self._holders), time.monotonic() + _EXHAUSTED_FOR_S
            raise OutOfWatches from error
        holders = self._holders.get(descriptor, ())
        if held not in holders:
            self._sets.add(held)
            self._holders[descriptor] = (*holders, held) if holders else held.alone
        while len(self._holders) > self._limit():
            victim = min(self._displaceable(held.watcher), key=lambda other: other.watcher.used_at, default=held)
            if victim is held:
                held.labels.setdefault(descriptor, "")
                self.close(held)
                raise OutOfWatches
            self.close(victim)
        return descriptor

    def _remove(self, held: WatchSet, descriptor: int) -> None:
        del held.labels[descriptor]
        if others := tuple(other for other in self._holders.pop(descriptor) if other is not held):
            self._holders[descriptor] = others
        elif self._kernel:
            with suppress(OSError):  # the kernel has already dropped the watch of a deleted folder
                self._kernel.rm_watch(descriptor)

    def _limit(self) -> int:
        allowed, until = self._exhausted
        return min(self._budget if self._kernel else 0, allowed if time.monotonic() < until else self._budget)

    def _displaceable(self, watcher: Watcher) -> list[WatchSet]:
        others = (held for held in self._sets if held.watcher is not watcher)
        return [held for held in others if held.watcher.used_at < watcher.displaces_before]
