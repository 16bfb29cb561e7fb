"""`git rebase --continue` needs a clean worktree, so uncommitted work waits in commits while a conflict is solved.

Unlike a stash, they stay on the task's branch whether the rebase is finished or aborted.
"""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import dropwhile

from stead.hostnode.git.command import git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.reflog import may_mention
from stead.hostnode.git.tree_changes import Change, changes_between
from stead.hostnode.updating.carrying import index_info
from stead.hostnode.updating.merging import make_commit, trees_of
from stead.hostnode.updating.own_work import Commit, commits_between
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import NotReady

_MARK = "work, kept here until the next `stead update`"  # a hook may add to a message
_STAGED, _UNSTAGED = f"Staged {_MARK}", f"Unstaged {_MARK}"
_REASON = "stead update: keep uncommitted work"


def park(worktree: Worktree) -> list[str]:
    """Returns the commits. Untracked files stay where they are."""
    staged = worktree.git("write-tree").text
    worktree.git("add", "--update")
    (last_tree,), commits = trees_of(worktree, worktree.head), [worktree.head]
    for tree, subject in ((staged, _STAGED), (worktree.git("write-tree").text, _UNSTAGED)):
        if tree != last_tree:
            commits.append(worktree.git("commit-tree", "--no-gpg-sign", "-p", commits[-1], "-m", subject, tree).text)
            last_tree = tree
    if commits[1:]:
        move = ("update-ref", "--create-reflog", "-m", _REASON, "HEAD", commits[-1], worktree.head)
        worktree.git(*move, locks=worktree.head_locks)
    return commits[1:]


def since_parking(worktree: Worktree) -> list[Commit]:
    """The first parked commit and those on top of it, parents first."""
    head = worktree.reader.head(worktree.checkout)[1] or worktree.head
    holder = worktree.checkout.common_dir if worktree.branch else worktree.checkout.admin_dir
    if _MARK.encode() not in worktree.reader.raw_commit(head) and not may_mention(holder, worktree.ref, [_REASON]):
        return []
    own = {each.id: each for each in commits_between(worktree, head, [line.tip for line in worktree.base_lines()])}
    line = []
    while (commit := own.get(head)) and commit.parents:
        line.append(commit)
        head = commit.parents[0]
    return [*dropwhile(lambda each: _MARK not in each.subject, reversed(line))]


def require_none_parked(worktree: Worktree) -> None:
    if since_parking(worktree):
        raise NotReady(
            f"A commit in {worktree.path} only holds its uncommitted work for an update. Finish that first.",
            hint=f"stead update {worktree.id[:8]}",
        )


def unpark(worktree: Worktree, commits: Sequence[Commit]) -> None:
    """Writes no file. A later commit gets what it would have had: what was staged, and each file that it changed."""
    old_head, head = commits[-1].id, commits[0].parents[0]
    with tempfile.TemporaryDirectory() as folder:
        on_draft = partial(git, worktree.path, profile=INDEX_COPYING, env={"GIT_INDEX_FILE": f"{folder}/index"})
        on_draft("read-tree", head)
        for commit in (each for each in commits if _UNSTAGED not in each.subject):
            changes = changes_between(worktree.path, commit.parents[0], commit.id)
            on_draft("update-index", "-z", "--index-info", stdin=_new_entries(changes))
            if _STAGED not in commit.subject:
                parents = [head, *commit.parents[1:]]
                head = make_commit(worktree, on_draft("write-tree").text, parents, commit.message, commit.author)
        changes = changes_between(worktree.path, old_head, on_draft("write-tree").text)
    # The index comes first, so that a repeat after a kill still finds the commits.
    for staged_since in worktree.ask("diff-index", "--cached", "--name-only", "-z", old_head, "--").fields:
        changes.pop(staged_since, None)
    worktree.git("update-index", "-z", "--index-info", stdin=_new_entries(changes))
    move = ("update-ref", "-m", "stead update: take out uncommitted work", "HEAD", head, old_head)
    worktree.git(*move, locks=worktree.head_locks)


def _new_entries(changes: Mapping[str, Change]) -> bytes:
    return index_info({path: change.new for path, change in changes.items()})
