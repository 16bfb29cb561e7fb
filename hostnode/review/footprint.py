"""Where two sets of changes meet, which is the only place where git can find a conflict between them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from posixpath import basename

from stead.hostnode.observation.scope import ancestors_of, parent_of
from stead.hostnode.review.trees import ATTRIBUTES_FILE, GONE, TreeDiff


class Footprint:
    """`also` are paths that count although the two ends agree on them. `aliases` are what the base now calls a path."""

    def __init__(self, changes: TreeDiff, also: Iterable[str] = (), aliases: Mapping[str, str] = {}) -> None:
        self._entries = changes.entries
        self._aliases = aliases
        self.paths = {*changes.entries, *also, *aliases.values()}
        self.deleted = {path for path, entry in changes.entries.items() if entry == GONE}
        self._added = changes.added
        self._gone_folders = changes.gone_folders
        self._folders = _folders_above(self.paths)
        self._growing_folders = _folders_above(changes.added)
        self.attributes_files = {path for path in changes.entries if basename(path) == ATTRIBUTES_FILE}

    def meets(self, other: Footprint) -> bool:
        return not self.paths.isdisjoint(other.paths) or bool(self._folders_at_stake(other))

    def meeting(self, other: Footprint) -> Meeting:
        met, folders = self.paths & other.paths, self._folders_at_stake(other)
        for side in (self, other):
            met |= {path for path, alias in side._aliases.items() if alias in met}
        paths = met | folders
        for side in (self, other):
            # Git may pair any file that is gone with any that is new.
            if folders or not side.deleted.isdisjoint(met):
                paths |= side.deleted | side._added
            if folders:
                paths |= {path for path in side.paths if not folders.isdisjoint(ancestors_of(path))}
        deciding = sorted(paths | self.attributes_files | other.attributes_files)
        state = tuple((path, self._entries.get(path), other._entries.get(path)) for path in deciding)
        return Meeting(paths, state, may_move_files=bool(folders))

    def _folders_at_stake(self, other: Footprint) -> set[str]:
        """Those that the other side has a file for, or that one side may have renamed while the other added to it."""
        return (
            (self._folders & other.paths)
            | (self.paths & other._folders)
            | (self._gone_folders & other._growing_folders)
            | (self._growing_folders & other._gone_folders)
        )


class Meeting:
    def __init__(self, paths: set[str], state: object, *, may_move_files: bool) -> None:
        self.paths = paths
        self.state = state  # while it and the history stay the same, so does the result of a merge
        self._moved_names = set(map(basename, paths)) if may_move_files else set()

    def explains(self, conflict: str) -> bool:
        """Otherwise the conflict is with commits of other people, which only one side has taken in."""
        return conflict in self.paths or basename(conflict) in self._moved_names


def _folders_above(paths: Iterable[str]) -> set[str]:
    parents = set(map(parent_of, paths))
    return {folder for parent in parents for folder in ancestors_of(f"{parent}/")}
