"""One working tree: its changes, and the watches that say which of its paths to ask git about again."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os.path import lexists
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.reader import FileVersion
from stead.hostnode.machine.inotify import sees_every_change
from stead.hostnode.observation.changes import ChangedFiles, Totals
from stead.hostnode.observation.folders import DOT_GIT, committed_folders, tree_folders
from stead.hostnode.observation.index_copy import IndexCopy
from stead.hostnode.observation.large_files import are_slow_to_read, if_it_lasts, large_among, large_and_touched
from stead.hostnode.observation.rules import OwnRules, Rules
from stead.hostnode.observation.scope import EVERYTHING, ROOT, child_of, outermost, parent_of, reachable, within
from stead.hostnode.observation.watches import OutOfWatches, Watcher, Watches, WatchSet
from stead.messages.errors import SteadError

_MAX_NOTED_PATHS = 2000


class Footing(NamedTuple):
    """All that a scan depends on besides the files. When it changes, only a whole scan is right."""

    commit: str | None
    index_version: FileVersion
    rules: Rules
    own_rules: OwnRules


@dataclass
class Doubts:
    """What may have changed since git was last asked."""

    paths: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)  # below which the watches may be wrong too
    attributes: bool = False

    def __len__(self) -> int:
        return len(self.paths) + len(self.folders)

    @property
    def cover_everything(self) -> bool:
        return ROOT in self.paths or ROOT in self.folders

    def note_event(self, label: str, name: str, is_folder: bool) -> None:
        path = child_of(label, name) if name else label
        if (repository := _outside_git_folder(path)) != path:
            # Merely reading a split index touches its shared part.
            if not name.endswith(".lock") and not name.startswith("sharedindex."):
                self.folders.add(repository)
        elif name.lower() == ".gitignore":
            self.folders.add(label)
        elif name.lower() == ".gitattributes":
            self.paths.add(label)
            self.attributes = True
        elif is_folder or not name:
            self.folders.add(path)
        else:
            self.paths.add(path)
        if len(self.paths) > _MAX_NOTED_PATHS:
            self.paths = {ROOT}
        if len(self.folders) > _MAX_NOTED_PATHS:
            self.folders = {ROOT}

    def note_everything(self) -> None:
        self.folders, self.attributes = {ROOT}, True


class WorkingTree:
    """Used by one thread at a time, but for its properties."""

    def __init__(self, checkout: Checkout, watches: Watches, watcher: Watcher, copies_dir: Path) -> None:
        self._root = checkout.path
        self._watches = watches
        self._watcher = watcher
        self._held: WatchSet | None = None
        self._watches_needed = 1
        self._is_unwatchable = False
        self._changes = ChangedFiles(checkout.path)
        self._large: set[str] = set()  # of the files that have had an event or been changed
        self._index_copy = IndexCopy(copies_dir, checkout)
        self._footing: Footing | None = None

    @property
    def is_watched(self) -> bool:
        held = self._held
        return held is not None and held.is_live

    @property
    def closed_folders(self) -> frozenset[str]:
        return frozenset().union(*self._changes.closed)

    @property
    def inner_repositories(self) -> frozenset[str]:
        labels = list(held.labels.values()) if (held := self._held) else []
        return self._changes.closed.nested.union(parent_of(each) for each in labels if each.endswith(f"/{DOT_GIT}"))

    @property
    def ignored_paths(self) -> frozenset[str]:
        return frozenset(self._changes.ignored)

    @property
    def could_be_watched(self) -> bool:
        return not self._is_unwatchable and self._watches_needed <= self._watches.reach(self._watcher)

    def start_watching(self, footing: Footing) -> bool:
        """True if watching began just now. Watches come before the scan, so that one scan is enough."""
        self._is_unwatchable = footing.own_rules.name_other_files or not sees_every_change(self._root)
        if self._is_unwatchable:
            self._stop_watching()
        if self.is_watched or not self.could_be_watched:
            return False
        folders = committed_folders(self._root, footing.commit)
        self._watches_needed = len(folders)
        if not self.could_be_watched:
            return False
        held = WatchSet(self._watcher)
        try:
            self._watches.cover(held, EVERYTHING, folders)
        except OutOfWatches:
            self._watches.close(held)
            return False
        self._held = held
        return True

    def update(
        self, doubts: Doubts, footing: Footing, report: Callable[[Totals], None], report_delay: Callable[[str], None]
    ) -> set[str]:
        """Reports as soon as it knows, and again after looking into folders that were not yet watched.

        Before that, `report_delay` may be given a large file that is likely to keep git busy.
        Returns the paths at or below which anything may have been written.
        """
        self._large = large_among(self._root, self._large | self._changes.large | doubts.paths)
        if not self.is_watched:
            self._stop_watching()
        before = self._footing
        if before is None or footing.rules != before.rules or footing.own_rules != before.own_rules:
            doubts.note_everything()
        paths, folders = self._worth_asking(doubts, footing), set(doubts.folders)
        touched = doubts.paths | doubts.folders
        if doubts.attributes:
            self._index_copy.discard()
        closed = self._changes.closed
        # A folder that is in doubt may have brought attributes along.
        recounts = footing != before or doubts.attributes or bool(doubts.folders) or not self.is_watched
        with self._minding_large_files(paths, footing, report_delay):
            self._prepare_index(footing, is_whole=ROOT in paths)
            self._footing = None  # until a scan has succeeded, the next must be whole
            self._scan(paths, footing, recounts=recounts)
        while True:
            report(self._changes.totals())
            folders |= closed.differences(self._changes.closed)
            paths, folders = self._rewatch(folders), set()
            if not paths:
                break
            closed = self._changes.closed
            touched |= paths
            self._scan(paths, footing)
        self._footing = footing
        return touched if self.is_watched else {ROOT}

    def paths(self) -> tuple[Collection[str], Collection[str], Collection[str]]:
        return self._changes.paths()

    def release(self) -> None:
        self._stop_watching()
        self._index_copy.discard()

    def _worth_asking(self, doubts: Doubts, footing: Footing) -> set[str]:
        if footing != self._footing:
            return {ROOT}
        ignored, nested = self._changes.ignored, self._changes.closed.nested
        paths = {path for path in doubts.paths if not (path in ignored and lexists(f"{self._root}/{path}"))}
        return {path for path in paths if parent_of(path) not in nested} | doubts.folders

    @contextmanager
    def _minding_large_files(
        self, paths: set[str], footing: Footing, report_delay: Callable[[str], None]
    ) -> Iterator[None]:
        """Git reads all of a file whose size does not give it away: one that was touched, just staged, or empty."""
        asked = within(outermost(paths))
        untracked = set(filter(self._changes.is_untracked, self._large)) if footing == self._footing else set()
        suspects = set(filter(asked, self._large)) - untracked - self._changes.ignored
        had_no_events = self._footing is None or not self.is_watched
        if not (had_no_events or are_slow_to_read(self._root, suspects)):
            yield
            return

        def explain() -> None:
            if not are_slow_to_read(self._root, suspects):
                with suppress(SteadError, OSError):  # the scan has the same trouble, and reports it
                    suspects.update(large_and_touched(self._root, self._index_copy.environment))
            if are_slow_to_read(self._root, suspects):
                report_delay(min(suspects))

        with if_it_lasts(explain) as has_lasted:
            yield
            found = suspects.copy()  # `explain` may still be adding to them
            unchanged = {p for p in found if not self._changes.is_modified(p) and not self._changes.is_untracked(p)}
            if not has_lasted.is_set():
                self._large -= unchanged
            elif unchanged and footing.own_rules.sparse_patterns is None:
                self._index_copy.renew()

    def _prepare_index(self, footing: Footing, *, is_whole: bool) -> None:
        is_same_index = self._footing is not None and footing.index_version == self._footing.index_version
        if not is_same_index:
            self._index_copy.discard()
        self._index_copy.drop_if_lost()
        # In a sparse checkout, rewriting the index also records which left-out files are present.
        if is_whole and (is_same_index or not self.is_watched) and footing.own_rules.sparse_patterns is None:
            self._index_copy.prepare()

    def _scan(self, paths: set[str], footing: Footing, *, recounts: bool = True) -> None:
        if not paths:
            return
        tree = footing.commit or ask_git(self._root, "hash-object", "-t", "tree", "--stdin").text
        self._changes.scan(
            paths, tree, self._index_copy.environment, respelled=footing.rules.respells_names, recounts=recounts
        )

    def _rewatch(self, folders: set[str]) -> set[str]:
        """Returns the folders in which a change could have passed unseen."""
        held = self._held
        if not folders or held is None:
            return set()
        scope = outermost(reachable(self._root, folder, self._changes.ignored) for folder in outermost(folders))
        walk = (found for start in scope for found in tree_folders(self._root, start, self._changes.closed))
        try:
            return {_outside_git_folder(label) for label in self._watches.cover(held, scope, walk)}
        except OutOfWatches:
            self._stop_watching()
            self._watches_needed = self._watches.reach(self._watcher) + 1
            return set(scope)

    def _stop_watching(self) -> None:
        if self._held:
            self._watches.close(self._held)
        self._held = None


def _outside_git_folder(path: str) -> str:
    return f"/{path}/".partition(f"/{DOT_GIT}/")[0].strip("/")
