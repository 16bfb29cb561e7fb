"""Where one checkout's own work begins, also during a merge, and after its base was rewritten or deleted."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.fork_point import Line, is_shallow, leads_further, merge_base, nearest_fork
from stead.hostnode.git.former_tips import former_tips, made_at, refs_to_recall
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.git.reflog import ReflogEntry, read_reflog
from stead.hostnode.machine.disk import read_if_there
from stead.messages.errors import NotReady
from stead.messages.workspace import WorkspaceRecord

MAX_COMMITS = 2000
_REMEMBERED_HISTORIES = 1024
_REMEMBERED_REFLOGS = 32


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
    reader: RefReader,
    workspace_id: str,
    checkout: Checkout,
    record: WorkspaceRecord,
    heads: Sequence[str],
    lines: Sequence[Line],
) -> Fork:
    if not heads:
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True)
    try:
        nearest = nearest_fork(reader, heads, lines)
    except NotReady as error:
        start = _made_at(reader.common_dir, workspace_id, record.own_branch, record.base)
        if start and merge_base(reader, heads[0], start) == start:
            return Fork(start, lines[0])
        if is_shallow(reader):
            raise
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True, note=error.message)
    beyond = commits_beyond(reader.common_dir, (heads[0],), nearest.commit)
    own_ref = BRANCHES + record.git.branch if record.git and record.git.branch else "HEAD"
    reflogs = (_reflog(reader.common_dir, line.name, line.tip) for line in refs_to_recall(lines, record.base))
    theirs = set(former_tips(set(beyond), reflogs, lambda: _reflog(checkout.admin_dir, own_ref, heads[0])))
    # A branch that was deleted has left no reflog.
    if (beyond or not lines) and all(line.name != record.base for line in lines):
        start = _made_at(reader.common_dir, workspace_id, record.own_branch, record.base)
        if start and not lines and merge_base(reader, heads[0], start) == start:
            return Fork(start, None)
        theirs.update(filter(None, [start]))
    for commit in filter(theirs.__contains__, beyond):
        if leads_further(reader, commit, nearest.commit):
            note = f"It holds commits that its base no longer has, up to {commit[:10]}. They are not shown."
            return Fork(commit, nearest.base, note=note)
    return Fork(nearest.commit, nearest.base)


@lru_cache(_REMEMBERED_HISTORIES)
def commits_beyond(common_dir: Path, heads: tuple[str, ...], start: str | None) -> list[str]:
    """Newest first, and at most one more than `MAX_COMMITS`."""
    if set(heads) <= {start}:
        return []
    options = ("--topo-order", f"--max-count={MAX_COMMITS + 1}")
    return ask_git(common_dir, "rev-list", *options, *heads, "--not", *filter(None, [start]), "--").text.split()


@lru_cache(_REMEMBERED_REFLOGS)
def _reflog(admin_dir: Path, ref: str, _tip: str) -> list[ReflogEntry]:
    return read_reflog(admin_dir, ref)


@lru_cache(_REMEMBERED_HISTORIES)
def _made_at(common_dir: Path, _workspace_id: str, branch: str | None, base: str | None) -> str | None:
    """The commit of its base at which a workspace's own branch began."""
    return made_at(read_reflog(common_dir, BRANCHES + branch), base) if branch and base else None


def _empty_tree(common_dir: Path) -> str:
    return ask_git(common_dir, "hash-object", "-t", "tree", "--stdin").text
