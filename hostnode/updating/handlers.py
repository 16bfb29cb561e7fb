"""The verbs of `stead update`."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.refreshing import BASE_REFRESH_KEY, Followed, Refreshes
from stead.hostnode.git.default_branch import upstream_of
from stead.hostnode.git.fork_point import Line, merge_base, nearest_fork
from stead.hostnode.git.reader import BRANCHES, REMOTES, short_name
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.hostnode.updating.integration import Attempt, Integrated, Integration
from stead.hostnode.updating.merging import Conflicting, Remedy
from stead.hostnode.updating.parking import resets_to_unpark
from stead.hostnode.updating.resolving import leave_conflict
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import InvalidInput, SteadError, UnknownRef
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
                lines = _base_and_twin(Worktree(self._catalog, workspace_id))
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
        notes = self._unpark(verb.id)
        worktree = self._integration.worktree(verb.id)
        onto, notes = _choose_onto(worktree, notes)
        name = short_name(onto.name)
        commits = worktree.reader.ahead_behind(worktree.head, onto.tip)[1]
        updated = partial(Updated, verb.id, name, worktree.head, commits=commits)
        # What the base once had is left behind, but no commit that another branch has given the task.
        lines = [Line(line.name, onto.tip) for line in _base_and_twin(worktree)]

        def step(attempt: Attempt) -> Integrated:
            return attempt.merge_base_in() if verb.merge else attempt.rebase(lines)

        try:
            done = self._integration.run(verb.id, onto.tip, name, "update", step)
        except Conflicting as conflict:
            if not (verb.resolve and conflict.remedy is Remedy.SOLVING):
                conflict.hint = conflict.hint_for(verb.name, merge=verb.merge)
                raise
        else:
            return updated(done.head, checkpoint=done.checkpoint, notes=[*notes, *done.notes])
        worktree = self._integration.worktree(verb.id)
        left = leave_conflict(self._checkpoints, worktree, onto.tip, name, lines, merge=verb.merge)
        steps = []
        if left.operation:
            again = pasteable("stead update", verb.name, merge=verb.merge)
            steps = [
                f"Solve the conflicts in {worktree.path}, `git add` them, and run: git {left.operation} --continue",
                *[f"Your uncommitted work waits in the last commits. To take it out again, then run: {again}"]
                * left.has_parked,
                f"To go back instead: {pasteable('stead rewind', verb.name, left.checkpoint)}",
            ]
        else:
            self._unpark(verb.id)
        self._catalog.observer.look_now(verb.id)
        head = worktree.ask("rev-parse", "HEAD").text
        return updated(
            head, checkpoint=left.checkpoint, conflicts=left.paths[:_LISTED_CONFLICTS], next_steps=steps, notes=notes
        )

    def _unpark(self, workspace_id: str) -> list[str]:
        worktree = self._integration.worktree(workspace_id)
        if not (resets := resets_to_unpark(worktree)):
            return []
        self._checkpoints.take(workspace_id, "update")
        for mode, commit in resets:
            worktree.git("reset", "--quiet", "--no-recurse-submodules", mode, commit, "--", locks=worktree.head_locks)
        self._catalog.observer.look_now(workspace_id)
        return ["The work that waited in commits is uncommitted again."]


def _base_and_twin(worktree: Worktree) -> list[Line]:
    """The twin is the base's upstream, or the local branch whose upstream it is."""
    if not (lines := worktree.base_lines()):
        raise UnknownRef(
            f"{worktree.path} has no base, and its repository no default branch.",
            hint=worktree.hint("remote set-head --auto origin"),
        )

    def follows(local: Line, other: Line) -> bool:
        if not (local.name.startswith(BRANCHES) and other.name.startswith(REMOTES)):
            return False
        upstream = upstream_of(short_name(local.name), worktree.reader.settings())
        # A branch that another task made from origin/main follows that, and is no copy of it.
        return upstream == (worktree.reader.target(other.name) or other.name) and upstream.endswith(
            f"/{short_name(local.name)}"
        )

    base = lines[0]
    return [base, *[line for line in lines[1:] if follows(base, line) or follows(line, base)][:1]]


def _choose_onto(worktree: Worktree, notes: list[str]) -> tuple[Line, list[str]]:
    """The one of the two that the task sits on, or the remote's if that has all of it and more."""
    lines = _base_and_twin(worktree)
    onto = nearest_fork(worktree.reader, [worktree.head], lines).base or lines[0]
    if (remote := next((line for line in lines if line.name.startswith(REMOTES)), onto)).tip != onto.tip:
        common = merge_base(worktree.reader, onto.tip, remote.tip)
        if common == onto.tip:
            return remote, notes
        if common != remote.tip:
            notes = [
                *notes,
                f"{short_name(onto.name)} and {short_name(remote.name)} have diverged. It follows the first.",
            ]
    if not onto.name.startswith((BRANCHES, REMOTES)):
        notes = [*notes, "Its base is a fixed commit, and no branch that moves."]
    return onto, notes
