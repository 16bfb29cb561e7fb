"""Rebases, squashes or merges in a task's own worktree. Each call finishes, or leaves all as it was."""

from collections.abc import Callable, Sequence

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.fork_point import Line
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.rewinding.journal import undo_interrupted, undoing_on_failure
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.runtime.definition import Call
from stead.hostnode.updating.attempt import Attempt, Integrated
from stead.hostnode.updating.committing import COMMIT_HOOKS, commit_staged, encoded_message, require_merged
from stead.hostnode.updating.hooks import require_approved
from stead.hostnode.updating.merging import Conflicting
from stead.hostnode.updating.unmerged import has_staged_changes
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import Busy
from stead.messages.landing import LandStrategy

_ATTEMPTS = 6


class Integration:
    """The caller holds the workspace's key."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._catalog = checkpoints.catalog
        # Given the workspace's id, and its HEAD before and after. Each returns notes.
        self.after_change: list[Callable[[str, str, str], list[str]]] = []

    def worktree(self, workspace_id: str, *, may_be_stopped: bool = False) -> Worktree:
        undo_interrupted(self._checkpoints, workspace_id)
        return Worktree(self._catalog, workspace_id, may_be_stopped=may_be_stopped)

    def integrate(
        self, workspace_id: str, onto: str, name: str, strategy: LandStrategy, message: str | None, call: Call
    ) -> Integrated:
        """Afterwards `onto`, a commit that messages call `name`, can be fast-forwarded to HEAD. Uncommitted work stays.

        The head is `onto` itself if the task adds nothing to that.
        The caller must then call `renew`, unless the task is deleted.
        """
        call.stage(strategy)
        steps: dict[LandStrategy, Callable[[Attempt], Integrated]] = {
            LandStrategy.REBASE: lambda attempt: attempt.rebase(attempt.worktree.base_lines()),
            LandStrategy.SQUASH: lambda attempt: attempt.squash(message),
            LandStrategy.MERGE: lambda attempt: attempt.merge_into_base(message),
        }
        try:
            return self.run(workspace_id, Line(BRANCHES + name, onto), "land", steps[strategy], renews=False)
        except Conflicting as conflict:
            is_base = self._catalog.record(workspace_id).base == BRANCHES + name
            conflict.hint = conflict.hint_for(workspace_id[:8], onto=None if is_base else name)
            raise

    def commit_all(self, workspace_id: str, message: str, call: Call, *, leaving: Sequence[str] = ()) -> str:
        """Commits all that is not ignored but the untracked files `leaving`, with hooks and signing. Returns HEAD."""
        worktree = self.worktree(workspace_id)
        require_approved(worktree, *COMMIT_HOOKS)
        text = encoded_message(message)
        call.stage("commit")
        with (
            undoing_on_failure(self._checkpoints, workspace_id, "land") as way_back,
            worktree.guarded_by(way_back.guard),
        ):
            require_merged(worktree)
            wanted = nul_ended([".", *(f":(exclude,literal){path}" for path in leaving)])
            worktree.git("add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=wanted)
            if has_staged_changes(worktree):
                return commit_staged(worktree, text)
        return worktree.head

    def renew(self, workspace_id: str, old_head: str, head: str) -> list[str]:
        return [note for each in self.after_change for note in each(workspace_id, old_head, head)]

    def run(
        self, workspace_id: str, onto: Line, cause: str, step: Callable[[Attempt], Integrated], *, renews: bool = True
    ) -> Integrated:
        """Begins again if somebody writes to one of the files that change, or commits."""
        late: list[str] = []
        for number in range(_ATTEMPTS):
            worktree = self.worktree(workspace_id)
            try:
                done = step(Attempt(self._checkpoints, worktree, onto, cause, is_repeat=number > 0))
            except WrittenMeanwhile as written:
                late = written.paths
                continue
            if done.checkpoint is None or not renews:
                return done
            return done._replace(notes=[*done.notes, *self.renew(workspace_id, worktree.head, done.head)])
        raise Busy(
            f"Nothing was changed, because {', '.join(late[:5]) or 'the worktree'} keeps changing, or has edits that "
            "git was told to overlook.",
            hint=worktree.hint("status"),
        )
