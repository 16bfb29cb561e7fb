"""The target's half of a landing. Its verbs serve a task on another host, whose word counts for as little as it can."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from stead.actors.keys import KeyType
from stead.hostnode.activation.located import locate
from stead.hostnode.creation.naming import check_branch_name
from stead.hostnode.git.commits import require_commit
from stead.hostnode.git.default_branch import default_branch
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.config import is_true
from stead.hostnode.landing.holders import keys_to_move, movable_checkout
from stead.hostnode.landing.ledger import Ledger
from stead.hostnode.landing.moving import BranchMover
from stead.hostnode.landing.post_merge import POST_MERGE_KEY, run_post_merge
from stead.hostnode.landing.rules import targets_rules
from stead.hostnode.landing.signing import sign_commits
from stead.hostnode.landing.target import choose_target
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY
from stead.hostnode.updating.identity import identity_in
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.asked_refs import is_asked_base
from stead.messages.errors import BranchClash, CheckFailed, NotReady
from stead.messages.hints import pasteable
from stead.messages.landing import AcceptLanding, Aim, ConcludeLanding, LandingRecord, MoveResult, SignCommits, TakeAim

_SIGNING_KEY = KeyType("signing")


class Receiver:
    def __init__(self, catalog: Catalog, ledger: Ledger) -> None:
        self._catalog = catalog
        self._ledger = ledger
        self._mover = BranchMover(catalog, ledger)

    def land(
        self, landing: LandingRecord, call: Call, has_task_changed: Callable[[], bool] = lambda: False
    ) -> MoveResult | Then[MoveResult]:
        """The caller holds the keys to move the target. A hook may take long, so it runs once those are free."""
        repository_id, target = landing.repository_id, landing.target
        reader = self._catalog.repository_reader(repository_id)
        if not (reader.holds(landing.head, landing.onto) and reader.holds(landing.onto, landing.before)):
            raise NotReady(
                f"{landing.name} does not build on {target}.", hint=f"stead update {landing.workspace_id[:8]}"
            )
        landing = replace(landing, commits=reader.ahead_behind(landing.head, landing.onto)[0], at=time.time())
        why = f"merge {landing.branch or landing.head}: Fast-forward"
        self._ledger.owed_hooks.put(landing.owner_id, landing.head)
        if not self._mover.move(repository_id, target, landing.before, landing.head, why, landing, call):
            return MoveResult()

        def conclude() -> MoveResult:
            notes = self._run_hook(landing, call)
            self._ledger.landings.drop_oldest()
            self._ledger.owed_hooks.drop_oldest()
            return MoveResult(replace(landing, notes=[*landing.notes, *notes]), task_changed=has_task_changed())

        return Then([POST_MERGE_KEY(repository_id)], conclude)

    @handles(ConcludeLanding, keys=lambda verb: [POST_MERGE_KEY(verb.repository_id)])
    def _conclude(self, verb: ConcludeLanding, call: Call) -> list[str]:
        landing = self._ledger.landings.get(verb.owner_id)
        is_owed = landing and self._ledger.owed_hooks.get(verb.owner_id) == landing.head
        return self._run_hook(landing, call) if landing and is_owed else []

    def _run_hook(self, landing: LandingRecord, call: Call) -> list[str]:
        notes = run_post_merge(self._catalog, landing.repository_id, landing.target, call)
        self._ledger.owed_hooks.remove(landing.owner_id)
        return notes

    @handles(TakeAim, keys=lambda verb: [REPOSITORY_KEY(verb.repository_id)])
    def _take_aim(self, verb: TakeAim, call: Call) -> Aim:
        self._mover.recover(verb.repository_id)
        repository = self._catalog.repository(verb.repository_id)
        reader = self._catalog.reader(repository.common_dir)
        require_commit(repository, verb.task.head)
        target = choose_target(self._catalog, verb.repository_id, verb.task, self._ledger, verb.spec.into)
        default = default_branch(reader)
        is_expected = (default and default.name == target.branch) or is_asked_base(verb.task.asked, verb.task.base)
        if verb.spec.into is None and not is_expected:
            raise BranchClash(
                f"Only its host says that its base is {target.branch}. Name the branch to land on.",
                hint=pasteable("stead land", verb.task.id[:8], into=target.branch),
            )
        movable_checkout(repository, reader, target.branch)
        return Aim(
            target,
            targets_rules(locate(self._catalog, verb.repository_id), target),
            self._ledger.landings.get(verb.spec.owner_id),
            identity_in(reader.settings()),
            is_true(reader.settings(), "commit.gpgSign"),
        )

    @handles(SignCommits, keys=lambda verb: [_SIGNING_KEY(verb.repository_id)])
    def _sign(self, verb: SignCommits, call: Call) -> str:
        repository = self._catalog.repository(verb.repository_id)
        require_commit(repository, verb.head)
        call.stage("signing")
        return sign_commits(repository.path, self._catalog.reader(repository.common_dir), verb.onto, verb.head)

    @handles(AcceptLanding, keys=lambda verb: ())
    def _begin_accept(self, verb: AcceptLanding, call: Call) -> Then[MoveResult]:
        keys = keys_to_move(self._catalog, verb.repository_id, verb.aim.target.branch)
        return Then(keys, partial(self._accept, verb, call))

    def _accept(self, verb: AcceptLanding, call: Call) -> MoveResult | Then[MoveResult]:
        self._mover.recover(verb.repository_id)
        repository, target, ready = self._catalog.repository(verb.repository_id), verb.aim.target, verb.ready
        rules = targets_rules(locate(self._catalog, verb.repository_id), target)
        tip = self._catalog.reader(repository.common_dir).resolve(BRANCHES + target.branch)
        if (tip, rules) != (target.tip, verb.aim.rules):
            return MoveResult()
        if require_commit(repository, ready.landing.head) != ready.tree or rules.check not in (None, ready.check):
            raise CheckFailed(
                f"The check of {target.branch} has not passed for {ready.landing.head[:12]}, so nothing landed.",
                hint="",
            )
        if ready.landing.branch is not None:
            check_branch_name(ready.landing.branch)
        landing = replace(
            ready.landing,
            repository_id=verb.repository_id,
            target=target.branch,
            before=target.tip,
            onto=target.onto,
            was_checked=ready.check is not None,
            is_undone=False,
        )
        return self.land(landing, call)
