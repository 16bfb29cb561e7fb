"""The index of a worktree in which a conflict is being solved."""

import re
from collections.abc import Collection, Iterable, Iterator

from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.tree_changes import Listed
from stead.hostnode.updating.worktree import Worktree

OURS, THEIRS = 2, 3  # stages
PICKED = "REBASE_HEAD"
INCOMING = {"rebase": PICKED, "merge": "MERGE_HEAD"}  # by operation

_LABEL = re.compile("(?<=[^/])~(?=[^/]+$)")
_LABEL_OF_A_STASH = re.compile("(?<=[^/])~(?=(Updated upstream|Stashed changes)(_[0-9]+)?$)")


def index_entries(worktree: Worktree, *options: str) -> Iterator[tuple[str, int, Listed]]:
    """Each with its path and its stage."""
    for row in worktree.ask("ls-files", "-z", "--stage", *options).fields:
        words, _, path = row.partition("\t")
        mode, oid, number = words.split()
        yield path, int(number), Listed(mode, oid)


def unmerged_entries(worktree: Worktree) -> dict[str, dict[int, Listed]]:
    """By path, and then by stage."""
    entries: dict[str, dict[int, Listed]] = {}
    for path, number, entry in index_entries(worktree, "--unmerged"):
        entries.setdefault(path, {})[number] = entry
    return entries


def unmerged_paths(worktree: Worktree) -> list[str]:
    return [*unmerged_entries(worktree)]


def moved_aside(worktree: Worktree, unmerged: Iterable[str]) -> dict[str, str]:
    """Where the sides have different kinds of thing at `x`, git moves one to `x~LABEL`. Gives `x` by each such name."""
    if not worktree.operation:
        return {path: path[: label.start()] for path in unmerged if (label := _LABEL_OF_A_STASH.search(path))}
    sides = "HEAD", INCOMING[worktree.operation]

    def is_real(path: str) -> bool:
        return any(id_in(worktree, side, path) for side in sides)

    places = ((path, path[: label.start()]) for path in unmerged for label in _LABEL.finditer(path))
    return {path: place for path, place in places if is_real(place) and not is_real(path)}


def id_in(worktree: Worktree, commit: str, path: str) -> str:
    """Empty if the commit has nothing there."""
    return worktree.ask("rev-parse", "--quiet", "--verify", f"{commit}:{path}", ok_codes=(0, 1, 128)).text


def edited_paths(worktree: Worktree, *since: str) -> list[str]:
    """Tracked files that differ from the index, or from a commit. A submodule that lags behind is no edit."""
    listing = ("diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=all", *since, "--")
    return [*dict.fromkeys(worktree.git(*listing).fields)]


def has_staged_changes(worktree: Worktree) -> bool:
    asking = ("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--")
    return bool(worktree.git(*asking, ok_codes=(0, 1)).code)


def stage(worktree: Worktree, paths: Collection[str]) -> None:
    if paths:
        worktree.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_ended(paths))


def unstage(worktree: Worktree, paths: Collection[str], tree: str = "HEAD") -> None:
    """Gives these entries of the index what the tree has."""
    if paths:
        wanted = nul_ended(f":(literal){path}" for path in paths)
        worktree.git("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", tree, stdin=wanted)
