"""The verbs of `stead update`."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.refreshing import BASE_REFRESH_KEY, Followed, Refreshes
from stead.hostnode.git.fork_point import Line
from stead.hostnode.git.reader import short_name
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.hostnode.updating.choosing import base_and_twin, choose_onto
from stead.hostnode.updating.integration import Integration
from stead.hostnode.updating.merging import Conflicting, Remedy
from stead.hostnode.updating.parking import resets_to_unpark, unpark
from stead.hostnode.updating.resolving import leave_conflict
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import InvalidInput, SteadError
from stead.messages.hints import pasteable
from stead.messages.updating import FetchBases, Update, Updated
from stead.messages.workspace import WorkspaceKind

_LISTED_CONFLICTS = 500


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
        bases = Bases(repository, self._catalog.reader(repository.common_dir), repository)
        wanted: dict[Followed, None] = {}
        for workspace_id in verb.workspace_ids:
            with suppress(SteadError):  # its update says why
                lines = base_and_twin(Worktree(self._catalog, workspace_id))
                wanted |= dict.fromkeys(filter(None, (bases.copy_for_base(line.name) for line in lines)))
        refreshes = self._refreshes_of(verb.repository_id)
        return [
            f"{short_name(each.copy)} could not be fetched, so the copy that is here was used. "
            + failure.message.partition("\n")[0]
            for each in wanted
            if (failure := refreshes.refresh(each, asked_s, partial(bases.refresh, each)))
        ]

    @handles(Update, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _update(self, verb: Update, call: Call) -> Updated:
        if (record := self._catalog.record(verb.id)).kind is not WorkspaceKind.WORKTREE:
            raise InvalidInput(f"{record.path} is a {record.kind}, and only a worktree has a base.", hint="stead ls")
        call.stage("merge" if verb.merge else "rebase")
        try:
            return self._bring_base_in(verb)
        finally:
            self._catalog.observer.look_now(verb.id)

    def _bring_base_in(self, verb: Update) -> Updated:
        notes = self._unpark(verb.id)
        worktree = self._integration.worktree(verb.id)
        lines = base_and_twin(worktree)
        onto, remarks = choose_onto(worktree, lines)
        commits = worktree.reader.ahead_behind(worktree.head, onto.tip)[1]
        updated = Updated(verb.id, onto.short_name, worktree.head, worktree.head, commits, notes=[*notes, *remarks])
        try:
            done = self._integration.run(
                verb.id,
                onto,
                "update",
                lambda attempt: attempt.merge_base_in() if verb.merge else attempt.rebase(lines),
            )
        except Conflicting as conflict:
            if not (verb.resolve and conflict.remedy is Remedy.SOLVING):
                conflict.hint = conflict.hint_for(verb.name, merge=verb.merge)
                raise
        else:
            return replace(updated, head=done.head, checkpoint=done.checkpoint, notes=[*updated.notes, *done.notes])
        return self._leave_conflict(verb, onto, lines, updated)

    def _leave_conflict(self, verb: Update, onto: Line, lines: list[Line], updated: Updated) -> Updated:
        worktree = self._integration.worktree(verb.id)
        left = leave_conflict(self._checkpoints, worktree, onto, lines, merge=verb.merge)
        head = worktree.ask("rev-parse", "HEAD").text
        updated = replace(updated, head=head, checkpoint=left.checkpoint, conflicts=left.paths[:_LISTED_CONFLICTS])
        if left.operation is None:
            return updated
        steps = [f"Solve the conflicts in {worktree.path}, `git add` them, and run: git {left.operation} --continue"]
        if left.has_parked:
            again = pasteable("stead update", verb.name, merge=verb.merge)
            steps.append(f"Your uncommitted work waits in commits of its own. To take it out, then run: {again}")
        steps.append(f"To go back instead: {pasteable('stead rewind', verb.name, left.checkpoint)}")
        return replace(updated, next_steps=steps)

    def _unpark(self, workspace_id: str) -> list[str]:
        worktree = self._integration.worktree(workspace_id)
        if not (resets := resets_to_unpark(worktree)):
            return []
        self._checkpoints.take(workspace_id, "update")
        unpark(worktree, resets)
        return ["The work that waited in commits is uncommitted again."]
