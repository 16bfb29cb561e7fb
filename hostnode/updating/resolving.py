"""Leaves a conflict in the worktree as a rebase or merge of git's own, and goes on from it once it is solved."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.command import GitResult, failure
from stead.hostnode.git.fork_point import Line
from stead.hostnode.git.reflog import read_reflog
from stead.hostnode.git.tree_changes import changes_between, occupants
from stead.hostnode.machine.disk import exists, read_if_there
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.updating.committing import COMMIT_HOOKS, merge_title
from stead.hostnode.updating.hooks import require_approved, require_drivers_approved
from stead.hostnode.updating.keeping import versions_to_keep, write_versions
from stead.hostnode.updating.merging import Conflicting, Remedy, merge_commits
from stead.hostnode.updating.own_work import OwnWork, own_work
from stead.hostnode.updating.parking import ACTION, hand_to_git, held_by_git, park, take_from_git, unpark
from stead.hostnode.updating.unmerged import (
    INCOMING,
    PICKED,
    edited_paths,
    has_staged_changes,
    index_entries,
    moved_aside,
    stage,
    unmerged_paths,
    unstage,
)
from stead.hostnode.updating.unsolved import clash_refusal, still_marked, still_unchosen
from stead.hostnode.updating.worktree import Worktree
from stead.messages.checkpoint import Checkpoint
from stead.messages.errors import Busy, MergeConflict, NotFound
from stead.messages.quantities import some_of
from stead.messages.updating import Kept

WAY_BACK = "before-update"  # a checkpoint's label, which keeps it for as long as the solving takes

_REFUSING_HOOKS = ("pre-rebase", "pre-merge-commit", "prepare-commit-msg", "commit-msg")
_SETTINGS = (
    "rerere.autoUpdate=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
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
_MERGE = ("merge", "--no-autostash", "--ff", "--no-squash", "--commit", "--no-edit")
_STEP_TO_COME = re.compile(rb"^(?:[prefs]|pick|reword|edit|fixup|squash) +(?:-[cC] +)?([0-9a-f]{4,})\b", re.MULTILINE)
_WRITTEN_PATHS = ("log", "--format=", "--name-only", "-z", "--no-renames", "--no-show-signature", "--diff-filter=AM")


class Progress(NamedTuple):
    checkpoint: str  # from before this step
    is_stopped: bool  # at a conflict
    paths: list[str]
    has_parked: bool
    notes: Sequence[str] = ()


def leave_conflict(
    checkpoints: Checkpoints, worktree: Worktree, onto: Line, lines: Sequence[Line], *, merge: bool
) -> Progress:
    require_approved(worktree, *_REFUSING_HOOKS)
    fork, title = None, merge_title(worktree, onto.short_name)
    if not merge:
        _require_plain_merges(worktree, work := own_work(worktree, onto.tip, lines))
        fork = work.fork
    _require_none_in_the_way(worktree, onto.tip, fork)
    worktree.git("var", "GIT_COMMITTER_IDENT")
    command = (*_REBASE, "--merge", "--onto", onto.tip, fork) if fork else (*_MERGE, "-m", title, onto.tip)
    checkpoints.take(worktree.id, "update", WAY_BACK)
    result = None
    with (
        undoing_on_failure(checkpoints, worktree.id, "update") as way_back,
        worktree.guarded_by(way_back.guard),
        suppress(WrittenMeanwhile),
    ):
        stash = park(worktree)
        result = _run(worktree, *command)
        progress = _settle(worktree, command[0], result, stash, way_back.checkpoint.id)
    # Git never began, perhaps because of a write just now, which going back to the checkpoint would take away.
    if result is None:
        raise Busy("Nothing was changed, because the worktree keeps changing.", hint="")
    if result.code and not progress.is_stopped:
        raise failure(command, result)
    if progress.has_parked:
        checkpoints.take(worktree.id, "update")  # no ref keeps an autostash from being pruned, so this does
    return progress


def is_stopped(worktree: Worktree) -> bool:
    return bool(worktree.operation or unmerged_paths(worktree))


def go_on(checkpoints: Checkpoints, worktree: Worktree, kept: Kept | None) -> Progress:
    """Takes each file as it is now for the solution, apart from those of which a side is `kept`."""
    operation, unmerged = worktree.operation, unmerged_paths(worktree)
    versions = versions_to_keep(worktree, kept) if kept else {}
    _require_solved(worktree, unmerged, spared=versions)
    by_hand = [path for path in unmerged if path not in versions]
    if operation:
        require_approved(worktree, *COMMIT_HOOKS)
        require_drivers_approved(worktree)
        if stash := held_by_git(worktree):
            checkpoints.give_back(worktree.id, {stash})
        _require_none_in_the_way_of_the_rest(worktree, stash)
    with undoing_on_failure(checkpoints, worktree.id, "update") as way_back, worktree.guarded_by(way_back.guard):
        if versions:
            write_versions(worktree, versions)
        if not operation:  # the conflict was of uncommitted work, which stays so
            stage(worktree, by_hand)
            unstage(worktree, unmerged)
            return Progress(way_back.checkpoint.id, False, [], False)
        others = [path for path in edited_paths(worktree) if path not in unmerged]
        stage(worktree, [*by_hand, *others])
        others += (path for path in _added_by_hand(worktree, INCOMING[operation]) if path not in {*unmerged, *others})
        stash = take_from_git(worktree)
        notes = _commit_pick(worktree) if operation == "rebase" else []
        command = ("rebase", "--continue") if operation == "rebase" else ("commit", "--no-edit", "--cleanup=strip")
        progress = _settle(worktree, command[0], _run(worktree, *command), stash, way_back.checkpoint.id)
    if others:
        notes.append(f"The solution also took in what was edited meanwhile: {some_of(others)}.")
    return progress._replace(notes=[*notes, *progress.notes])


def head_before(worktree: Worktree) -> str:
    """Of a worktree that has stopped: where it was when the rebase or merge began."""
    if worktree.operation == "merge":
        return worktree.head
    began_at = read_if_there(worktree.checkout.admin_dir / "rebase-merge/orig-head").decode(errors="replace").strip()
    return began_at or worktree.ask("rev-parse", "-q", "--verify", "ORIG_HEAD", ok_codes=(0, 1)).text or worktree.head


def before_update(checkpoints: Checkpoints, worktree: Worktree) -> Checkpoint | None:
    """None if the conflict is not an update's, and the label is that of an earlier one."""
    if not worktree.operation:  # ORIG_HEAD outlasts any number of commits
        moves = read_reflog(worktree.checkout.admin_dir, "HEAD")
        if moves and not moves[-1].message.startswith(ACTION):
            return None
    with suppress(NotFound):
        if (found := checkpoints.find(worktree.id, WAY_BACK)).head == head_before(worktree):
            return found
    return None


