"""Taking a landing back. The desktop restores the task between the two steps, and each is safe to repeat."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import remote_names, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, short_name
from stead.hostnode.git.sent_copies import keep_copies
from stead.hostnode.landing.holders import keys_to_move
from stead.hostnode.landing.ledger import LandingAttempt, Ledger
from stead.hostnode.landing.moving import BranchMover
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import BranchInUse, BranchMoved, GitFailed, InTheWay, NotFound
from stead.messages.hints import pasteable, quoted
from stead.messages.landing import FindLanding, FinishUnlanding, ForgetLanding, LandingRecord, MoveTargetBack


class Unlander:
    def __init__(self, catalog: Catalog, ledger: Ledger) -> None:
        self._catalog = catalog
        self._ledger = ledger
        self._mover = BranchMover(catalog, ledger)

    @handles(FindLanding, keys=lambda verb: [REPOSITORY_KEY(verb.repository_id)])
    def _find(self, verb: FindLanding, call: Call) -> LandingRecord | None:
        self._mover.recover(verb.repository_id)
        return next(filter(None, map(self._ledger.landings.get, verb.owner_ids)), None)

    @handles(MoveTargetBack, keys=lambda verb: [WORKSPACE_KEY(verb.owner_id)])
    def _begin(self, verb: MoveTargetBack, call: Call) -> Then[None]:
        landing = self._landing(verb.owner_id)
        keys = keys_to_move(self._catalog, landing.repository_id, landing.target)
        return Then(keys, partial(self._move_back, verb.owner_id, call))

    def _move_back(self, owner_id: str, call: Call) -> None:
        self._mover.recover(self._landing(owner_id).repository_id)
        if (landing := self._landing(owner_id)).is_undone:
            return
        repository = self._catalog.repository(landing.repository_id)
        reader, undone = self._catalog.reader(repository.common_dir), replace(landing, is_undone=True)
        revert = f"git -C {quoted(repository.path)} log --oneline {landing.onto[:12]}..{landing.head[:12]}"
        if copy := _pushed_to(reader, landing):
            raise BranchMoved(f"{copy} has this work, so it stays. Revert its commits instead.", hint=revert)
        tip, why = reader.resolve(BRANCHES + landing.target), f"reset: moving to {landing.before}"
        move = partial(self._mover.move, landing.repository_id, landing.target, landing.head, landing.before)
        if tip == landing.before:  # by hand
            self._ledger.landings.put(owner_id, undone)
        elif tip != landing.head and (later := next(self._ledger.standing(landing.repository_id, head=tip), None)):
            raise BranchMoved(
                f"{landing.target} has moved on: {later.name} landed since, and must be taken back first.",
                hint=pasteable("stead unland", later.name),
            )
        elif not (tip == landing.head and move(why, undone, call)):
            raise BranchMoved(f"{landing.target} has moved on since. Revert its commits instead.", hint=revert)

    @handles(FinishUnlanding, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _begin_finish(self, verb: FinishUnlanding, call: Call) -> Then[list[str]]:
        keys = [REPOSITORY_KEY(self._landing_of(verb).repository_id), WORKSPACE_KEY(verb.id)]
        return Then(keys, partial(self._finish, verb, call))

    def _finish(self, verb: FinishUnlanding, call: Call) -> list[str]:
        landing = self._landing_of(verb)
        if not landing.is_undone:
            raise BranchMoved(f"{landing.name} has landed again.", hint=pasteable("stead unland", landing.name))
        self._mover.recover(landing.repository_id)
        notes = self._give_commits_back(landing, verb.id, call)
        self._ledger.attempts.put(verb.id, _with_leftovers_of(landing, self._catalog.checkout(verb.id).path))
        if verb.landing:
            reader = self._catalog.reader(self._catalog.checkout(verb.id).common_dir)
            keep_copies(reader, {BRANCHES + landing.target: landing.before})
        else:
            self._ledger.landings.remove(verb.owner_id)
        self._catalog.observer.look_now(verb.id)
        return notes

    @handles(ForgetLanding, keys=lambda verb: [WORKSPACE_KEY(verb.owner_id)])
    def _forget(self, verb: ForgetLanding, call: Call) -> None:
        if (landing := self._ledger.landings.get(verb.owner_id)) and landing.is_undone:
            self._ledger.landings.remove(verb.owner_id)

    def _landing_of(self, verb: FinishUnlanding) -> LandingRecord:
        """As if it had been made in the task's repository."""
        if verb.landing is None:
            return self._landing(verb.owner_id)
        return replace(verb.landing, repository_id=self._catalog.repository_id_of(verb.id))

    def _give_commits_back(self, landing: LandingRecord, workspace_id: str, call: Call) -> list[str]:
        """Otherwise it would stay squashed, and on top of tasks that may be taken back next."""
        checkout = self._catalog.checkout(workspace_id)
        branch, head = self._catalog.reader(checkout.common_dir).head(checkout)
        if landing.start in (landing.head, head):
            return []
        note = f"The task stays as it landed. Before that it was at {landing.start[:12]}."
        is_there = ask_git(checkout.path, "cat-file", "-e", landing.start, ok_codes=None).code == 0
        if not (branch and head == landing.head and is_there):
            return [note]
        try:
            why = f"reset: moving to {landing.start}"
            return (
                [] if self._mover.move(landing.repository_id, branch, head, landing.start, why, None, call) else [note]
            )
        except (BranchInUse, GitFailed, InTheWay) as error:
            return [f"{note} {error}"]

    def _landing(self, owner_id: str) -> LandingRecord:
        if landing := self._ledger.landings.get(owner_id):
            return landing
        raise NotFound("This host knows of no such landing.")


def _with_leftovers_of(landing: LandingRecord, root: Path) -> LandingAttempt:
    """It is prepared for nothing. It only keeps the next landing from taking the check's files for work."""
    states = {path: stat_if_there(root / path) for path in landing.left_behind}
    leftovers = {path: found.st_ctime_ns for path, found in states.items() if found and found.st_mtime <= landing.at}
    return LandingAttempt(landing.owner_id, landing.name, landing.target, landing.strategy, leftovers=leftovers)


def _pushed_to(reader: RefReader, landing: LandingRecord) -> str | None:
    """A remote's copy of the target that has any of what landed, as far as this repository knows.

    The task's own branch may have been pushed for review, and that is no push of the target.
    """
    settings = reader.settings()
    upstream = upstream_of(landing.target, settings)
    copies = {upstream, *(f"{REMOTES}{remote}/{landing.target}" for remote in remote_names(settings))}
    landed = reader.ahead_behind(landing.head, landing.onto)[0]
    for ref in sorted(ref for ref in copies if ref and ref.startswith(REMOTES)):
        if tip := reader.resolve(ref):
            lacking = ask_git(reader.common_dir, "rev-list", "--count", landing.head, "--not", landing.onto, tip, "--")
            if int(lacking.text) < landed:
                return short_name(ref)
    return None
