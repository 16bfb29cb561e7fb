"""The verbs of `stead update`."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from stead.actors.keys import KeyType
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.refreshing import BASE_REFRESH_KEY, Refreshes
from stead.hostnode.git.fork_point import Line, base_lines
from stead.hostnode.git.former_tips import have_merged
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, short_name
from stead.hostnode.git.sent_copies import keep_copies, sent_copy
from stead.hostnode.git.tree_changes import changes_between
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.hostnode.updating.choosing import base_and_twin, choose_onto, with_twin
from stead.hostnode.updating.committing import require_merged
from stead.hostnode.updating.describing import count_uncommitted, describe_branch
from stead.hostnode.updating.identity import identity_in, lending
from stead.hostnode.updating.integration import Integration
from stead.hostnode.updating.keeping import NoSideToKeep
from stead.hostnode.updating.merging import Conflicting, Remedy
from stead.hostnode.updating.own_work import require_nothing_from_lost_base
from stead.hostnode.updating.resolving import (
    WAY_BACK,
    Progress,
    before_update,
    go_on,
    head_before,
    is_stopped,
    leave_conflict,
)
from stead.hostnode.updating.submodules import follow_submodules
from stead.hostnode.updating.unmerged import moved_aside
from stead.hostnode.updating.unsolved import CLASH, SOLVING_A_CLASH, still_marked
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import InvalidInput, MergeConflict, NotReady, SteadError, UnknownRef
from stead.messages.hints import pasteable
from stead.messages.quantities import some_of
from stead.messages.updating import DescribeBranch, FetchBases, ReadBase, SentBase, TaskBranch, Update, Updated
from stead.messages.workspace import WorkspaceKind

_LISTED_CONFLICTS = 500
_READING_KEY = KeyType("read base")


class Updates:
    def __init__(
        self, checkpoints: Checkpoints, integration: Integration, refreshes_of: Callable[[str], Refreshes]
    ) -> None:
        self._checkpoints = checkpoints
        self._catalog = checkpoints.catalog
        self._integration = integration
        self._refreshes_of = refreshes_of

    @handles(FetchBases, keys=lambda verb: ())
    def _fetch_bases(self, verb: FetchBases, call: Call) -> Then[list[str]]:
        call.stage("fetch")
        return Then([BASE_REFRESH_KEY(verb.repository_id)], partial(self._fetch, verb, time.monotonic()))

    def _fetch(self, verb: FetchBases, asked_s: float) -> list[str]:
        repository = self._catalog.repository(verb.repository_id)
        reader = self._catalog.reader(repository.common_dir)
        bases = Bases(repository, reader, repository)
        lines = [line for base in dict.fromkeys(verb.bases) for line in _lines_here(reader, base)]
        for workspace_id in verb.workspace_ids:
            with suppress(SteadError):  # its update says why
                lines += base_and_twin(Worktree(self._catalog, workspace_id))
        wanted = dict.fromkeys(filter(None, (bases.copy_for_base(line.name) for line in dict.fromkeys(lines))))
        refreshes = self._refreshes_of(verb.repository_id)
        return [
            f"{short_name(each.copy)} could not be fetched, so the copy that is here was used. "
            + failure.message.partition("\n")[0]
            for each in wanted
            if (failure := refreshes.refresh(each, asked_s, partial(bases.refresh, each)))
        ]

    @handles(ReadBase, keys=lambda verb: [_READING_KEY(verb.repository_id)])
    def _read_base(self, verb: ReadBase, call: Call) -> SentBase | None:
        reader = self._catalog.repository_reader(verb.repository_id)
        if not (lines := _lines_here(reader, verb.base)):
            return None
        tips = {line.name: line.tip for line in lines}
        stands_in = verb.base not in tips
        is_unlanded = bool(verb.base and stands_in and not have_merged(reader.common_dir, lines, verb.base))
        return SentBase(tips, stands_in, identity_in(reader.settings()), is_unlanded)

    @handles(DescribeBranch, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _describe(self, verb: DescribeBranch, call: Call) -> TaskBranch:
        worktree = self._integration.worktree(verb.id)
        task = describe_branch(worktree, with_summary=verb.with_summary)
        return replace(task, uncommitted_files=count_uncommitted(self._catalog, verb.id))

    @handles(Update, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _update(self, verb: Update, call: Call) -> Updated:
        if (record := self._catalog.record(verb.id)).kind is not WorkspaceKind.WORKTREE:
            raise InvalidInput(f"{record.path} is a {record.kind}, and only a worktree has a base.", hint="stead ls")
        call.stage("merge" if verb.merge else "rebase")
        try:
            settings = self._catalog.reader(self._catalog.checkout(verb.id).common_dir).settings()
            with lending(verb.sent.identity if verb.sent else {}, settings):
                return self._bring_base_in(verb)
        finally:
            self._catalog.observer.look_now(verb.id)

    def _bring_base_in(self, verb: Update) -> Updated:
        worktree = self._integration.worktree(verb.id, may_be_stopped=verb.resolve)
        if verb.resolve and is_stopped(worktree):
            return self._go_on(verb, worktree)
        if verb.kept:
            raise NotReady(f"No conflict waits in {worktree.path}, so there is no side to keep.", hint=_again(verb))
        require_merged(worktree)
        onto, lines, notes = _choose(worktree, verb)
        commits = worktree.reader.ahead_behind(worktree.head, onto.tip)[1]
        updated = Updated(verb.id, onto.short_name, worktree.head, worktree.head, commits, notes=notes)
        try:
            done = self._integration.run(
                verb.id,
                onto,
                "update",
                lambda attempt: attempt.merge_base_in() if verb.merge else attempt.rebase(lines),
            )
        except Conflicting as conflict:
            if not (verb.resolve and conflict.remedy is Remedy.SOLVING):
                conflict.hint = conflict.hint_for(verb.name, merge=verb.merge, onto=verb.onto)
                raise
        else:
            return replace(updated, head=done.head, checkpoint=done.checkpoint, notes=[*updated.notes, *done.notes])
        worktree = self._integration.worktree(verb.id)
        try:
            progress = leave_conflict(self._checkpoints, worktree, onto, lines, merge=verb.merge)
        except Conflicting as conflict:  # which only a merge avoids
            conflict.hint = _again(replace(verb, merge=True))
            raise
        return self._after(verb, progress, updated)

    def _go_on(self, verb: Update, worktree: Worktree) -> Updated:
        if not (worktree.operation or worktree.branch):
            before = before_update(self._checkpoints, worktree)
            if before and before.branch:
                raise NotReady(
                    f"The rebase in {worktree.path} was quit, which left it on no branch.",
                    hint=pasteable("stead rewind", verb.name, WAY_BACK),
                )
        base = verb.onto or short_name(worktree.record.base or "its base")
        updated = Updated(verb.id, base, head_before(worktree), worktree.head, went_on=True)
        try:
            progress = go_on(self._checkpoints, worktree, verb.kept)
        except Conflicting as conflict:
            giving_up = "".join(f"\n{step}" for step in self._way_back(verb, worktree))
            hint = _again(verb) if isinstance(conflict, NoSideToKeep) else _again_keeping(verb, worktree)
            raise MergeConflict(conflict.message + giving_up, hint=hint) from None
        return self._after(verb, progress, updated)

    def _after(self, verb: Update, progress: Progress, updated: Updated) -> Updated:
        worktree, notes = self._integration.worktree(verb.id, may_be_stopped=True), [*updated.notes, *progress.notes]
        updated = replace(updated, head=worktree.head, checkpoint=progress.checkpoint)
        if not progress.is_stopped:
            model = self._catalog.checkout(worktree.record.repository_id or verb.id)
            notes += follow_submodules(worktree, model, changes_between(worktree.path, updated.old_head, worktree.head))
            return replace(updated, notes=[*notes, *self._integration.renew(verb.id, updated.old_head, worktree.head)])
        paths = progress.paths[:_LISTED_CONFLICTS]
        if moved := moved_aside(worktree, paths):
            notes.append(f"{CLASH}: {some_of([*moved])}. {SOLVING_A_CLASH}")
        if unmarked := sorted({*paths} - {*still_marked(worktree, paths, None), *moved, *moved.values()}):
            notes.append(
                f"With no markers, as when it is binary or one side deleted it: {some_of(unmarked)}. "
                "Go on with --keep-own FILE or --keep-base FILE to take one side's."
            )
        if progress.has_parked:
            notes.append("Its uncommitted work waits aside, and comes back at the end.")
        steps = [f"Edit the files in {worktree.path}, and leave no conflict marker.", f"Then go on: {_again(verb)}"]
        return replace(updated, conflicts=paths, notes=notes, next_steps=[*steps, *self._way_back(verb, worktree)])

    def _way_back(self, verb: Update, worktree: Worktree) -> list[str]:
        if not before_update(self._checkpoints, worktree):
            return []
        return [f"To give up: {pasteable('stead rewind', verb.name, WAY_BACK)}"]


def _again(verb: Update) -> str:
    return pasteable("stead update", verb.name, merge=verb.merge, onto=verb.onto, resolve=True)


def _again_keeping(verb: Update, worktree: Worktree) -> str:
    """A whole path means the same file in whichever folder it is pasted."""
    command, kept = _again(verb), verb.kept
    for path in kept.own if kept else ():
        command = pasteable(command, keep_own=worktree.path / path)
    for path in kept.base if kept else ():
        command = pasteable(command, keep_base=worktree.path / path)
    return command


def _choose(worktree: Worktree, verb: Update) -> tuple[Line, list[Line], list[str]]:
    """What to bring in, what the task may have forked from, and notes."""
    sent = verb.sent
    if verb.onto is not None:
        ref = BRANCHES + verb.onto
        if (tip := sent.tips.get(ref) if sent else worktree.reader.resolve(ref)) is None:
            raise UnknownRef(f"There is no branch {verb.onto[:200]!r} to bring in.", hint="")
        keep_copies(worktree.reader, sent.tips if sent else {})
        return Line(ref, tip), worktree.base_lines(), []
    if sent is None or (sent.stands_in and describe_branch(worktree).has_base):
        onto, notes = choose_onto(worktree, lines := base_and_twin(worktree))
        return onto, lines, notes
    keep_copies(worktree.reader, sent.tips)
    onto, notes = choose_onto(worktree, [Line(name, tip) for name, tip in sent.tips.items()], are_sent=True)
    if sent.is_unlanded and not verb.merge:
        require_nothing_from_lost_base(worktree, onto.tip)
    copies = [Line(sent_copy(name), tip) for name, tip in sent.tips.items()]
    return onto, [*dict.fromkeys([*copies, *(line for line in worktree.base_lines() if line.is_base)])], notes


def _lines_here(reader: RefReader, base: str | None) -> list[Line]:
    """For a task on another host. Only a branch is given out."""
    lines = [line for line in base_lines(reader, None, base) if line.is_base]
    return with_twin(reader, reader.settings(), [line for line in lines if line.name.startswith((BRANCHES, REMOTES))])
