"""The steps of a landing. A desktop asks for each in turn, and the host takes its word for none of them."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from msgspec.structs import replace

from stead.actors.keys import Key
from stead.actors.router import KeyedExecutor
from stead.hostnode.activation.located import locate
from stead.hostnode.checkpoints.service import Checkpoints, has_task
from stead.hostnode.creation.submodules import fetch_from_model
from stead.hostnode.git.checkout import Checkout, stamp_id
from stead.hostnode.git.commits import require_commit
from stead.hostnode.git.former_tips import REBASED_ONTO
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.sent_copies import keep_copies
from stead.hostnode.landing.checking import Checks
from stead.hostnode.landing.holders import checkouts_using, keys_to_move, movable_checkout
from stead.hostnode.landing.ledger import LandingAttempt, Ledger
from stead.hostnode.landing.moving import QUICK_CHANGE_S, BranchMover
from stead.hostnode.landing.receiving import Receiver
from stead.hostnode.landing.rules import rules_for
from stead.hostnode.landing.submodules import changed_submodules, require_no_nested_repository, submodule_notes
from stead.hostnode.landing.target import choose_target
from stead.hostnode.landing.uncommitted import (
    Uncommitted,
    find_uncommitted,
    is_seen_clean,
    require_clean_submodules,
    require_no_hidden_edits,
)
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.updating.describing import describe_branch
from stead.hostnode.updating.identity import lending
from stead.hostnode.updating.integration import Integration
from stead.hostnode.updating.merging import Conflicting
from stead.hostnode.updating.worktree import Worktree
from stead.messages.activation import LAND_CHECK, Script
from stead.messages.errors import CheckFailed, NothingToLand, NotReady, UncommittedWork
from stead.messages.landing import (
    MAX_LISTED_FILES,
    AdoptSigned,
    Candidate,
    KeepTask,
    LandingPlan,
    LandingRecord,
    LandingSpec,
    LandStrategy,
    MoveResult,
    MoveTarget,
    NoteLanded,
    PlanLanding,
    PrepareLanding,
    Ready,
    StartCheck,
    Target,
)
from stead.messages.quantities import some_of


class Lander:
    def __init__(
        self,
        checkpoints: Checkpoints,
        ledger: Ledger,
        checks: Checks,
        integration: Integration,
        own_key: Callable[[str], Key],
        put_off_reviews: Callable[[str, float], None],
    ) -> None:
        """`own_key` is that of a workspace's processes, which is never the repository's."""
        self._checkpoints = checkpoints
        self._catalog = checkpoints.catalog
        self._ledger = ledger
        self._checks = checks
        self._integration = integration
        self._own_key = own_key
        self._put_off_reviews = put_off_reviews
        self._mover = BranchMover(self._catalog, ledger)
        self.receiver = Receiver(self._catalog, ledger)

    def recover_all(self, executor: KeyedExecutor) -> None:
        """In the background. A failure is met again by the next landing there, which reports it."""
        for repository_id in self._ledger.moves.ids():
            executor.submit([REPOSITORY_KEY(repository_id)], partial(self._mover.recover, repository_id))

    def forget(self, workspace_id: str) -> None:
        self._ledger.attempts.remove(workspace_id)
        self._checks.forget(workspace_id)

    @handles(PlanLanding, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _plan(self, verb: PlanLanding, call: Call) -> LandingPlan:
        task, workspace = self._integration.worktree(verb.id), locate(self._catalog, verb.id)
        target = self._target(task, verb.spec)
        rules, work = rules_for(workspace, target, verb.spec.aim), self._uncommitted(task, thorough=False).work
        check = self._checks.script(workspace, rules.check)
        strategy = verb.spec.strategy or rules.strategy or LandStrategy.REBASE
        return LandingPlan(target.branch, strategy, check, work[:MAX_LISTED_FILES], len(work))

    @handles(PrepareLanding, keys=lambda verb: ())
    def _recover_and_prepare(self, verb: PrepareLanding, call: Call) -> Then[Candidate]:
        repository_id = self._catalog.repository_id_of(verb.id)
        prepare = Then([WORKSPACE_KEY(verb.id)], partial(self._prepare, verb, call))

        def recover() -> Then[Candidate]:
            self._mover.recover(repository_id)
            return prepare

        return Then([REPOSITORY_KEY(repository_id)], recover) if self._ledger.moves.has(repository_id) else prepare

    def _prepare(self, verb: PrepareLanding, call: Call) -> Candidate:
        task, workspace = self._integration.worktree(verb.id), locate(self._catalog, verb.id)
        target = self._target(task, verb.spec)
        if aim := verb.spec.aim:
            keep_copies(task.reader, {BRANCHES + target.branch: target.onto})
        rules = rules_for(workspace, target, aim)
        strategy = verb.spec.strategy or rules.strategy or LandStrategy.REBASE
        if is_brief := verb.will_go and rules.check is None:
            self._catalog.observer.put_off(verb.id, QUICK_CHANGE_S)
            self._put_off_reviews(self._catalog.repository_id_of(verb.id), QUICK_CHANGE_S)
        found = self._uncommitted(task, thorough=rules.check is not None)
        if not found.work and (landed := self._earlier_landing(task, verb.spec, target)):
            return Candidate(task.head, landed=landed)
        last = self._ledger.attempts.get(verb.id)
        if found.work:
            last = self._doubt_check(verb.id, last, found, is_disturbed=found.is_disturbed)
            require_clean_submodules(task, found)
            _require_consent(task, found, verb)
        elif task.reader.holds(target.onto, task.head):
            raise _nothing_to_land(task, target)
        if not aim:
            movable_checkout(self._repository(task), task.reader, target.branch)
        if self._checks.approved_script(workspace, rules.check):
            require_no_hidden_edits(task)
        # The commit goes again if the update fails.
        with (
            lending(aim.identity, task.settings) if aim else nullcontext(),
            undoing_on_failure(self._checkpoints, verb.id, "land") if found.work else nullcontext(),
        ):
            own_head = task.head
            if found.work:
                self._checks.stop(verb.id)
                self._integration.commit_all(verb.id, verb.message or verb.name, call, leaving=[*found.leftovers])
                task = Worktree(self._catalog, verb.id)
            require_no_nested_repository(task, target.onto)
            try:
                attempt = self._update(task, target, strategy, verb, last, call)
            except Conflicting as conflict:
                if conflict.commit == task.head != own_head:
                    raise conflict.as_uncommitted(target.branch) from None
                raise
        run, doubted = (last.run, last.doubted) if last else (None, {})
        attempt = replace(attempt, run=run, leftovers=found.leftovers, doubted=doubted)
        self._ledger.attempts.put(verb.id, attempt if is_brief else self._renewed(verb.id, attempt))
        return Candidate(attempt.head, rules.check is not None, changes_submodules=bool(attempt.submodules))

    def _update(
        self,
        task: Worktree,
        target: Target,
        strategy: LandStrategy,
        verb: PrepareLanding,
        last: LandingAttempt | None,
        call: Call,
    ) -> LandingAttempt:
        again = last if last and (last.head, last.target) == (task.head, target.branch) else None
        if again and (again.onto, again.strategy, again.message) == (target.onto, strategy, verb.message):
            head, notes = again.head, again.notes
        else:
            self._checks.stop(verb.id)
            done = self._integration.integrate(verb.id, target.onto, target.branch, strategy, verb.message, call)
            head, notes = done.head, [*target.notes, *done.notes]
        if head == target.onto:
            raise _nothing_to_land(task, target)
        return LandingAttempt(
            owner_id=verb.spec.owner_id,
            name=verb.name,
            target=target.branch,
            before=target.tip,
            onto=target.onto,
            head=head,
            start=again.start if again else task.head,
            branch=task.branch,
            strategy=strategy,
            message=verb.message,
            notes=notes,
            prepared_at=(last and last.prepared_at) or (task.head if head != task.head else None),
            aim=verb.spec.aim,
            submodules=changed_submodules(task, target.onto, head),
        )

    @handles(KeepTask, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _keep(self, verb: KeepTask, call: Call) -> list[str]:
        if not ((attempt := self._ledger.attempts.get(verb.id)) and attempt.prepared_at):
            return []
        self._ledger.attempts.put(verb.id, renewed := self._renewed(verb.id, attempt))
        return renewed.notes[len(attempt.notes) :]

    def _renewed(self, workspace_id: str, attempt: LandingAttempt) -> LandingAttempt:
        if attempt.prepared_at is None:
            return attempt
        notes = self._integration.renew(workspace_id, attempt.prepared_at, attempt.head)
        return replace(attempt, prepared_at=None, notes=[*attempt.notes, *notes])

    @handles(StartCheck, keys=lambda verb: ())
    def _start_check(self, verb: StartCheck, call: Call) -> Then[str | None]:
        return Then([self._own_key(verb.id)], partial(self._check, verb))

    def _check(self, verb: StartCheck) -> str | None:
        task, workspace = Worktree(self._catalog, verb.id), locate(self._catalog, verb.id)
        attempt, found = self._attempt(task), self._uncommitted(task, thorough=True)
        script = self._checks.approved_script(workspace, rules_for(workspace, _target_of(attempt), attempt.aim).check)
        if found.work or script is None or not task.head == verb.head == attempt.head:
            return None
        run, tree = attempt.run, _tree_of(task)
        if not (
            run and (self._checks.has_passed(attempt, tree, script) or self._checks.is_running(attempt, tree, script))
        ):
            self._checks.stop(verb.id)
            run = self._checks.start(verb.id, tree, script, attempt.target)
            self._ledger.attempts.put(verb.id, replace(attempt, run=run, leftovers=found.leftovers))
        return run.process_id

    @handles(MoveTarget, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _begin_move(self, verb: MoveTarget, call: Call) -> Then[MoveResult]:
        task = Worktree(self._catalog, verb.id)
        attempt = self._attempt(task)
        keys = keys_to_move(self._catalog, self._catalog.repository_id_of(verb.id), attempt.target)
        return Then([WORKSPACE_KEY(verb.id), *keys], partial(self._move, verb, call))

    def _move(self, verb: MoveTarget, call: Call) -> MoveResult | Then[MoveResult]:
        repository_id = self._catalog.repository_id_of(verb.id)
        self._mover.recover(repository_id)
        task, workspace = Worktree(self._catalog, verb.id), locate(self._catalog, verb.id)
        attempt = self._attempt(task)
        script = self._checks.script(workspace, rules_for(workspace, _target_of(attempt), attempt.aim).check)
        # Without a check only commits count here. Files that were written meanwhile keep the task afterwards.
        found = self._uncommitted(task, thorough=True) if script else Uncommitted()
        has_moved = task.branch != attempt.branch or not task.head == verb.head == attempt.head
        if found.work or has_moved:
            self._doubt_check(verb.id, attempt, found, is_disturbed=has_moved or found.is_disturbed)
            return MoveResult(task_changed=True)
        if not attempt.aim and task.reader.resolve(BRANCHES + attempt.target) != attempt.before:
            return MoveResult()
        if script and not self._has_passed(task, attempt, script, found):
            return MoveResult(task_changed=True)
        landing = LandingRecord(
            owner_id=attempt.owner_id,
            name=attempt.name,
            workspace_id=verb.id,
            repository_id=repository_id,
            target=attempt.target,
            before=attempt.before,
            onto=attempt.onto,
            head=attempt.head,
            start=attempt.start,
            branch=attempt.branch,
            strategy=attempt.strategy,
            commits=0,  # this and the time are for the target's host to say
            was_checked=script is not None,
            at=0,
            task_statuses=verb.task_statuses,
            left_behind=sorted(found.leftovers)[:MAX_LISTED_FILES],
            notes=[*attempt.notes, *submodule_notes([*attempt.submodules], attempt.target)],
        )
        if attempt.aim:
            return MoveResult(ready=Ready(landing, _tree_of(task), script.text if script else None))
        self._ready_checkouts_of_target(task, attempt)
        return self.receiver.land(landing, call, partial(self._has_changed, verb.id, verb.head))

    @handles(AdoptSigned, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _adopt_signed(self, verb: AdoptSigned, call: Call) -> None:
        task = Worktree(self._catalog, verb.id)
        attempt = self._attempt(task)
        if task.head == verb.head == attempt.head and require_commit(task.checkout, verb.signed) == _tree_of(task):
            # The reflog tells which commits a rebase made, and so which are the task's own.
            move = ("update-ref", "-m", REBASED_ONTO + attempt.onto, "HEAD", verb.signed, verb.head)
            task.git(*move, locks=task.head_locks)
            self._ledger.attempts.put(verb.id, replace(attempt, head=verb.signed))

    @handles(NoteLanded, keys=lambda verb: [WORKSPACE_KEY(verb.id)])
    def _note_landed(self, verb: NoteLanded, call: Call) -> bool:
        reader = self._catalog.reader(self._catalog.checkout(verb.id).common_dir)
        keep_copies(reader, {BRANCHES + verb.target: verb.head})
        return self._has_changed(verb.id, verb.head)

    def _ready_checkouts_of_target(self, task: Worktree, attempt: LandingAttempt) -> None:
        """Their submodules must be able to follow, and one that is a task to be rewound to just before the landing."""
        repository = self._repository(task)
        for checkout in checkouts_using(repository, task.reader, attempt.target):
            for path, commit in attempt.submodules.items() if checkout != repository else ():
                fetch_from_model(repository, checkout, path, commit)
            workspace_id = stamp_id(checkout.admin_dir)
            if workspace_id and (record := self._catalog.records.get(workspace_id)) and has_task(record):
                self._checkpoints.take(workspace_id, "land", thorough=False)

    def _has_changed(self, workspace_id: str, head: str) -> bool:
        try:
            task = Worktree(self._catalog, workspace_id)
            return task.head != head or bool(self._uncommitted(task, thorough=False).work)
        except NotReady:  # as when a rebase has begun there
            return True

    def _target(self, task: Worktree, spec: LandingSpec) -> Target:
        if spec.aim:
            return spec.aim.target
        return choose_target(
            self._catalog, self._catalog.repository_id_of(task.id), describe_branch(task), self._ledger, spec.into
        )

    def _has_passed(self, task: Worktree, attempt: LandingAttempt, script: Script, found: Uncommitted) -> bool:
        """Raises if the check has not. False if it may owe that to somebody's new files, which are work from now on."""
        if not self._checks.has_passed(attempt, _tree_of(task), script):
            raise CheckFailed(
                f"The check has not passed for {task.head[:12]}, so nothing landed.",
                hint=f"stead logs {task.id[:8]} {LAND_CHECK}",
            )
        require_no_hidden_edits(task)
        own = dict(found.leftovers.items() - attempt.doubted.items())
        if own != found.leftovers:
            self._ledger.attempts.put(task.id, replace(attempt, run=None, leftovers=own, doubted={}))
        return own == found.leftovers

    def _uncommitted(self, task: Worktree, *, thorough: bool) -> Uncommitted:
        if not thorough and is_seen_clean(self._catalog, task):
            return Uncommitted()
        attempt = self._ledger.attempts.get(task.id)
        return find_uncommitted(task, attempt.leftovers if attempt else {}, self._checks.last_process(attempt))

    def _doubt_check(
        self, workspace_id: str, attempt: LandingAttempt | None, found: Uncommitted, *, is_disturbed: bool
    ) -> LandingAttempt | None:
        """The files changed around the last run, so it may have seen others than those of its tree."""
        if attempt and attempt.run:
            new = dict(found.leftovers.items() - attempt.leftovers.items()) if is_disturbed else {}
            attempt = replace(attempt, run=replace(attempt.run, tree=""), doubted=attempt.doubted | new)
            self._ledger.attempts.put(workspace_id, attempt)
        return attempt

    def _earlier_landing(self, task: Worktree, spec: LandingSpec, target: Target) -> LandingRecord | None:
        landed = spec.aim.landed if spec.aim else self._ledger.landings.get(spec.owner_id)
        is_same = landed and (landed.head, landed.target) == (task.head, target.branch) and not landed.is_undone
        return landed if is_same and task.reader.holds(target.tip, task.head) else None

    def _attempt(self, task: Worktree) -> LandingAttempt:
        if (attempt := self._ledger.attempts.get(task.id)) and attempt.head:
            return attempt
        raise NotReady(f"{task.path} was not prepared for landing.", hint=f"stead land {task.id[:8]}")

    def _repository(self, task: Worktree) -> Checkout:
        return self._catalog.repository(self._catalog.repository_id_of(task.id))


def _target_of(attempt: LandingAttempt) -> Target:
    return Target(attempt.target, attempt.before, attempt.onto, [])


def _tree_of(task: Worktree) -> str:
    return task.reader.tree_of(task.head)


def _require_consent(task: Worktree, found: Uncommitted, verb: PrepareLanding) -> None:
    unasked = sorted(set(found.work).difference(verb.agreed_files))
    if not verb.commit and len(unasked) > verb.agreed_unlisted:
        raise UncommittedWork(
            f"{verb.name} has work that is not committed: {some_of(unasked)}.",
            hint=f"stead land {task.id[:8]} --commit",
        )


def _nothing_to_land(task: Worktree, target: Target) -> NothingToLand:
    holder = target.branch if target.onto == target.tip else f"the upstream of {target.branch}"
    return NothingToLand(f"It has no work that {holder} lacks.", hint=f"stead rm {task.id[:8]} --delete-branch")
