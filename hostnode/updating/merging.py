"""Three-way merges of trees, and commits made for the user. Neither changes a ref, an index or a file."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from stead.hostnode.git.command import Lane
from stead.hostnode.git.commits import parent_options
from stead.hostnode.git.merging_aside import merge_again_if_attributes_differ
from stead.hostnode.git.profiles import ORDINARY
from stead.hostnode.git.trial_merge import STAND_IN_IDENTITY, Trial, trial_merge
from stead.hostnode.updating.hooks import require_drivers_approved
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import MergeConflict
from stead.messages.hints import pasteable
from stead.messages.quantities import counted

MERGED_AS_TEXT = {"unspecified", "set", "text"}  # values of the attribute `merge`
_LISTED_PATHS = 20


class Remedy(Enum):
    SOLVING = auto()
    MERGING = auto()  # in place of a rebase
    NONE = auto()


class Conflicting(MergeConflict):
    """As callers on this host see it."""

    paths: Sequence[str] = ()
    remedy = Remedy.SOLVING
    commit: str | None = None  # the newest of those that were being merged
    is_of_all = False  # of the task's commits, and not of that one alone

    @classmethod
    def at(cls, paths: Sequence[str], what: str, remedy: Remedy = Remedy.SOLVING) -> "Conflicting":
        listed = "".join(f"\n  {path}" for path in paths[:_LISTED_PATHS])
        more = f"\n  and {len(paths) - _LISTED_PATHS} more" if len(paths) > _LISTED_PATHS else ""
        error = cls(f"{what} in {counted(len(paths), 'file')}, so nothing was changed:{listed}{more}")
        error.paths, error.remedy = paths, remedy
        return error

    @classmethod
    def of_merge_commits(cls, paths: Sequence[str]) -> "Conflicting":
        return cls.at(paths, "A rebase would drop what was changed in a merge commit", Remedy.MERGING)

    def as_uncommitted(self, name: str) -> "Conflicting":
        """For when its commit was only just made of uncommitted work, and is taken back."""
        what = "Its work" if self.is_of_all else "Its uncommitted work"
        error = self.at(self.paths, f"{what} conflicts with {name}")
        error.hint = self.hint
        return error

    def hint_for(self, name: str, *, merge: bool = False, onto: str | None = None) -> str:
        """`name` is what the user calls the task."""
        is_solved = self.remedy is Remedy.SOLVING
        command = pasteable("stead update", name, merge=merge or not is_solved, onto=onto, resolve=is_solved)
        return "" if self.remedy is Remedy.NONE else command


def merge_commits(
    worktree: Worktree,
    ours: str,
    theirs: str,
    env: Mapping[str, str] | None = None,
    *settings: str,
    attributes_of: str = "",
) -> Trial:
    """Git goes by the attributes of what it has checked out for a merge, which is `ours` unless another is given."""
    require_drivers_approved(worktree)
    profile = ORDINARY._replace(settings=settings)

    def merge(root: Path, env: Mapping[str, str] | None) -> Trial:
        return trial_merge(root, ours, theirs, env, profile=profile, lane=Lane.EXTERNAL)

    trial, tree = merge(worktree.path, env), attributes_of or ours
    return merge_again_if_attributes_differ(trial, worktree.checkout, worktree.settings, tree, env or {}, merge)


def merge_trees(
    worktree: Worktree,
    base: str,
    ours: str,
    theirs: str,
    env: Mapping[str, str] | None = None,
    *settings: str,
    attributes_of: str = "",
) -> Trial:
    """`base` is a commit. Before 2.40, git takes no merge base but the one that it finds, so each side is given it."""
    ours, theirs = (stand_in(worktree, tree, [base], env) for tree in (ours, theirs))
    return merge_commits(worktree, ours, theirs, env, *settings, attributes_of=attributes_of)


def stand_in(worktree: Worktree, tree: str, parents: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    """A commit that only a merge will read."""
    command = ("commit-tree", "--no-gpg-sign", *parent_options(parents), f"{tree}^{{tree}}")
    return worktree.git(*command, env={**(env or {}), **STAND_IN_IDENTITY}).text


def make_commit(
    worktree: Worktree, tree: str, parents: Sequence[str], message: bytes, author: Mapping[str, str] | None = None
) -> str:
    signing = "--gpg-sign" if worktree.is_on("commit.gpgSign") else "--no-gpg-sign"
    return worktree.git("commit-tree", signing, *parent_options(parents), tree, stdin=message, env=author).text
