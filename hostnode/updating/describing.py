"""What another repository must know of a task to land, push or pull it."""

from contextlib import suppress

from stead.hostnode.updating.own_work import own_work, summary_of
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady, TooLarge
from stead.messages.updating import TaskBranch

_MAX_SUMMARY_CHARS = 31_000


def describe_branch(worktree: Worktree, *, with_summary: bool = False) -> TaskBranch:
    record = worktree.record
    return TaskBranch(
        worktree.id,
        str(worktree.path),
        worktree.branch,
        worktree.head,
        record.base,
        has_base=bool(record.base and worktree.reader.resolve(record.base)),
        summary=_summary(worktree) if with_summary else None,
    )


def count_uncommitted(catalog: Catalog, workspace_id: str) -> int:
    catalog.observer.look_now(workspace_id)
    state = catalog.record(workspace_id).git
    return state.changed_files + state.untracked_files if state else 0


def _summary(worktree: Worktree) -> str | None:
    with suppress(NotReady, TooLarge):
        if (lines := worktree.base_lines()) and (commits := own_work(worktree, lines[0].tip, lines).commits):
            return summary_of(commits).decode(errors="replace")[:_MAX_SUMMARY_CHARS]
    return None
