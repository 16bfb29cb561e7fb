"""Where one checkout's own work begins, also during a merge, and after its base was rewritten or deleted."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.fork_point import Line, is_shallow, leads_further, merge_base, nearest_fork
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.git.reflog import CREATED_FROM, read_reflog
from stead.hostnode.machine.disk import read_if_there
from stead.messages.errors import NotReady
from stead.messages.workspace import WorkspaceRecord

_REMEMBERED_STARTS = 4096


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
    reader: RefReader, workspace_id: str, record: WorkspaceRecord, heads: Sequence[str], lines: Sequence[Line]
) -> Fork:
    if not heads:
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True)
    try:
        nearest = nearest_fork(reader, heads, lines)
    except NotReady as error:
        if start := _start_in(reader, workspace_id, record, heads[0]):
            return Fork(start, lines[0])
        if is_shallow(reader):
            raise
        return Fork(_empty_tree(reader.common_dir), None, is_rootless=True, note=error.message)
    # A base that it holds whole has lost nothing, or was moved back to leave those commits to the task.
    if nearest.base is None or nearest.base != Line(record.base or "", nearest.commit):
        start = _start_in(reader, workspace_id, record, heads[0])
        if start and (nearest.base is None or leads_further(reader, start, nearest.commit)):
            lost = f"It began on commits that its base no longer has, up to {start[:10]}. They are not shown."
            return Fork(start, nearest.base, note=lost)
    return Fork(nearest.commit, nearest.base)


def _start_in(reader: RefReader, workspace_id: str, record: WorkspaceRecord, head: str) -> str | None:
    """The commit of the base at which its branch was made, if HEAD still holds that."""
    if not (record.base and record.own_branch):
        return None
    start = _made_at(reader.common_dir, workspace_id, record.own_branch, record.base)
    return start if start and merge_base(reader, head, start) == start else None


@lru_cache(_REMEMBERED_STARTS)
def _made_at(common_dir: Path, _workspace_id: str, branch: str, base: str) -> str | None:
    first = next(iter(read_reflog(common_dir, BRANCHES + branch)), None)
    source = first.message.removeprefix(CREATED_FROM) if first else ""
    return first.new if first and (source == "HEAD" or f"/{base}".endswith(f"/{source}")) else None


def _empty_tree(common_dir: Path) -> str:
    return ask_git(common_dir, "hash-object", "-t", "tree", "--stdin").text
