"""Solves a file's conflict by taking the whole of one side's version."""

from collections.abc import Mapping

from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.tree_changes import Listed
from stead.hostnode.updating.merging import Conflicting
from stead.hostnode.updating.unmerged import INCOMING, OURS, THEIRS, moved_aside, unmerged_entries
from stead.hostnode.updating.unsolved import clash_refusal, mixed_by_git, swapped_by_git
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import InvalidInput
from stead.messages.quantities import some_of
from stead.messages.updating import Kept

# By operation, what git leaves when the conflict is of another kind, such as a squash or a rebase of merges.
_SIGNS_OF_OTHER_SIDES = {None: "MERGE_MSG", "rebase": "MERGE_HEAD"}


class NoSideToKeep(Conflicting):
    """Asking for the same sides again cannot help."""


def versions_to_keep(worktree: Worktree, kept: Kept) -> dict[str, Listed]:
    """By path. It changes nothing."""
    if both := sorted({*kept.own} & {*kept.base}):
        raise InvalidInput(f"Only one side can be kept of {some_of(both)}.", hint="")
    unmerged = unmerged_entries(worktree)
    if strays := [path for path in (*kept.own, *kept.base) if path not in unmerged]:
        left = f"Left to solve: {some_of([*unmerged])}." if unmerged else "None is left to solve."
        raise InvalidInput(f"There is no conflict in {some_of(strays)}. {left}", hint="")
    if (sign := _SIGNS_OF_OTHER_SIDES.get(worktree.operation)) and (worktree.checkout.admin_dir / sign).exists():
        raise NoSideToKeep("No update began this conflict, so it is unknown which side is the task's. Edit the files.")
    # A rebase, and the return of uncommitted work, put the task's changes on top of the base's.
    own, base = (OURS, THEIRS) if worktree.operation == "merge" else (THEIRS, OURS)
    deleted = Listed("000000", "0" * len(worktree.head))
    sides = dict.fromkeys(kept.own, own) | dict.fromkeys(kept.base, base)
    versions = {path: unmerged[path].get(side, deleted) for path, side in sides.items()}
    _require_own_names(moved_aside(worktree, unmerged), versions)
    if mixed := mixed_by_git(worktree, versions):
        error = Conflicting.at(mixed, "After a rename, git has mixed both sides")
        raise NoSideToKeep(f"{error.message}\nEdit or remove each, and leave no conflict marker.")
    if swapped := swapped_by_git(worktree, {path: versions[path] for path, side in sides.items() if side == THEIRS}):
        error = Conflicting.at(swapped, "After a rename, git holds the other side's content")
        taking = f"git checkout {INCOMING[worktree.operation or '']} -- FILE"
        raise NoSideToKeep(f"{error.message}\nTake the one that you named with `{taking}`.")
    # Git would erase it, with the ignored files that no checkpoint has.
    if folders := [path for path, version in versions.items() if version.is_file and _is_folder(worktree, path)]:
        raise Conflicting(f"{Conflicting.at(folders, 'A folder is in the way').message}\nMove each away first.")
    return versions


def write_versions(worktree: Worktree, versions: Mapping[str, Listed]) -> None:
    """Into the index and the files. A submodule's folder stays as it is."""
    if gone := [path for path, version in versions.items() if not (version.exists or _is_folder(worktree, path))]:
        removing = ("rm", "--quiet", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
        worktree.git(*removing, stdin=nul_ended(f":(literal){path}" for path in gone))
    rows = (f"{version.mode} {version.oid}\t{path}" for path, version in versions.items())
    worktree.git("update-index", "-z", "--index-info", stdin=nul_ended(rows))
    files = (path for path, version in versions.items() if version.is_file)
    worktree.git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_ended(files))


def _require_own_names(moved: Mapping[str, str], versions: Mapping[str, Listed]) -> None:
    """A side that was moved aside would be kept under a name that nobody means, or taken for deleted at its own."""
    kept = {path for path, version in versions.items() if version.exists}
    if misnamed := [path for path, place in moved.items() if path in kept or place in versions.keys() - kept]:
        raise NoSideToKeep(clash_refusal(misnamed))


def _is_folder(worktree: Worktree, path: str) -> bool:
    return (worktree.path / path).is_dir() and not (worktree.path / path).is_symlink()
