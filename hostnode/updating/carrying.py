"""What becomes of uncommitted work when HEAD gets another tree. Worked out off to the side."""

import shutil
import tempfile
from collections.abc import Mapping

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.git.command import git, nul_ended
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.tree_changes import Change, Listed, changes_between, in_the_way
from stead.hostnode.updating.merging import Conflicting, Remedy, merge_trees, stand_in
from stead.hostnode.updating.worktree import Worktree

# A new file stays where it is, even if the base has renamed its folder.
_STAYING = "merge.directoryRenames=false"


class Carried:
    """Making one raises `Conflicting`. With `scratch`, git reads the capture and writes outside the repository."""

    def __init__(self, worktree: Worktree, capture: Capture, tree: str, scratch: Mapping[str, str], name: str) -> None:
        self._worktree = worktree
        self.scratch = scratch
        head_tree = worktree.reader.tree_of(worktree.head)
        self.has_staged_work = capture.staged != head_tree
        conflicts: set[str] = set()

        def moved(work: str, old: str, new: str, env: Mapping[str, str] | None) -> str:
            if old in (work, new):
                return new if work == old else work
            base = worktree.head if old == head_tree else stand_in(worktree, old, [], env)
            trial = merge_trees(worktree, base, work, new, env, _STAYING, attributes_of=new)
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

    def entries_to_set(self) -> tuple[dict[str, Listed], dict[str, Listed]]:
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
        return changes_between(self._worktree.path, old, new, self.scratch)


def _index_tree(worktree: Worktree) -> str:
    """From a copy, since git locks the index for this, and whoever works there may be using it."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {"GIT_INDEX_FILE": shutil.copy2(worktree.checkout.admin_dir / "index", f"{folder}/index")}
        return git(worktree.path, "write-tree", profile=INDEX_COPYING, env=environment).text


def index_info(entries: Mapping[str, Listed]) -> bytes:
    """The input of `git update-index -z --index-info`."""
    removals_first = sorted(entries.items(), key=lambda each: each[1].exists)
    return nul_ended(f"{entry.mode} {entry.oid}\t{path}" for path, entry in removals_first)
