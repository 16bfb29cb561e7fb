"""What becomes of uncommitted work when HEAD gets another tree. Worked out off to the side."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.git.command import git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.machine.disk import stat_if_there, walk
from stead.hostnode.observation.scope import ROOT, ancestors_of
from stead.hostnode.updating.merging import Conflicting, Remedy, merge_trees, stand_in, trees_of
from stead.hostnode.updating.worktree import Worktree

GITLINK = "160000"
_ABSENT = "000000"
# A new file stays where it is, even if the base has renamed its folder.
_STAYING = "merge.directoryRenames=false"


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def exists(self) -> bool:
        return self.mode != _ABSENT

    @property
    def is_file(self) -> bool:
        return self.mode not in (_ABSENT, GITLINK)


class Change(NamedTuple):
    old: Entry
    new: Entry


class Carried:
    """Making one raises `Conflicting`. With `scratch`, git reads the capture and writes outside the repository."""

    def __init__(self, worktree: Worktree, capture: Capture, tree: str, scratch: Mapping[str, str], name: str) -> None:
        self._worktree = worktree
        self.scratch = scratch
        (head_tree,) = trees_of(worktree, worktree.head)
        self.has_staged_work = capture.staged != head_tree
        conflicts: set[str] = set()

        def moved(work: str, old: str, new: str, env: Mapping[str, str] | None) -> str:
            if old in (work, new):
                return new if work == old else work
            base = worktree.head if old == head_tree else stand_in(worktree, old, [], env)
            trial = merge_trees(worktree, base, work, new, env, _STAYING)
            conflicts.update(trial.conflicts)
            return trial.tree

        # All that the index will name must be in the repository itself, so git is not shown the capture for this.
        self.staged_before = _index_tree(worktree) if self.has_staged_work else head_tree
        self.staged = moved(self.staged_before, head_tree, tree, None)
        self.view_before = capture.view
        self.view = moved(capture.view, self.staged_before, self.staged, scratch)
        if conflicts:
            raise Conflicting.at(sorted(conflicts), f"Its uncommitted work conflicts with {name}")
        self.files = self._changes(self.view_before, self.view)
        if blocked := in_the_way(worktree.path, self.files):
            raise Conflicting.at(
                blocked, "What is ignored or too large for a checkpoint would be overwritten", Remedy.NONE
            )

    def entries_to_set(self) -> tuple[dict[str, Entry], dict[str, Entry]]:
        """Those that make the index agree with the old files wherever anything changes, and those that undo that."""
        if (self.staged_before, self.staged) == (self.view_before, self.view):
            return {}, {}
        touched = {*self.files, *self._changes(self.staged_before, self.staged)}
        before, after = self._changes(self.staged_before, self.view_before), self._changes(self.view, self.staged)
        return (
            {path: change.new for path, change in before.items() if path in touched},
            {path: change.new for path, change in after.items() if path in touched},
        )

    def _changes(self, old: str, new: str) -> dict[str, Change]:
        return changes_between(self._worktree, old, new, self.scratch)


def _index_tree(worktree: Worktree) -> str:
    """From a copy, since git locks the index for this, and whoever works there may be using it."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {"GIT_INDEX_FILE": shutil.copy2(worktree.checkout.admin_dir / "index", f"{folder}/index")}
        return git(worktree.path, "write-tree", profile=INDEX_COPYING, env=environment).text


def changes_between(worktree: Worktree, old: str, new: str, env: Mapping[str, str] | None = None) -> dict[str, Change]:
    if old == new:
        return {}
    fields = worktree.ask("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, env=env).fields
    rows = (row.removeprefix(":").split() for row in fields[::2])
    return {
        path: Change(Entry(old_mode, old_id), Entry(new_mode, new_id))
        for path, (old_mode, new_mode, old_id, new_id, _) in zip(fields[1::2], rows, strict=True)
    }


def index_info(entries: Mapping[str, Entry]) -> list[str]:
    """The input of `git update-index --index-info`."""
    removals_first = sorted(entries.items(), key=lambda each: each[1].exists)
    return [f"{entry.mode} {entry.oid}\t{path}" for path, entry in removals_first]


def in_the_way(root: Path, changes: Mapping[str, Change]) -> list[str]:
    """What is on disk where new files belong. Git itself would overwrite it if it is ignored."""
    going = {path for path, change in changes.items() if change.old.is_file and not change.new.is_file}
    folders = [path for path, change in changes.items() if change.new.mode == GITLINK and not change.old.exists]
    files = [path for path, change in changes.items() if change.new.is_file and not change.old.is_file]
    return occupants(root, files, going, folders)


def occupants(root: Path, files: Iterable[str], going: set[str], folders: Iterable[str] = ()) -> list[str]:
    files, found = list(files), set[str]()
    spellings = {path.casefold(): path for path in going}

    def stays(path: str, seen: os.stat_result) -> bool:
        """Where letter case is ignored, a file that only changes its case seems to be in its own way."""
        twin = path in going or ((other := spellings.get(path.casefold())) and stat_if_there(root / other))
        return not (twin is True or (twin and os.path.samestat(twin, seen)))

    needed = {*folders, *(above for path in (*files, *folders) for above in ancestors_of(path))} - {ROOT}
    no_folders = {
        path: seen for path in needed if (seen := stat_if_there(root / path)) and not stat.S_ISDIR(seen.st_mode)
    }
    found.update(path for path, seen in no_folders.items() if stays(path, seen))
    for path in files:
        if no_folders.keys().isdisjoint(ancestors_of(path)) and (seen := stat_if_there(root / path)):
            inside = (each.path for each in walk(root / path)) if stat.S_ISDIR(seen.st_mode) else [root / path]
            for each in inside:
                name, held = os.path.relpath(each, root), os.lstat(each)
                if not stat.S_ISDIR(held.st_mode) and stays(name, held):
                    found.add(name)
    return sorted(found)
