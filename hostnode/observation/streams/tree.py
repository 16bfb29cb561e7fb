"""One stream, and which of the folders below its root are of interest."""

import threading
import unicodedata
from collections.abc import Callable, Iterator

from stead.hostnode.machine.inotify import IS_FOLDER, MOVE_SELF, OVERFLOW, WATCH_ENDED, Event
from stead.hostnode.observation.identity import identity_of
from stead.hostnode.observation.streams.contract import System


class Tree:
    """Turns the stream's paths into the events that inotify would give those folders."""

    def __init__(self, system: System, root: str, markers: str, emit: Callable[[list[Event]], None]) -> None:
        self.root = root
        self.identity = identity_of(root)
        self.has_ended = False
        self.events_heard = 0
        self._markers, self._root = _folded(markers), _folded(root)
        self._emit = emit
        self._changed = threading.Condition()
        self._last_marker = 0
        self._folders: dict[str, dict[str, int]] = {}  # by folded path, then by path: their descriptors
        self.stream = system.open([root, markers], self)

    @property
    def is_unused(self) -> bool:
        return not self._folders

    def descriptors(self) -> list[int]:
        with self._changed:
            return [descriptor for alike in self._folders.values() for descriptor in alike.values()]

    def add(self, folder: str, unused_descriptor: int) -> int:
        with self._changed:
            descriptor = self._folders.setdefault(_folded(folder), {}).setdefault(folder, unused_descriptor)
            if self.has_ended:
                self._emit(list(_ending(descriptor)))
            return descriptor

    def remove(self, folder: str) -> None:
        with self._changed:
            del self._folders[key := _folded(folder)][folder]
            if not self._folders[key]:
                del self._folders[key]

    def reaches(self, marker: int, timeout_s: float) -> bool:
        """Whether all that happened before that marker was written has been emitted."""
        with self._changed:
            return self._changed.wait_for(lambda: self.has_ended or self._last_marker >= marker, timeout_s)

    def on_change(self, path: str, is_folder: bool) -> None:
        key, name = _folded(path), path.rpartition("/")[2]
        parent = key.rpartition("/")[0]
        with self._changed:
            self.events_heard += 1
            if parent == self._markers and name.isdecimal():
                self._last_marker = max(self._last_marker, int(name))
                self._changed.notify_all()
            elif f"{key}/".startswith(f"{self._root}/"):
                self._tell(parent, IS_FOLDER if is_folder else 0, name)
                self._tell(key, MOVE_SELF, "")
            elif self._markers not in (key, parent):
                self.on_loss()  # a spelling that cannot be placed

    def on_loss(self) -> None:
        with self._changed:
            self._emit([(descriptor, OVERFLOW, 0, "") for descriptor in self.descriptors()])

    def on_end(self) -> None:
        with self._changed:
            if not self.has_ended:
                self._emit([event for descriptor in self.descriptors() for event in _ending(descriptor)])
                self.has_ended = True
                self._changed.notify_all()

    def _tell(self, key: str, mask: int, name: str) -> None:
        if alike := self._folders.get(key):
            self._emit([(descriptor, mask, 0, name) for descriptor in alike.values()])


def _ending(descriptor: int) -> Iterator[Event]:
    yield descriptor, OVERFLOW, 0, ""
    yield descriptor, WATCH_ENDED, 0, ""


def _folded(path: str) -> str:
    """A Mac's disk takes these spellings for one. Where they differ, an event too many does no harm."""
    return unicodedata.normalize("NFD", path).casefold()
