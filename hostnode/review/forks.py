"""Where one checkout's own work begins, also during a merge, and after its base was rewritten or deleted."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.fork_point import Line, base_lines, is_shallow, merge_base, nearest_fork
from stead.hostnode.git.former_tips import Parents, inherited, made_at
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.machine.disk import read_if_there
from stead.messages.errors import NotReady
from stead.messages.workspace import WorkspaceRecord

#: Limit: Commits of a task, past which its conflicts are unknown.
MAX_COMMITS = 2000
_REMEMBERED_HISTORIES = 1024


class Fork(NamedTuple):
    start: str  # a commit, or the empty tree where all of the history is its own
    base: Line | None
    is_rootless: bool = False
    note: str = ""


def heads_of(checkout: Checkout, head: str | None) -> tuple[str, ...]:
    """The parents that a commit would get now."""
    merging = os.fsdecode(read_if_there(checkout.admin_dir / "MERGE_HEAD")).split()
    return (head, *filter(OBJECT_ID.fullmatch, merging)) if head else ()


def find_fork(
    reader: RefReader, checkout: Checkout, record: WorkspaceRecord, heads: Sequence[str], lines: Sequence[Line]
) -> Fork:
    if not heads:
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True)
    try:
        nearest = nearest_fork(reader, heads, lines)
    except NotReady as error:
        if start := _start_below(reader, record, heads[0]):
            return Fork(start, lines[0])
        if is_shallow(reader):
            raise
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True, note=error.message)
    if not lines:
        return Fork(_start_below(reader, record, heads[0]) or nearest.commit, None)
    beyond = commits_beyond(reader.common_dir, (heads[0],), nearest.commit)
    theirs = inherited(reader, checkout, record, record.git.branch if record.git else None, lines, beyond)
    if not (tip := theirs.newest_beyond(reader, nearest.commit)):
        return Fork(nearest.commit, nearest.base)
    if theirs.doubt:
        note = f"The commits up to {tip[:10]} are shown too. They came from its base, and {theirs.doubt}."
        return Fork(nearest.commit, nearest.base, note=note)
    note = f"It holds commits that its base no longer has, up to {tip[:10]}. They are not shown, and will not land."
    return Fork(tip, nearest.base, note=note)


def fork_from_default(reader: RefReader, branch: str | None, heads: Sequence[str]) -> Fork:
    """It is for a review of code that is not trusted, so no commit is left out, and in doubt all files are shown."""
    if heads and (lines := base_lines(reader, branch, None)):
        with suppress(NotReady):
            nearest = nearest_fork(reader, heads, lines)
            return Fork(nearest.commit, nearest.base)
    note = "No commit that it shares with a default branch was found, so all its files are shown."
    return Fork(_empty_tree(reader.common_dir), None, is_rootless=True, note=note)


@lru_cache(_REMEMBERED_HISTORIES)
def commits_beyond(common_dir: Path, heads: tuple[str, ...], start: str | None) -> Parents:
    """At most one more than `MAX_COMMITS`."""
    if set(heads) <= {start}:
        return {}
    options = ("--topo-order", "--parents", f"--max-count={MAX_COMMITS + 1}")
    listing = ask_git(common_dir, "rev-list", *options, *heads, "--not", *filter(None, [start]), "--").text
    return {commit: parents for commit, *parents in map(str.split, listing.splitlines())}


def _start_below(reader: RefReader, record: WorkspaceRecord, head: str) -> str | None:
    start = made_at(reader.common_dir, record)
    return start if start and merge_base(reader, head, start) == start else None


def _empty_tree(common_dir: Path) -> str:
    return ask_git(common_dir, "hash-object", "-t", "tree", "--stdin").text
