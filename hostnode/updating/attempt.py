"""One try at each way of joining a task with its base. It raises `WrittenMeanwhile` if it must be repeated."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.fork_point import Line, merge_base
from stead.hostnode.git.former_tips import REBASED_ONTO
from stead.hostnode.git.trial_merge import Trial
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.updating.carrying import Carried
from stead.hostnode.updating.committing import COMMIT_HOOKS, commit_staged, encoded_message, merge_title, require_merged
from stead.hostnode.updating.hooks import ask_hook, has_hook, message_after_hooks, require_approved, tell_hook
from stead.hostnode.updating.merging import Conflicting, make_commit, merge_commits, merge_trees
from stead.hostnode.updating.own_work import own_work, summary_of
from stead.hostnode.updating.replaying import Replay
from stead.hostnode.updating.submodules import follow_submodules
from stead.hostnode.updating.switching import Switch
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import GitFailed, NotReady
from stead.messages.quantities import counted


class Integrated(NamedTuple):
    head: str
    checkpoint: str | None = None  # the way back; None if nothing had to change
    notes: Sequence[str] = ()


class Attempt:
    def __init__(
        self, checkpoints: Checkpoints, worktree: Worktree, onto: Line, cause: str, *, is_repeat: bool
    ) -> None:
        self.worktree = worktree
        self._checkpoints = checkpoints
        self._onto = onto.tip
        self._name = onto.short_name
        self._cause = cause
        self._is_repeat = is_repeat
        self._checkpoint: str | None = None

    def rebase(self, lines: Sequence[Line]) -> Integrated:
        worktree, onto = self.worktree, self._onto
        work = own_work(worktree, onto, lines)
        if work.fork == onto and not work.others:
            return Integrated(worktree.head)
        replay = Replay(worktree, work, onto, self._name)
        carried = self._carry(replay.tree)
        ask_hook(worktree, "pre-rebase", onto)
        head = replay.make_commits()
        notes = self._switch(carried, head, (REBASED_ONTO if head != onto else "stead rebase (finish): onto ") + onto)
        if work.others:
            notes.append(
                f"Left behind {counted(work.others, 'commit')} that it had from its base, and {self._name} lacks."
            )
        notes += tell_hook(worktree, "post-checkout", worktree.head, head, "1")
        return Integrated(head, self._checkpoint, [*notes, *replay.announce()])

    def squash(self, message: str | None) -> Integrated:
        """By `git commit`, once the files are in place, since its hooks may look at them and add to the commit."""
        worktree, onto = self.worktree, self._onto
        work = own_work(worktree, onto, worktree.base_lines())
        text = encoded_message(message) if message is not None else summary_of(work.commits)
        if [(each.parents, each.message.strip()) for each in work.commits] == [((onto,), text.strip())]:
            return Integrated(worktree.head)
        tree = self._require_clean(merge_trees(worktree, work.fork, onto, worktree.head))
        if tree == worktree.reader.tree_of(onto):
            return self._fast_forward()
        require_approved(worktree, *COMMIT_HOOKS)
        carried = self._carry(tree)
        if carried.has_staged_work:
            raise NotReady(
                f"{worktree.path} has staged changes, which a squash would take in.", hint=worktree.hint("status")
            )
        late = None
        with (
            undoing_on_failure(self._checkpoints, worktree.id, self._cause) as way_back,
            worktree.guarded_by(way_back.guard),
        ):
            try:
                Switch(self._checkpoints.catalog.home, worktree, carried).run(onto, f"stead squash (start): {onto}")
            except WrittenMeanwhile as written:  # which changed nothing, so what was written must not be undone
                late = written
            else:
                head = commit_staged(worktree, text)
        if late:
            raise late
        return Integrated(head, self._checkpoint, self._follow_submodules(carried))

    def merge_into_base(self, message: str | None) -> Integrated:
        worktree, onto = self.worktree, self._onto
        parents = worktree.ask("rev-parse", f"{worktree.head}^@").text.split()
        if worktree.head == onto or (len(parents) > 1 and parents[0] == onto):
            return Integrated(worktree.head)
        work = own_work(worktree, onto, worktree.base_lines())
        if not work.commits:
            return self._fast_forward()
        title = f"Merge branch '{worktree.branch}'" if worktree.branch else f"Merge commit '{worktree.head[:12]}'"
        text = encoded_message(title if message is None else message)
        if not work.others:
            return self._merge(
                self._require_clean(merge_commits(worktree, onto, worktree.head)), [onto, worktree.head], text
            )
        # A merge of HEAD itself would bring in other people's commits, or those that the base has dropped.
        replay = Replay(worktree, work, onto, self._name)
        tip = replay.make_commits()
        return self._fast_forward() if tip == onto else self._merge(replay.tree, [onto, tip], text)

    def merge_base_in(self) -> Integrated:
        worktree, onto = self.worktree, self._onto
        if (common := merge_base(worktree.reader, worktree.head, onto)) == onto:
            return Integrated(worktree.head)
        if worktree.is_on("merge.verifySignatures") and worktree.git("verify-commit", onto, ok_codes=None).code:
            raise GitFailed(f"The tip of {self._name} has no good signature, which merge.verifySignatures asks for.")
        if common == worktree.head:
            done = self._fast_forward()
            return done._replace(notes=[*done.notes, *tell_hook(worktree, "post-merge", "0")])
        tree = self._require_clean(merge_commits(worktree, worktree.head, onto))
        return self._merge(tree, [worktree.head, onto], encoded_message(merge_title(worktree, self._name)))

    def _merge(self, tree: str, parents: list[str], message: bytes) -> Integrated:
        worktree, carried = self.worktree, self._carry(tree)
        require_approved(worktree, "pre-merge-commit")
        if has_hook(worktree, "prepare-commit-msg") or has_hook(worktree, "commit-msg"):
            message = message_after_hooks(worktree, message, "merge", {}, verifies=True)
        head = make_commit(worktree, tree, parents, message)
        notes = self._switch(
            carried,
            head,
            f"stead merge {self._name}: Merge made",
            lambda env: ask_hook(worktree, "pre-merge-commit", env=env),
        )
        return Integrated(head, self._checkpoint, [*notes, *tell_hook(worktree, "post-merge", "0")])

    def _fast_forward(self) -> Integrated:
        if self.worktree.head == self._onto:
            return Integrated(self._onto)
        carried = self._carry(self.worktree.reader.tree_of(self._onto))
        notes = self._switch(carried, self._onto, f"stead {self._cause} (finish): onto {self._onto}")
        return Integrated(self._onto, self._checkpoint, notes)

    def _require_clean(self, trial: Trial) -> str:
        if not trial.is_clean:
            conflict = Conflicting.at(trial.conflicts, f"Its commits conflict with {self._name}")
            conflict.commit, conflict.is_of_all = self.worktree.head, True
            raise conflict
        return trial.tree

    def _carry(self, tree: str) -> Carried:
        """Each file is compared as it is replaced, so a first try need not scan for writes that raised no event."""
        worktree, checkpoints = self.worktree, self._checkpoints
        checkpoint = checkpoints.take(worktree.id, self._cause, thorough=self._is_repeat)
        capture, self._checkpoint = checkpoints.capture_of(worktree.id, checkpoint), checkpoint.id
        if (capture.branch, capture.head) != (worktree.branch, worktree.head):
            raise WrittenMeanwhile([])
        if capture.special_entries:
            require_merged(worktree)
        return Carried(worktree, capture, tree, checkpoints.scratch_environment(worktree.id), self._name)

    def _switch(
        self, carried: Carried, head: str, reason: str, verify: Callable[[Mapping[str, str]], None] | None = None
    ) -> list[str]:
        Switch(self._checkpoints.catalog.home, self.worktree, carried).run(head, reason, verify)
        return self._follow_submodules(carried)

    def _follow_submodules(self, carried: Carried) -> list[str]:
        model = self._checkpoints.catalog.checkout(self.worktree.record.repository_id or self.worktree.id)
        return follow_submodules(self.worktree, model, carried.files)
