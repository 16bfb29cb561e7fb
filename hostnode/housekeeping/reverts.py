"""Tells a main line that took a worktree's work back from one that only built on it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from stead.hostnode.git.command import GitResult

_PATCHES = (
    "diff-tree",
    "--stdin",
    "--always",
    "--root",
    "-r",
    "--patch",
    "--unified=0",
    "--full-index",
    "--no-renames",
)
_COMMIT = re.compile(rb"^[0-9a-f]{40,64}\n", re.MULTILINE)
_FILE = re.compile(rb"^diff --git ", re.MULTILINE)
_BLOBS = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,})")


class _Edit(NamedTuple):
    """Of one file, without line numbers or context, which other people's commits shift."""

    file: bytes
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]

    @property
    def inverse(self) -> "_Edit":
        return _Edit(self.file, self.added, self.removed)


def was_reverted(git: Callable[..., GitResult], work: Collection[str], later: str, paths: Sequence[str]) -> bool:
    """`work` has a commit, or a commit and what to compare it with, on each line. `later` is a range."""
    listing = git("rev-list", "--full-history", "--no-merges", "--format=%B%x00", later, "--", *paths).text
    messages = dict(record.lstrip().removeprefix("commit ").split("\n", 1) for record in listing.split("\0")[:-1])
    named = tuple(commit for message in messages.values() for commit in _REVERTS.findall(message))
    if any(line.startswith(named) for line in work):
        return True
    undoings = [{edit.inverse for edit in edits} for edits in _patches(git, work, paths) if edits]
    any_undoing = set().union(*undoings)
    # A file that is gone may have been moved, so that counts only where a whole commit is undone with it.
    return any(
        any(edit in any_undoing and not is_deletion for edit, is_deletion in edits.items())
        or any(undoing <= edits.keys() for undoing in undoings)
        for edits in _patches(git, messages, paths)
    )


def _patches(git: Callable[..., GitResult], lines: Iterable[str], paths: Sequence[str]) -> list[dict[_Edit, bool]]:
    """Each edit with whether it deletes its file. Git dies at one that a partial clone lacks, and the rest is lost."""
    # A line that names a parent replaces the commit's own for every later line, so those come last.
    asked = os.fsencode("".join(f"{line}\n" for line in sorted(lines, key=len)))
    printed = git(*_PATCHES, "--", *paths, stdin=asked, ok_codes=(0, 128)).stdout
    return [dict(map(_edit, _FILE.split(patch)[1:])) for patch in _COMMIT.split(printed)]


def _edit(patch: bytes) -> tuple[_Edit, bool]:
    header, _, hunks = patch.partition(b"\n@@")
    lines = defaultdict(list)
    for line in hunks.split(b"\n"):
        lines[line[:1]].append(line[1:])
    if not hunks and (blobs := _BLOBS.search(header)):  # a binary or an empty file
        lines[b"-"], lines[b"+"] = [blobs[1]], [blobs[2]]
    edit = _Edit(header.partition(b"\n")[0], tuple(sorted(lines[b"-"])), tuple(sorted(lines[b"+"])))
    return edit, b"\ndeleted file mode " in header
