"""Streams from watchdog's inotify reader, which behave as those of FSEvents do: they cover ignored folders too.

Watchdog's observer would leave a new folder unwatched at the kernel's limit without telling, and holds every event
back for half a second when a file is moved out. So the trees are walked here.
"""

import errno
import os
import threading

from watchdog.observers.inotify_c import CallbackId, InotifyEvent, InotifyFD, Mask, WatchDescriptor

from stead.hostnode.machine import inotify
from stead.hostnode.machine.disk import list_folder
from stead.hostnode.observation.streams.contract import Sink


class LinuxStreams:
    name = "watchdog on inotify"

    def __init__(self) -> None:
        self.reader = InotifyFD()
        self.reader.start()
        self.watches_left = threading.Semaphore(inotify.default_budget())

    def spelling_of(self, folder: str) -> str:
        return os.path.realpath(folder, strict=True)

    def open(self, roots: list[str], sink: Sink) -> "_Stream":
        return _Stream(self, roots, sink)

    def close(self) -> None:
        self.reader.stop()
        self.reader.join()


class _Stream:
    def __init__(self, system: LinuxStreams, roots: list[str], sink: Sink) -> None:
        self._system, self._roots, self._sink = system, roots, sink
        self._id = CallbackId(id(self))
        self._lock = threading.RLock()
        self._folders: dict[WatchDescriptor, str] = {}
        with self._lock:
            try:
                for root in roots:
                    self._watch_tree(root)
            except OSError:
                self.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._roots = []
            self._forget(list(self._folders))

    def on_event(self, event: InotifyEvent) -> None:
        with self._lock:
            if (folder := self._folders.get(event.wd)) is None:
                return
            if not event.name:
                if folder in self._roots and (event.is_move_self or event.is_delete_self):
                    self._sink.on_end()
                return
            path = f"{folder}/{os.fsdecode(event.name)}"
            if event.is_directory and event.is_moved_from:
                self._forget([wd for wd, each in self._folders.items() if f"{each}/".startswith(f"{path}/")])
            elif event.is_directory and not event.is_delete:
                self._follow(path)
            self._sink.on_change(path, event.is_directory)

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        with self._lock:
            if folder := self._folders.pop(wd, None):
                self._system.watches_left.release()
                if folder in self._roots:
                    self._sink.on_end()

    def on_queue_overflow(self) -> None:
        with self._lock:
            if self._roots:
                self._sink.on_end()  # folders may have come and gone

    def on_events_lost(self) -> None:
        """Follows `on_queue_overflow`."""

    def _follow(self, folder: str) -> None:
        try:
            for watched in self._watch_tree(folder):  # each may have changed before its watch began
                self._sink.on_change(watched, True)
        except OSError:
            self._sink.on_end()
            self.close()

    def _watch_tree(self, top: str) -> list[str]:
        pending, watched = [top], []
        while pending:
            if self._watch(folder := pending.pop()):
                watched.append(folder)
                pending += (found.path for found in list_folder(folder) if found.is_dir(follow_symlinks=False))
        return watched

    def _watch(self, folder: str) -> bool:
        """False if it is gone or unreadable. Its parent tells when that changes."""
        reader, mask = self._system.reader, Mask(inotify.CHANGES | inotify.NOT_A_LINK)
        try:
            # A folder that is already watched must not be given this callback again, or the library warns.
            with reader._lock:
                watch = reader._get_or_create_watch(os.fsencode(folder), mask)
                if watch.wd < 0:
                    return False
                watch.callbacks[self._id] = self
        except (FileNotFoundError, NotADirectoryError):
            return False
        if watch.wd not in self._folders and not self._system.watches_left.acquire(blocking=False):
            reader.remove_callbacks([(watch.wd, self._id)])
            raise OSError(errno.ENOSPC, "Too many folders to watch")
        self._folders[watch.wd] = folder
        return True

    def _forget(self, descriptors: list[WatchDescriptor]) -> None:
        self._system.reader.remove_callbacks([(wd, self._id) for wd in descriptors])
        for wd in descriptors:
            del self._folders[wd]
            self._system.watches_left.release()
