"""Edits a copy of the index until it is a capture's. Entries that stay keep what git knows about their files."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stead.hostnode.checkpoints.capture import Capture, IndexEntry, IndexFlag
from stead.hostnode.checkpoints.trees import LINK, PROGRAM, Trees
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git, nul_ended
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.observation.index_copy import REFRESH
from stead.hostnode.rewinding.contents import Contents, stand_in_git

_FLAG_OPTIONS = {IndexFlag.SKIP_WORKTREE: "--skip-worktree", IndexFlag.ASSUME_UNCHANGED: "--assume-unchanged"}


def draft_index(
    checkout: Checkout, contents: Contents, present: Capture, target: Capture, written: Iterable[str], draft: Path
) -> bool:
    """False if the index needs no change.

    `read-tree` would be shorter, but it notes trees in the index that the repository lacks, which stops `git gc`.
    Git calls a file changed if its size is not the noted one, so `written` files that are unchanged get new entries.
    """
    trees, had, special = contents.trees, contents.special_entries(present), contents.special_entries(target)
    paths = {change.path for change in trees.differences(present.staged, target.staged)}
    paths.update(path for path in written if _is_unchanged(trees, target, path))
    paths.update(path for path in {*had, *special} if had.get(path) != special.get(path))
    if not paths:
        return False
    entries = []
    for path in sorted(paths):
        staged = trees.entry(target.staged, path)
        entries += special.get(path) or ([IndexEntry(path, *staged)] if staged else [])
    with suppress(FileNotFoundError):
        shutil.copy2(checkout.admin_dir / "index", draft)  # with its time, by which git knows whom to distrust
    set_entries(checkout.admin_dir, draft.parent, paths, entries, len(trees.empty), {"GIT_INDEX_FILE": str(draft)})
    return draft.exists()


def set_entries(
    admin_dir: Path, scratch: Path, paths: Iterable[str], entries: list[IndexEntry], id_chars: int, env: dict[str, str]
) -> None:
    """Replaces all that the index has at `paths`."""
    placeholders = Path(tempfile.mkdtemp(dir=scratch))

    def edit(*args: str, lines: Iterable[str]) -> None:
        if stdin := nul_ended(lines):
            stand_in_git(admin_dir, placeholders, *args, env=env, stdin=stdin, lane=Lane.SLOW)

    intended = [entry for entry in entries if entry.flags & IndexFlag.INTENT_TO_ADD]
    removals = (f"0 {'0' * id_chars}\t{path}" for path in sorted(paths, reverse=True))
    additions = (
        f"{each.mode:o} {each.oid} {each.stage}\t{each.path}"
        for each in entries
        if not each.flags & IndexFlag.INTENT_TO_ADD
    )
    edit("update-index", "-z", "--index-info", lines=[*removals, *additions])
    for entry in intended:
        _make_placeholder(placeholders / entry.path, entry.mode)
    adding = ("add", "--intent-to-add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
    edit(*adding, lines=(entry.path for entry in intended))
    for flag, option in _FLAG_OPTIONS.items():
        edit("update-index", option, "-z", "--stdin", lines=(each.path for each in entries if each.flags & flag))


def _is_unchanged(trees: Trees, capture: Capture, path: str) -> bool:
    return (staged := trees.entry(capture.staged, path)) is not None and staged == trees.entry(capture.view, path)


def refresh(checkout: Checkout, draft: Path) -> None:
    """Once the files are in place. Without it git is only slower, so a filter that fails stops nothing."""
    environment = {"GIT_INDEX_FILE": str(draft)}
    git(checkout.path, *REFRESH, profile=INDEX_COPYING, lane=Lane.SLOW, env=environment, ok_codes=None)


def _make_placeholder(file: Path, mode: int) -> None:
    """Only `git add` can note an intent to add, and it takes the mode from a file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if mode == LINK:
        file.symlink_to("nothing")
    else:
        file.touch(0o700 if mode == PROGRAM else 0o600)
