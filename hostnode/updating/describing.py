"""What another repository must know of a task to land, push or pull it."""

from contextlib import suppress

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.updating.own_work import own_work, summary_of
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady, TooLarge, UnknownRef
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


def require_commit(repository: Checkout, commit: str) -> str:
    """`commit` is another host's word, and may be anything. Returns its tree."""
    if OBJECT_ID.fullmatch(commit):
        found = ask_git(repository.path, "rev-parse", f"{commit}^{{commit}}", f"{commit}^{{tree}}", ok_codes=None)
        if found.code == 0 and found.text.startswith(f"{commit}\n"):
            return found.text.partition("\n")[2]
    raise UnknownRef(f"The task's host named {commit[:80]!r} as its commit, and that is none.", hint="")


def _summary(worktree: Worktree) -> str | None:
    with suppress(NotReady, TooLarge):
        if (lines := worktree.base_lines()) and (commits := own_work(worktree, lines[0].tip, lines).commits):
            return summary_of(commits).decode(errors="replace")[:_MAX_SUMMARY_CHARS]
    return None