def _require_solved(worktree: Worktree, unmerged: Sequence[str], spared: Collection[str]) -> None:
    incoming = INCOMING.get(worktree.operation or "")
    if moved := [path for path in moved_aside(worktree, {*unmerged} - {*spared}) if exists(worktree.path / path)]:
        raise Conflicting(clash_refusal(sorted(moved)))
    if marked := [path for path in still_marked(worktree, unmerged, incoming) if path not in spared]:
        error = Conflicting.at(marked, "Conflict markers remain")
        raise Conflicting(f"{error.message}\nIf a line of ======= is meant to stay, `git add` its file.")
    if unchosen := [path for path in still_unchosen(worktree) if path not in spared]:
        error = Conflicting.at(unchosen, "No version was chosen")
        raise Conflicting(
            f"{error.message}\nGit cannot merge these, and left one side's. Replace or remove each, or name it after "
            "--keep-own or --keep-base."
        )


def _added_by_hand(worktree: Worktree, incoming: str) -> list[str]:
    """Staged files that neither side has, as after a `git add --all` that was meant for the solution."""
    listing = ("diff-index", "--cached", "--name-only", "-z", "--diff-filter=A")
    ours, theirs = (worktree.ask(*listing, side, "--", ok_codes=(0, 128)).fields for side in ("HEAD", incoming))
    return sorted({*ours} & {*theirs})


