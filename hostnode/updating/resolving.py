"""Leaves a conflict in the worktree, as a rebase or merge of git's own that the usual commands finish."""

from collections.abc import Sequence
from typing import NamedTuple

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.command import GitResult, failure
from stead.hostnode.git.fork_point import Line
from stead.hostnode.git.tree_changes import changes_between, occupants
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.updating.committing import merge_title
from stead.hostnode.updating.hooks import require_approved
from stead.hostnode.updating.merging import Conflicting, Remedy
from stead.hostnode.updating.own_work import own_work
from stead.hostnode.updating.parking import park, since_parking, unpark
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import MergeConflict

_REFUSING_HOOKS = ("pre-rebase", "pre-merge-commit", "prepare-commit-msg", "commit-msg")
_SETTINGS = (
    "rerere.autoUpdate=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "rebase.missingCommitsCheck=ignore",
)
_REBASE = (
    "rebase",
    "--no-autostash",
    "--no-update-refs",
    "--no-autosquash",
    "--no-rebase-merges",
    "--no-fork-point",
    "--empty=drop",
)
_MERGE = ("merge", "--no-autostash", "--no-ff", "--no-squash", "--commit", "--no-edit")
_STEPS_VARIABLE = "STEAD_REBASE_STEPS"


class Unresolved(NamedTuple):
    checkpoint: str
    operation: str | None  # None if git met no conflict after all
    paths: list[str]
    has_parked: bool


def leave_conflict(
    checkpoints: Checkpoints, worktree: Worktree, onto: Line, lines: Sequence[Line], *, merge: bool
) -> Unresolved:
    require_approved(worktree, *_REFUSING_HOOKS)
    fork, title = None if merge else own_work(worktree, onto.tip, lines).fork, merge_title(worktree, onto.short_name)
    _require_none_in_the_way(worktree, onto.tip, fork)
    worktree.git("var", "GIT_COMMITTER_IDENT")
    with undoing_on_failure(checkpoints, worktree.id, "update") as way_back, worktree.guarded_by(way_back.guard):
        parked = park(worktree)
        if fork:
            result = _run(worktree, *_REBASE, "--merge", "--onto", onto.tip, fork)
        elif parked:  # they must come after the merge
            steps = [f"merge {onto.tip} # {title}", *(f"pick {commit}" for commit in parked)]
            result = _run(worktree, *_REBASE, "--interactive", worktree.head, steps=steps)
        else:
            result = _run(worktree, *_MERGE, "-m", title, onto.tip)
        paths = [*dict.fromkeys(row.partition("\t")[2] for row in worktree.ask("ls-files", "-z", "--unmerged").fields)]
        refusal = failure(["merge" if merge else "rebase"], result)
        if not (operation := operation_in(worktree.checkout)):
            if commits := since_parking(worktree):
                unpark(worktree, commits)
        elif not (paths or b"CONFLICT" in result.stdout):
            raise refusal
    # Git never began, perhaps because of a write just now, which going back to the checkpoint would take away.
    if result.code and not operation:
        raise refusal
    return Unresolved(way_back.checkpoint.id, operation.name if operation else None, paths, bool(parked))


def _require_none_in_the_way(worktree: Worktree, onto: str, fork: str | None) -> None:
    """Git would overwrite an ignored file, also with one that only a commit in the middle of a rebase has.

    An untracked one is never parked, since it may be a secret, and a push would send it.
    """
    changes = changes_between(worktree.path, worktree.head, onto)
    coming = {path for path, change in changes.items() if change.new.is_file and not change.old.exists}
    if fork:
        listing = ("log", "--format=", "--name-only", "-z", "--no-renames", "--no-show-signature", "--diff-filter=AM")
        coming.update(filter(None, worktree.ask(*listing, f"{fork}..{worktree.head}", "--").fields))
    if found := occupants(worktree.path, coming, set(worktree.ask("ls-files", "-z").fields)):
        error = Conflicting.at(found, "What git does not track would be overwritten", Remedy.NONE)
        raise MergeConflict(f"{error.message}\nMove each away, or `git add` it to solve its conflict.", hint="")


def _run(worktree: Worktree, *args: str, steps: Sequence[str] = ()) -> GitResult:
    environment = {
        "GIT_REFLOG_ACTION": "stead update",
        "GIT_EDITOR": ":",
        "GIT_SEQUENCE_EDITOR": f'printf "%s\\n" "${_STEPS_VARIABLE}" >',
        _STEPS_VARIABLE: "\n".join(steps),
    }
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return worktree.git(*settings, *args, env=environment, ok_codes=None, locks=worktree.head_locks)
