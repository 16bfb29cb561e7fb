"""`git rebase --continue` needs a clean worktree, so uncommitted work waits in commits while a conflict is solved.

Unlike a stash, they stay on the task's branch whether the rebase is finished or aborted.
"""

import os
from collections.abc import Sequence

from stead.hostnode.updating.merging import trees_of
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import NotReady

_STAGED = "Staged work, kept here until the next `stead update`"
_UNSTAGED = "Unstaged work, kept here until the next `stead update`"


def park(worktree: Worktree, untracked: Sequence[str]) -> list[str]:
    """Returns the commits. Of untracked files it takes only those given."""
    staged = worktree.git("write-tree").text
    worktree.git("add", "--update")
    if untracked:
        worktree.git("update-index", "--add", "-z", "--stdin", stdin=os.fsencode("\0".join([*untracked, ""])))
    (last_tree,), commits = trees_of(worktree, worktree.head), [worktree.head]
    for tree, subject in ((staged, _STAGED), (worktree.git("write-tree").text, _UNSTAGED)):
        if tree != last_tree:
            commits.append(worktree.git("commit-tree", "--no-gpg-sign", "-p", commits[-1], "-m", subject, tree).text)
            last_tree = tree
    if commits[1:]:
        move = ("update-ref", "-m", "stead update: keep uncommitted work", "HEAD", commits[-1], worktree.head)
        worktree.git(*move, locks=worktree.head_locks)
    return commits[1:]


def resets_to_unpark(worktree: Worktree) -> list[tuple[str, str]]:
    """The mode and the commit of each `git reset` that makes it uncommitted again. None of them writes a file."""
    last = worktree.reader.raw_commit(worktree.reader.head(worktree.checkout)[1] or worktree.head)
    if _STAGED.encode() not in last and _UNSTAGED.encode() not in last:
        return []
    listing = ("rev-list", "--max-count=2", "--first-parent", "--no-commit-header", "--format=%P%x00%s")
    commits = [line.split("\0") for line in worktree.ask(*listing, "HEAD", "--").text.split("\n")]
    resets = []
    for mode, subject in (("--mixed", _UNSTAGED), ("--soft", _STAGED)):
        if commits and commits[0][1:] == [subject] and len(commits[0][0].split()) == 1:
            resets.append((mode, commits.pop(0)[0]))
    return resets


def require_none_parked(worktree: Worktree) -> None:
    if resets_to_unpark(worktree):
        raise NotReady(
            f"The last commit in {worktree.path} only holds its uncommitted work for an update. Finish that first.",
            hint=f"stead update {worktree.id[:8]}",
        )


def unpark(worktree: Worktree, resets: Sequence[tuple[str, str]]) -> None:
    for mode, commit in resets:
        command = ("reset", "--quiet", "--no-recurse-submodules", mode, commit, "--")
        worktree.git(*command, env={"GIT_REFLOG_ACTION": "stead update"}, locks=worktree.head_locks)
