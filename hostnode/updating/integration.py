"""Rebases, squashes or merges in a task's own worktree. Each call finishes, or leaves all as it was."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.command import failure
from stead.hostnode.git.fork_point import Line, merge_base
from stead.hostnode.git.trial_merge import Trial
from stead.hostnode.rewinding.journal import undo_interrupted, undoing_on_failure
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.runtime.definition import Call
from stead.hostnode.updating.carrying import Carried
from stead.hostnode.updating.hooks import ask_hook, has_hook, message_after_hooks, require_approved, tell_hook
from stead.hostnode.updating.merging import Conflicting, make_commit, merge_commits, merge_trees, trees_of
from stead.hostnode.updating.own_work import own_work, summary_of
from stead.hostnode.updating.parking import require_none_parked
from stead.hostnode.updating.replaying import Replay
from stead.hostnode.updating.submodules import follow_submodules
from stead.hostnode.updating.switching import Switch
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import Busy, GitFailed, InvalidInput, NotReady

_ATTEMPTS = 4
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class Integrated(NamedTuple):
    head: str
    checkpoint: str | None = None  # the way back; None if nothing had to change
    notes: Sequence[str] = ()


class Integration:
    """The caller holds the workspace's key."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._catalog = checkpoints.catalog
        # Given the workspace's id, and its tree before and after. Each returns notes.
        self.after_change: list[Callable[[str, str, str], list[str]]] = []

    def worktree(self, workspace_id: str) -> Worktree:
        undo_interrupted(self._checkpoints, workspace_id)
        return Worktree(self._catalog, workspace_id)

    def integrate(
        self,
        workspace_id: str,
        onto: str,
        strategy: str,
        message: str | None,
        call: Call,
        *,
        name: str = "its base",
        on_note: Callable[[str], None] = lambda note: None,
    ) -> str:
        """Afterwards `onto`, a commit that messages call `name`, can be fast-forwarded to HEAD. Uncommitted work stays.

        `strategy` is rebase, squash or merge. Returns HEAD, which is `onto` itself if the task adds nothing to that.
        """
        require_none_parked(self.worktree(workspace_id))
        call.stage(strategy)
        steps: dict[str, Callable[[Attempt], Integrated]] = {
            "rebase": lambda attempt: attempt.rebase(attempt.worktree.base_lines()),
            "squash": lambda attempt: attempt.squash(message),
            "merge": lambda attempt: attempt.merge_into_base(message),
        }
        try:
            done = self.run(workspace_id, onto, name, "land", steps[strategy])
        except Conflicting as conflict:
            conflict.hint = conflict.hint_for(workspace_id[:8])
            raise
        for note in done.notes:
            on_note(note)
        return done.head

    def commit_all(self, workspace_id: str, message: str, call: Call, *, leaving: Sequence[str] = ()) -> str:
        """Commits all that is not ignored but the untracked files `leaving`, with hooks and signing. Returns HEAD."""
        worktree = self.worktree(workspace_id)
        require_none_parked(worktree)
        require_approved(worktree, *_COMMIT_HOOKS)
        text = _encoded(message)
        call.stage("commit")
        with undoing_on_failure(self._checkpoints, workspace_id, "land") as way_back:
            worktree.guard = way_back.guard
            _require_merged(worktree)
            wanted = os.fsencode("".join([".\0", *(f":(exclude,literal){path}\0" for path in leaving)]))
            worktree.git("add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=wanted)
            if worktree.git(
                "diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--", ok_codes=(0, 1)
            ).code:
                return _commit(worktree, text)
        return worktree.head

    def run(
        self, workspace_id: str, onto: str, name: str, cause: str, step: "Callable[[Attempt], Integrated]"
    ) -> Integrated:
        """Begins again if somebody writes to one of the files that change, or commits."""
        late: list[str] = []
        for number in range(_ATTEMPTS):
            worktree = self.worktree(workspace_id)
            try:
                done = step(Attempt(self._checkpoints, worktree, onto, name, cause, is_repeat=number > 0))
            except WrittenMeanwhile as written:
                late = written.paths
                continue
            if done.checkpoint is None:
                return done
            self._catalog.observer.look_now(workspace_id)
            notes = [note for each in self.after_change for note in each(workspace_id, worktree.head, done.head)]
            return done._replace(notes=[*done.notes, *notes])
        raise Busy(
            f"Nothing was changed, because {', '.join(late[:5]) or 'the worktree'} keeps changing, or has edits that "
            "git was told to overlook.",
            hint=worktree.hint("status"),
        )


class Attempt:
    def __init__(
        self, checkpoints: Checkpoints, worktree: Worktree, onto: str, name: str, cause: str, *, is_repeat: bool
    ) -> None:
        self.worktree = worktree
        self._checkpoints = checkpoints
        self._onto = onto
        self._name = name
        self._cause = cause
        self._is_repeat = is_repeat
        self._checkpoint: str | None = None

    def rebase(self, lines: Sequence[Line]) -> Integrated:
        worktree, onto = self.worktree, self._onto
        work = own_work(worktree, onto, lines)
        if work.is_all and work.fork == onto:
            return Integrated(worktree.head)
        replay = Replay(worktree, work, onto, self._name)
        carried = self._carry(replay.tree)
        ask_hook(worktree, "pre-rebase", onto)
        head = replay.make_commits()
        notes = self._switch(carried, head, f"rebase ({'finish' if head == onto else 'pick'}): onto {onto}")
        notes += tell_hook(worktree, "post-checkout", worktree.head, head, "1")
        return Integrated(head, self._checkpoint, [*notes, *replay.announce()])

    def squash(self, message: str | None) -> Integrated:
        """By `git commit`, once the files are in place, since its hooks may look at them and add to the commit."""
        worktree, onto = self.worktree, self._onto
        work = own_work(worktree, onto, worktree.base_lines())
        text = _encoded(message) if message is not None else summary_of(work.commits)
        if [(each.parents, each.message.strip()) for each in work.commits] == [((onto,), text.strip())]:
            return Integrated(worktree.head)
        tree = self._require_clean(merge_trees(worktree, work.fork, onto, worktree.head))
        if [tree] == trees_of(worktree, onto):
            return self._fast_forward()
        require_approved(worktree, *_COMMIT_HOOKS)
        carried = self._carry(tree)
        if carried.has_staged_work:
            raise NotReady(
                f"{worktree.path} has staged changes, which a squash would take in.", hint=worktree.hint("status")
            )
        authors = {(each.author["GIT_AUTHOR_NAME"], each.author["GIT_AUTHOR_EMAIL"]) for each in work.commits}
        author = (
            dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"), authors.pop(), strict=True)) if len(authors) == 1 else {}
        )
        late = None
        with undoing_on_failure(self._checkpoints, worktree.id, self._cause) as way_back:
            worktree.guard = way_back.guard
            try:
                Switch(self._checkpoints.catalog.home, worktree, carried).run(onto, f"stead squash (start): {onto}")
            except WrittenMeanwhile as written:  # which changed nothing, so what was written must not be undone
                late = written
            else:
                head = _commit(worktree, text, author)
        worktree.guard = ()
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
        text = _encoded(title if message is None else message)
        if work.is_all:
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
        return self._merge(tree, [worktree.head, onto], _encoded(merge_title(worktree, self._name)))

    def _merge(self, tree: str, parents: list[str], message: bytes) -> Integrated:
        worktree, carried = self.worktree, self._carry(tree)
        require_approved(worktree, "pre-merge-commit")
        if has_hook(worktree, "prepare-commit-msg") or has_hook(worktree, "commit-msg"):
            message = message_after_hooks(worktree, message, "merge", {}, verifies=True)
        head = make_commit(worktree, tree, parents, message)
        notes = self._switch(
            carried,
            head,
            f"merge {self._name}: Merge made",
            lambda env: ask_hook(worktree, "pre-merge-commit", env=env),
        )
        return Integrated(head, self._checkpoint, [*notes, *tell_hook(worktree, "post-merge", "0")])

    def _fast_forward(self) -> Integrated:
        if self.worktree.head == self._onto:
            return Integrated(self._onto)
        carried = self._carry(*trees_of(self.worktree, self._onto))
        notes = self._switch(carried, self._onto, f"{self._cause} (finish): onto {self._onto}")
        return Integrated(self._onto, self._checkpoint, notes)

    def _require_clean(self, trial: Trial) -> str:
        if not trial.is_clean:
            raise Conflicting.at(trial.conflicts, f"Its commits conflict with {self._name}")
        return trial.tree

    def _carry(self, tree: str) -> Carried:
        """Each file is compared as it is replaced, so a first try need not scan for writes that raised no event."""
        worktree, checkpoints = self.worktree, self._checkpoints
        checkpoint = checkpoints.take(worktree.id, self._cause, thorough=self._is_repeat)
        capture, self._checkpoint = checkpoints.capture_of(worktree.id, checkpoint), checkpoint.id
        if (capture.branch, capture.head) != (worktree.branch, worktree.head):
            raise WrittenMeanwhile([])
        if capture.special_entries:
            _require_merged(worktree)
        return Carried(worktree, capture, tree, checkpoints.scratch_environment(worktree.id), self._name)

    def _switch(
        self, carried: Carried, head: str, reason: str, verify: Callable[[Mapping[str, str]], None] | None = None
    ) -> list[str]:
        Switch(self._checkpoints.catalog.home, self.worktree, carried).run(head, f"stead {reason}", verify)
        return self._follow_submodules(carried)

    def _follow_submodules(self, carried: Carried) -> list[str]:
        model = self._checkpoints.catalog.checkout(self.worktree.record.repository_id or self.worktree.id)
        return follow_submodules(self.worktree, model, carried.files)


def merge_title(worktree: Worktree, name: str) -> str:
    return f"Merge branch '{name}' into {worktree.branch or 'HEAD'}"


def _commit(worktree: Worktree, message: bytes, author: Mapping[str, str] | None = None) -> str:
    environment = {"GIT_REFLOG_ACTION": "stead commit", **(author or {})}
    command = ("-c", "maintenance.auto=false", "commit", "--quiet", "--file=-")
    result = worktree.git(*command, stdin=message, env=environment, ok_codes=None, locks=worktree.head_locks)
    if result.code:
        hooks = [event for event in _COMMIT_HOOKS[:-1] if has_hook(worktree, event)]
        suspects = f" Its hooks are {', '.join(hooks)}." if hooks else ""
        cause = failure(["commit"], result)
        raise type(cause)(f"{cause.message}\nNothing was changed.{suspects}")
    return worktree.ask("rev-parse", "HEAD").text


def _require_merged(worktree: Worktree) -> None:
    """As after a `git stash pop` that conflicted, which leaves no operation under way."""
    if worktree.ask("ls-files", "--unmerged").stdout:
        raise NotReady(
            f"{worktree.path} has unmerged files. Solve their conflicts first.", hint=worktree.hint("status")
        )


def _encoded(message: str) -> bytes:
    if not message.strip() or "\0" in message:
        raise InvalidInput("A commit message needs some text, and cannot hold a NUL.")
    return os.fsencode(message.strip("\n") + "\n")