def _commit_pick(worktree: Worktree) -> list[str]:
    """Git's own way to go on strips each line of the message that begins with #. Returns a note if nothing is left."""
    state = worktree.checkout.admin_dir / "rebase-merge"
    steps = read_if_there(state / "done").splitlines()
    if not (steps and steps[-1].startswith((b"pick ", b"p ")) and (state / "message").exists()):
        return []
    if has_staged_changes(worktree):
        result = _run(worktree, "commit", "--no-verify", "--cleanup=verbatim", "--allow-empty-message", "-C", PICKED)
        if result.code:
            raise failure(["commit"], result)
    elif (worktree.checkout.admin_dir / "MERGE_MSG").exists():  # or else it was committed by hand
        subject = worktree.ask("rev-list", "-1", "--no-commit-header", "--format=%s", PICKED, "--").text
        return [f'The solution left the commit "{subject[:72]}" empty, so it was dropped.']
    return []


def _settle(worktree: Worktree, command: str, result: GitResult, stash: str | None, checkpoint: str) -> Progress:
    """Once git has stopped or ended, the parked work goes to it or back into the worktree."""
    operation = operation_in(worktree.checkout)
    if operation and result.code and not (unmerged_paths(worktree) or b"CONFLICT" in result.stdout):
        raise failure([command], result)
    notes = []
    if stash and operation:
        hand_to_git(worktree, stash, operation.name)
    elif stash and (unstaged := unpark(worktree, stash)):
        notes.append(
            f"What was staged of {some_of(unstaged)} conflicts, and is now only in the checkpoints "
            "from before the update. The edits in the files themselves came back."
        )
    paths = unmerged_paths(worktree)
    return Progress(checkpoint, bool(operation or paths), paths, bool(stash and operation), notes)


def _require_plain_merges(worktree: Worktree, work: OwnWork) -> None:
    """A rebase drops merges, and with them whatever was solved or changed in one."""
    for commit in work.commits:
        if len(commit.parents) > 1:
            automatic = merge_commits(worktree, commit.parents[0], commit.parents[1]).tree
            if lost := changes_between(worktree.path, automatic, commit.tree):
                raise Conflicting.of_merge_commits([*lost])


def _require_none_in_the_way(worktree: Worktree, onto: str, fork: str | None) -> None:
    """Git would overwrite an ignored file, also with one that only a commit in the middle of a rebase has.

    An untracked one is never parked, since it may be a secret, and the repository would keep it.
    """
    changes = changes_between(worktree.path, worktree.head, onto)
    coming = {path for path, change in changes.items() if change.new.is_file and not change.old.exists}
    coming.update(worktree.git("diff-index", "--name-only", "-z", "--diff-filter=D", "HEAD", "--").fields)
    if fork:
        coming.update(filter(None, worktree.ask(*_WRITTEN_PATHS, f"{fork}..{worktree.head}", "--").fields))
    if refusal := _overwriting(worktree, coming):
        raise MergeConflict(refusal, hint="")


def _require_none_in_the_way_of_the_rest(worktree: Worktree, stash: str | None) -> None:
    """One may have been made while the conflict waited, where a later commit or the parked work has a file."""
    coming: set[str] = set()
    if commits := _STEP_TO_COME.findall(read_if_there(worktree.checkout.admin_dir / "rebase-merge/git-rebase-todo")):
        written = worktree.git(*_WRITTEN_PATHS, "--no-walk", "--stdin", stdin=b"\n".join([*commits, b""]))
        coming.update(filter(None, written.fields))
    if stash:
        changes = changes_between(worktree.path, f"{stash}^1", stash)
        coming.update(path for path, change in changes.items() if change.new.is_file)
    if coming and (refusal := _overwriting(worktree, coming)):
        raise Conflicting(refusal)


def _overwriting(worktree: Worktree, coming: set[str]) -> str | None:
    """In words, if anything that git does not track is where these files belong."""
    tracked = {path: entry for path, _, entry in index_entries(worktree)}
    submodules = {path for path, entry in tracked.items() if entry.is_submodule}  # git leaves their files alone
    if not (found := occupants(worktree.path, coming - submodules, tracked)):
        return None
    error = Conflicting.at(found, "What git does not track would be overwritten", Remedy.NONE)
    return f"{error.message}\nMove each away, or `git add` it to solve its conflict."


def _run(worktree: Worktree, *args: str) -> GitResult:
    environment = {"GIT_REFLOG_ACTION": ACTION, "GIT_EDITOR": ":"}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return worktree.git(*settings, *args, env=environment, ok_codes=None, locks=worktree.head_locks)
