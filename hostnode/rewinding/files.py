"""Which files a write-back writes and removes, and which it leaves because no checkpoint holds them."""

import os
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.rights import private_in
from stead.hostnode.checkpoints.trees import FILE, LINK, PROGRAM, SUBMODULE, Difference, Entry
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.machine.disk import stat_if_there, walk
from stead.hostnode.observation.scope import ROOT, ancestors_of, is_worktree_path, within
from stead.hostnode.rewinding.contents import Contents, ignore_files_of, ignored_by_rules_in
from stead.hostnode.rewinding.submodules import SubmodulePlan
from stead.hostnode.rewinding.swapping import Swap
from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.messages.errors import StoreCorrupt
from stead.messages.rewinding import Reason


class FilePlan:
    """Making one changes nothing in the worktree."""

    def __init__(
        self,
        checkout: Checkout,
        contents: Contents,
        present: Capture,
        target: Capture,
        paths: Sequence[str] | None,
        spared: Collection[str],
        scratch: Path,
    ) -> None:
        self._checkout = checkout
        self._contents = contents
        self._present, self._target = present, target
        self._root = str(checkout.path)
        self.left_alone: dict[str, Reason] = {}
        self.removals: dict[str, Entry] = {}
        self.writes: list[Difference] = []
        self._submodules: list[Difference] = []
        is_wanted = within(frozenset([ROOT] if paths is None else paths))
        self.inner = SubmodulePlan(checkout, contents, present, target, scratch / "submodules", is_whole=paths is None)
        for change in contents.trees.differences(present.files, target.files):
            if is_wanted(change.path):
                self._sort(change, spared)
        for path in self._ignored_then(scratch / "rules"):
            del self.removals[path]
            self.left_alone[path] = Reason.IGNORED_THEN
        self._add_submodules(is_wanted, spared)
        self.writes = [change for change in self.writes if self._may_write(change)]
        self._note_what_is_not_held(is_wanted)

    def draft(self, swap: Swap) -> None:
        for path, entry in self.removals.items():
            swap.remove(path, entry.oid)
        swap.private = private_in(self._target, self._contents.objects)
        blobs = self._contents.blobs([new.oid for path, _, new in self.writes if new and not self.inner.provides(path)])
        for path, old, new in self.writes:
            raise_if_cancelled()
            assert new
            content = self.inner.content_of(path) if self.inner.provides(path) else next(blobs)
            swap.write(path, old.oid if old else None, new.mode, content)

    def settle_submodule_folders(self, swap: Swap) -> None:
        """Git takes a submodule without a folder for deleted, and one with an empty folder for unchanged."""
        for path, _, new in self._submodules:
            if new is None:
                swap.remove_folder_if_empty(path)
            elif self._contents.trees.entry(self._target.staged, path):
                swap.make_folder(path)

    def _add_submodules(self, is_wanted: Callable[[str], bool], spared: Collection[str]) -> None:
        for change in self.inner.changes:
            if is_wanted(change.path):
                self._sort(change, spared)
        for path, content in self.inner.links.items():
            if is_wanted(path):
                self.writes.append(Difference(path, None, Entry(FILE, self._contents.objects.id_of("blob", content))))
        self.left_alone |= {path: reason for path, reason in self.inner.left_alone.items() if is_wanted(path)}

    def _sort(self, change: Difference, spared: Collection[str]) -> None:
        path, old, new = change
        if not is_worktree_path(path):
            raise StoreCorrupt(f"The checkpoint names {path!r}, which is no path inside a worktree.")
        if any(side and side.mode == SUBMODULE for side in (old, new)):
            self._submodules.append(change)
            old, new = (side if side and side.mode != SUBMODULE else None for side in (old, new))
            is_there = os.path.lexists(f"{self._root}/{path}/.git")
            if (is_there and path not in self.inner.restored) or path in self._target.repositories:
                self.left_alone[path] = Reason.REPOSITORY
        if path in spared:
            self.left_alone[path] = Reason.CHANGING
        elif new:
            self.writes.append(Difference(path, old, new))
        elif old and self._target.leaves_out(path):
            self.left_alone[path] = Reason.NOT_HELD_THEN
        elif old:
            self.removals[path] = old

    def _ignored_then(self, scratch: Path) -> list[str]:
        """By the ignore files that the checkpoint holds. Such a file may have been there all along."""
        if not self.removals:
            return []
        trees, files = self._contents.trees, self._target.files
        scratch.mkdir(parents=True)
        for file in ignore_files_of(self.removals):
            if (rules := trees.entry(files, file)) and rules.mode in (FILE, PROGRAM):
                (scratch / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch / file).write_bytes(self._contents.objects.read(rules.oid))
        ignored = ignored_by_rules_in(self._checkout.admin_dir, scratch, self.removals)
        special = self._contents.special_entries(self._target) if ignored else {}
        return [path for path in ignored if not (path in special or trees.entry(self._target.staged, path))]

    def _may_write(self, change: Difference) -> bool:
        path, old, new = change
        assert new
        if old:
            return True
        for folder in ancestors_of(path):
            if (found := self._status(folder)) is None or self._is_going(found):
                return True
            if not stat.S_ISDIR(found.st_mode):
                return self._leave(path, Reason.IN_THE_WAY)
            is_held = self.inner.holds(folder) or self._contents.trees.folder(self._present.files, folder)
            if not is_held and self._status(f"{folder}/.git"):
                return self._leave(folder, Reason.REPOSITORY)
        if (found := self._status(path)) is None or self._is_going(found):
            return True
        if stat.S_ISDIR(found.st_mode):
            return all(map(self._is_going, self._files_in(path))) or self._leave(path, Reason.IN_THE_WAY)
        is_same_kind = stat.S_ISLNK(found.st_mode) == (new.mode == LINK) and os.access(f"{self._root}/{path}", os.R_OK)
        if is_same_kind and blob_id(f"{self._root}/{path}", like=new.oid) == new.oid:
            return False
        return self._leave(path, Reason.IN_THE_WAY)

    def _note_what_is_not_held(self, is_wanted: Callable[[str], bool]) -> None:
        present, target = self._present, self._target
        for paths, reason in (
            (present.left_out, Reason.NOT_HELD_NOW),
            (present.crowded, Reason.NOT_HELD_NOW),
            (target.left_out, Reason.NOT_HELD_THEN),
            ([*present.repositories, *target.repositories], Reason.REPOSITORY),
        ):
            for path in filter(is_wanted, paths):
                self.left_alone.setdefault(path or ".", reason)

    def _leave(self, path: str, reason: Reason) -> bool:
        self.left_alone.setdefault(path, reason)
        return False

    def _status(self, path: str) -> os.stat_result | None:
        return stat_if_there(f"{self._root}/{path}")

    def _files_in(self, path: str) -> Iterator[os.stat_result]:
        below = walk(Path(self._root, path))
        return (found.stat(follow_symlinks=False) for found in below if not found.is_dir(follow_symlinks=False))

    def _is_going(self, found: os.stat_result) -> bool:
        """By the file itself, since its name may be spelled in another case."""
        return found.st_ino in self._going

    @cached_property
    def _going(self) -> set[int]:
        return {found.st_ino for path in self.removals if (found := self._status(path))}
