"""The index of a worktree in which a conflict is being solved."""

from collections.abc import Collection, Iterator

from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.tree_changes import Listed
from stead.hostnode.updating.worktree import Worktree

OURS, THEIRS = 2, 3  # stages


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
