"""Three-way merges of trees, and commits made for the user. Neither changes a ref, an index or a file."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from stead.hostnode.git.command import Lane
from stead.hostnode.git.profiles import ORDINARY
from stead.hostnode.git.trial_merge import STAND_IN_IDENTITY, Trial, trial_merge
from stead.hostnode.updating.hooks import require_drivers_approved
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import MergeConflict
from stead.messages.hints import pasteable
from stead.messages.quantities import counted

_LISTED_PATHS = 20


class Remedy(Enum):
    SOLVING = auto()
    MERGING = auto()  # in place of a rebase
    NONE = auto()


class Conflicting(MergeConflict):
    """As callers on this host see it."""

    paths: Sequence[str] = ()
    remedy = Remedy.SOLVING

    @classmethod
    def at(cls, paths: Sequence[str], what: str, remedy: Remedy = Remedy.SOLVING) -> "Conflicting":
        listed = "".join(f"\n  {path}" for path in paths[:_LISTED_PATHS])
        more = f"\n  and {len(paths) - _LISTED_PATHS} more" if len(paths) > _LISTED_PATHS else ""
        error = cls(f"{what} in {counted(len(paths), 'file')}, so nothing was changed:{listed}{more}")
        error.paths, error.remedy = paths, remedy
        return error

    def hint_for(self, name: str, *, merge: bool = False, onto: str | None = None) -> str:
        """`name` is what the user calls the task."""
        is_solved = self.remedy is Remedy.SOLVING
        command = pasteable("stead update", name, merge=merge or not is_solved, onto=onto, resolve=is_solved)
        return "" if self.remedy is Remedy.NONE else command


def merge_commits(
    worktree: Worktree, ours: str, theirs: str, env: Mapping[str, str] | None = None, *settings: str
) -> Trial:
    require_drivers_approved(worktree)
    profile = ORDINARY._replace(settings=settings)
    return trial_merge(worktree.path, ours, theirs, env, profile=profile, lane=Lane.EXTERNAL)


def merge_trees(
    worktree: Worktree, base: str, ours: str, theirs: str, env: Mapping[str, str] | None = None, *settings: str
) -> Trial:
    """`base` is a commit. Before 2.40, git takes no merge base but the one that it finds, so each side is given it."""
    ours, theirs = (stand_in(worktree, tree, [base], env) for tree in (ours, theirs))
    return merge_commits(worktree, ours, theirs, env, *settings)


def stand_in(worktree: Worktree, tree: str, parents: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    """A commit that only a merge will read."""
    command = ("commit-tree", "--no-gpg-sign", *_parent_options(parents), f"{tree}^{{tree}}")
    return worktree.git(*command, env={**(env or {}), **STAND_IN_IDENTITY}).text


def make_commit(
    worktree: Worktree, tree: str, parents: Sequence[str], message: bytes, author: Mapping[str, str] | None = None
) -> str:
    signing = "--gpg-sign" if worktree.is_on("commit.gpgSign") else "--no-gpg-sign"
    return worktree.git("commit-tree", signing, *_parent_options(parents), tree, stdin=message, env=author).text


def trees_of(worktree: Worktree, *commits: str) -> list[str]:
    return [worktree.reader.tree_of(commit) for commit in commits]


def _parent_options(parents: Sequence[str]) -> list[str]:
    return [word for parent in parents for word in ("-p", parent)]
