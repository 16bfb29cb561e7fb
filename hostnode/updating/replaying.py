"""The commits of a rebase, made without checking any of them out.

`git rebase` needs a clean worktree and writes each of the task's files twice, under the hands of whoever works there.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from stead.hostnode.callers.acting import callers_environment
from stead.hostnode.git.trial_merge import Trial
from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.hostnode.updating.hooks import has_hook, message_after_hooks, tell_hook
from stead.hostnode.updating.merging import (
    Conflicting,
    make_commit,
    merge_commits,
    merge_trees,
    stand_in,
)
from stead.hostnode.updating.own_work import Commit, OwnWork
from stead.hostnode.updating.worktree import Worktree


class Pick(NamedTuple):
    commit: Commit
    tree: str


class Replay:
    """Making one tries every merge, and raises `Conflicting`. It needs no identity and runs no hook."""

    def __init__(self, worktree: Worktree, work: OwnWork, onto: str, name: str) -> None:
        self._worktree = worktree
        self._work = work
        self._onto = onto
        self._name = name
        self._rewritten: dict[str, str] = {}
        self._picks = list(self._pick_all())
        self.tree = self._picks[-1].tree if self._picks else worktree.reader.tree_of(onto)
        self._require_nothing_lost()

    def make_commits(self) -> str:
        tip = self._onto
        for commit, tree in self._picks:
            if commit.parents == (tip,) and commit.tree == tree:
                tip = commit.id
                continue
            message = commit.message
            if has_hook(self._worktree, "prepare-commit-msg"):
                message = message_after_hooks(self._worktree, message, "message", commit.author, verifies=False)
            tip = self._rewritten[commit.id] = make_commit(self._worktree, tree, [tip], message, commit.author)
        return tip

    def announce(self) -> list[str]:
        """Once the branch has moved. Returns a note on each hook that failed."""
        worktree = self._worktree
        if not (pairs := "".join(f"{old} {new}\n" for old, new in self._rewritten.items()).encode()):
            return []
        if worktree.setting("notes.rewriteRef") or callers_environment().get("GIT_NOTES_REWRITE_REF"):
            worktree.git("notes", "copy", "--for-rewrite=rebase", stdin=pairs, ok_codes=None)
        return [*tell_hook(worktree, "post-commit"), *tell_hook(worktree, "post-rewrite", "rebase", stdin=pairs)]

    def _pick_all(self) -> Iterator[Pick]:
        """As in git, a commit that the base has already is dropped, and one that began empty is kept."""
        commits = [commit for commit in self._work.commits if len(commit.parents) < 2]
        tree_of = self._worktree.reader.tree_of
        tree = tree_of(self._onto)
        for commit in commits:
            raise_if_cancelled()
            before = tree_of(commit.parents[0]) if commit.parents else None
            if commit.tree == before:
                yield Pick(commit, tree)
                continue
            trial = Trial(commit.tree, ()) if before == tree else self._pick(commit, tree)
            if (trial.is_clean and trial.tree == tree) or commit.id in self._applied_already:
                continue
            if not trial.is_clean:
                what = f'The commit {commit.id[:8]} "{commit.subject[:72]}" conflicts with {self._name}'
                conflict = Conflicting.at(trial.conflicts, what)
                conflict.commit = commit.id
                raise conflict
            yield Pick(commit, tree := trial.tree)

    def _pick(self, commit: Commit, tree: str) -> Trial:
        worktree = self._worktree
        if not commit.parents:  # the first of a history that was merged in
            empty = worktree.git("mktree").text
            return merge_trees(worktree, stand_in(worktree, empty, []), tree, commit.tree)
        # For the first of them, git finds the right merge base by itself.
        is_first = commit.parents == (self._work.fork,) and not self._work.others
        is_onto = is_first and tree == worktree.reader.tree_of(self._onto)
        ours = self._onto if is_onto else stand_in(worktree, tree, commit.parents)
        return merge_commits(worktree, ours, commit.id)

    @cached_property
    def _applied_already(self) -> set[str]:
        """Those whose very patch the base has, even if it has changed those lines again since."""
        span = f"{self._onto}...{self._worktree.head}"
        marked = self._worktree.git("rev-list", "--cherry-mark", "--right-only", "--no-merges", span, "--").text
        return {line[1:] for line in marked.split() if line.startswith("=")}

    def _require_nothing_lost(self) -> None:
        """A rebase drops merges, and git then silently loses what was changed in one."""
        if any(len(commit.parents) > 1 for commit in self._work.commits):
            whole = merge_trees(
                self._worktree, self._work.fork, self._onto, self._worktree.head, attributes_of=self.tree
            )
            if whole.tree != self.tree:
                lost = self._worktree.ask("diff-tree", "-r", "-z", "--name-only", whole.tree, self.tree).fields
                raise Conflicting.of_merge_commits(lost)
