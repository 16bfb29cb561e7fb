"""A worktree at one moment, as the ids of git objects. The field names are part of the stored format."""

from enum import IntFlag
from typing import NamedTuple

import msgspec

from stead.hostnode.checkpoints.crowds import is_among
from stead.hostnode.observation.scope import ancestors_of


class IndexFlag(IntFlag):
    INTENT_TO_ADD = 1
    SKIP_WORKTREE = 2
    ASSUME_UNCHANGED = 4


class IndexEntry(NamedTuple):
    path: str
    mode: int
    oid: str
    stage: int = 0
    flags: int = 0  # of `IndexFlag`


class SparseRules(msgspec.Struct, frozen=True):
    patterns: bytes
    settings: dict[str, str]  # those of the worktree's own that switch it on


class Capture(msgspec.Struct, frozen=True, omit_defaults=True):
    """Equal states give equal captures."""

    head: str | None  # None before the first commit
    branch: str | None  # None while HEAD is detached, as in a rebase
    files: str  # a tree of what is on disk, byte for byte, so without what a sparse checkout omits
    view: str  # the tree that `git add -A` would make
    commit: str  # of `view`, with `head` as its parent
    staged: str  # the index as a tree, without unmerged entries and those only intended to be added
    special_entries: str | None = None  # a blob that lists those, and the entries that have a flag
    operation: str | None = None  # a tree of the files that a rebase, merge or the like has in the admin folder
    operation_refs: dict[str, str] = {}  # such as REBASE_HEAD and refs/bisect/bad, which need not be files
    operation_commits: list[str] = []  # all that those files and refs name
    left_out: list[str] = []  # files that are too large or unreadable; `view` has the staged version, if any
    crowded: list[str] = []  # folders with too many untracked files, of which it holds only the earlier ones
    repositories: list[str] = []  # nested ones, and submodules that git cannot read: it holds only their commit
    held: str | None = None  # a tree that only keeps the blobs of the special entries
    sparse: SparseRules | None = None
    submodules: str | None = None  # a tree of the work inside them
    changed_submodules: list[str] = []  # those with uncommitted work, which `view` cannot show
    private: str | None = None  # a blob that lists the paths which fewer may read than the worktree

    @property
    def commits(self) -> set[str]:
        """Those of the user's that it needs."""
        return {*filter(None, [self.head]), *self.operation_commits}

    @property
    def contents(self) -> list[str]:
        """Its trees and blobs."""
        optional = (self.special_entries, self.operation, self.held, self.submodules, self.private)
        return [self.files, self.view, self.staged, *filter(None, optional)]

    def leaves_out(self, path: str) -> bool:
        """For a path that `files` lacks: whether it may have been there all the same."""
        is_in_repository = any(folder in self.repositories for folder in ancestors_of(path))
        return path in self.left_out or is_in_repository or is_among(path, self.crowded)
