"""The host half of the workspace kind over the model disk: the rules of the real one, without git.

`test_workspace_contract.py` holds both to the same tests.
"""

import os
import time
import uuid
from concurrent.futures import Future

from stead.actors.keys import KeyType
from stead.hostnode.runtime.definition import HostHalf, Then, handles, routes_of
from stead.hostnode.runtime.keys import REFRESH_KEY, REPOSITORY_KEY, WORKSPACE_KEY
from stead.messages.errors import (
    Deleted,
    DiskError,
    InvalidInput,
    Locked,
    NotFound,
    NotReady,
    OutcomeClass,
    OutcomeUnknown,
    RemovalRefused,
    SpecMismatch,
    UnknownPath,
)
from stead.messages.kinds import Kind
from stead.messages.protocol import RecordedOutcome
from stead.messages.status import WorkspaceStatus as Status
from stead.messages.workspace import (
    WORKSPACE,
    CreatePlan,
    CreateWorktree,
    DeleteWorktree,
    GitState,
    Origin,
    Register,
    Registered,
    Unregister,
    WorkspaceKind,
    WorkspaceRecord,
)
from tests.simulation.disk import Worktree
from tests.simulation.move_verbs import COMMIT, ModelMoves, write_parcel_into, written_after_leaving

_REGISTER_KEY = KeyType("register")
_VERBS = (Register, CreateWorktree, DeleteWorktree, Unregister, *ModelMoves.VERBS)
_PROBE_S = 3.0
_PLAN = CreatePlan("branch", "commit")
_OWNED_BY_A_VERB = (Status.CREATING, Status.CREATE_FAILED, Status.DELETING)


class ModelWorkspaces(HostHalf):
    """A subclass names the `disk`, and the `witness` that hears of each change to it."""

    kind = Kind(WORKSPACE.name, WorkspaceRecord, _VERBS, WORKSPACE.statuses)

    def __init__(self, host):
        super().__init__(host)
        self.registry = host.registry
        self.records = host.registry.of(WORKSPACE)

    def routes(self):
        return routes_of(self, ModelMoves(self, self._create))

    def start(self):
        for resource_id, record in self.records.all().items():
            if record.status in (Status.CREATING, Status.DELETING):
                self._put_at_rest(resource_id)
            if record.status is Status.CREATING:
                outcome = RecordedOutcome(CreateWorktree.verb, OutcomeUnknown("Interrupted.").to_failure(), time.time())
                self.registry.set_outcome(resource_id, outcome, durable=False)
        self.host.clock.call_later(_PROBE_S, self._probe)

    def observe(self):
        for resource_id, record in self.records.all().items():
            if record.kind is WorkspaceKind.REPOSITORY:
                self.survey(resource_id)

    def look_soon(self):
        self.host.executor.submit([REFRESH_KEY], self.observe)

    def survey(self, repository_id):
        known = self.records.all(repository_id)
        if repository_id not in known:
            return
        if self.disk.fails("scan"):
            self.scan_failed(repository_id)
            return
        repository = self.disk.repositories[known[repository_id].path]
        found = [] if repository.away else [self._record_of(repository, each) for each in repository.worktrees.values()]
        with self.registry.batch():
            self.records.update(repository_id, status=Status.MISSING if repository.away else Status.READY, problem="")
            del known[repository_id]
            for resource_id, record in found:
                old = known.pop(resource_id, None)
                if old is None or (old != record and old.status not in _OWNED_BY_A_VERB):
                    self.records.put(resource_id, record, scope=repository_id, durable=old is None)
            for resource_id, record in known.items():
                if record.status in _OWNED_BY_A_VERB:
                    continue
                if record.origin is Origin.ADOPTED and not repository.away:
                    self.records.remove(resource_id, for_good=False)
                else:
                    self.records.update(resource_id, status=Status.MISSING, git=None)
            if not repository.away:
                self.registry.mark_looked(repository_id)

    def scan_failed(self, repository_id):
        self.records.update(repository_id, durable=False, problem="Cannot look")

    def target(self, repository, resource_id):
        return repository.stamped(resource_id)

    def undo(self, repository, worktree, resumed):
        """Work goes to the trash, unless an earlier attempt made the folder: that may be in use by now."""
        if not worktree.locked and not (worktree.work and resumed):
            del repository.worktrees[worktree.path]
            self.disk.trash += [worktree] if worktree.work else []

    def _probe(self):
        self.look_soon()
        self.host.clock.call_later(_PROBE_S, self._probe)

    def _record_of(self, repository, worktree):
        if worktree.stamp is None or (not self.records.get(worktree.stamp) and self.registry.is_dead(worktree.stamp)):
            worktree.stamp, worktree.origin, worktree.spec = str(uuid.uuid4()), Origin.ADOPTED, None
            self.host.clock.crash_point("stamped")
        return worktree.stamp, WorkspaceRecord(
            WorkspaceKind.WORKTREE,
            worktree.path,
            Status.READY if worktree.finished else Status.CREATE_FAILED,
            worktree.origin,
            repository.stamp,
            git=GitState(None, COMMIT, lines_added=len(worktree.work)),
            spec=worktree.spec,
            locked=worktree.locked,
            plan=None if worktree.finished else _PLAN,
        )

    @handles(Register, lambda verb: [_REGISTER_KEY(verb.path)])
    def _register(self, verb, call):
        repository = self.disk.repositories.get(verb.path)
        if repository is None or (repository.away and not verb.known_id):
            raise UnknownPath(f"There is no folder {verb.path}.")
        stamp = repository.stamp = repository.stamp or str(uuid.uuid4())
        if not self.records.get(stamp):
            record = WorkspaceRecord(WorkspaceKind.REPOSITORY, verb.path, Status.MISSING, Origin.REGISTERED, stamp)
            self.records.put(stamp, record, scope=stamp)
            self.host.clock.world.note("scope recalled" if verb.known_id else "repository registered", verb.path)
        self.host.clock.crash_point("registered")
        self.survey(stamp)
        return Registered(stamp, stamp)

    @handles(Unregister, lambda verb: [REPOSITORY_KEY(verb.id)])
    def _unregister(self, verb, call):
        if (record := self.records.get(verb.id)) and record.kind is WorkspaceKind.WORKTREE:
            raise InvalidInput("A worktree is listed for as long as its repository is.")
        self.registry.release(verb.id)

    @handles(CreateWorktree, lambda verb: [WORKSPACE_KEY(verb.id)])
    def _create(self, verb, call):
        if not self.registry.has_looked(verb.spec.repository_id):
            self.survey(verb.spec.repository_id)
        keys = [REPOSITORY_KEY(verb.spec.repository_id)]
        return None if self._is_made(verb) else Then(keys, lambda: self._add(verb, call))

    def _is_made(self, verb):
        record = self.records.get(verb.id)
        if (record and record.status is Status.DELETING) or (not record and self.registry.is_dead(verb.id)):
            self.host.clock.world.note("late create refused", verb.id[:8])
            raise Deleted(f"{verb.id} was deleted.")
        if record and record.spec != verb.spec:
            raise SpecMismatch(f"{verb.id} was made for something else.")
        return bool(record and not record.plan)

    def _add(self, verb, call):
        if self._is_made(verb):
            return None
        spec = verb.spec
        repository = self.repository(spec.repository_id, NotReady if self.records.get(spec.repository_id) else NotFound)
        worktree = repository.stamped(verb.id) or Worktree(
            f"/made/{os.urandom(4).hex()}", verb.id, Origin.MADE, spec, False
        )
        record = WorkspaceRecord(
            WorkspaceKind.WORKTREE, worktree.path, Status.CREATING, Origin.MADE, repository.stamp, spec=spec, plan=_PLAN
        )
        self.records.put(verb.id, record, scope=repository.stamp)
        self.host.clock.crash_point("planned")
        call.stage("add")
        if not (resumed := bool(repository.stamped(verb.id))):
            self.disk.add(repository, worktree)
            self.witness.on_made(worktree)
        self.host.clock.crash_point("added")
        call.stage("checkout")
        return self._slowly(
            verb.id, Then([WORKSPACE_KEY(verb.id)], lambda: self._fill(verb, call, repository, resumed))
        )

    def _fill(self, verb, call, repository, resumed):
        if self._is_made(verb):
            return None
        record, worktree = self.records.get(verb.id), repository.stamped(verb.id)
        if record is None:
            raise NotReady("Its repository was unregistered meanwhile.")
        if record.status is not Status.CREATING:
            return self._create(verb, call)
        if worktree is None or self.disk.fails("checkout"):
            if worktree and not worktree.finished:
                self.undo(repository, worktree, resumed)
            self.records.update(verb.id, status=Status.CREATE_FAILED)
            raise DiskError("The checkout failed.")
        write_parcel_into(worktree, verb)
        worktree.finished = True
        self.host.clock.crash_point("checked out")
        self.records.update(verb.id, status=Status.READY, plan=None)
        return None

    @handles(DeleteWorktree, lambda verb: [WORKSPACE_KEY(verb.id)])
    def _delete(self, verb, call):
        if verb.id == verb.repository_id:
            raise RemovalRefused("It is not a linked worktree.")
        self.survey(verb.repository_id)
        keys = [REPOSITORY_KEY(verb.repository_id), WORKSPACE_KEY(verb.id)]
        if not self.records.update(verb.id, durable=False, status=Status.DELETING):
            return Then(keys, lambda: self._confirm_absence(verb, call))
        call.stage("teardown")
        return self._slowly(verb.id, Then(keys, lambda: self._remove(verb, call)))

    def _confirm_absence(self, verb, call):
        if self.records.get(verb.id):
            return Then([WORKSPACE_KEY(verb.id)], lambda: self._delete(verb, call))
        if not self.registry.is_dead(verb.id) and not self.registry.has_looked(verb.repository_id):
            self.host.clock.world.note("delete waits for a look", verb.id[:8])
            raise NotReady("The host has not looked at its repository.", class_=OutcomeClass.TRANSIENT)
        self._bury(verb.id)
        return None

    def _remove(self, verb, call):
        if not self.records.update(verb.id, durable=False, status=Status.DELETING):
            return self._confirm_absence(verb, call)
        try:
            repository = self.repository(verb.repository_id, RemovalRefused)
            if worktree := self.target(repository, verb.id):
                worktree.named_in_trash = written_after_leaving(worktree, verb)
                self._trash(repository, worktree)
        except (DiskError, Locked, RemovalRefused):
            self._put_at_rest(verb.id)
            self.survey(verb.repository_id)
            raise
        self._bury(verb.id)
        return None

    def _trash(self, repository, worktree):
        if worktree.locked:
            raise Locked(f"{worktree.path} is locked: {worktree.locked}")
        if self.disk.fails("removal"):
            raise DiskError("The rename failed.")
        self.disk.trash.append(repository.worktrees.pop(worktree.path))
        self.witness.on_trashed(worktree)
        self.host.clock.crash_point("trashed")

    def _bury(self, resource_id):
        self.records.remove(resource_id)
        self.witness.on_buried(resource_id)
        self.host.clock.crash_point("buried")

    def repository(self, repository_id, error_type):
        record = self.records.get(repository_id)
        if record is None or self.disk.repositories[record.path].away:
            raise error_type("Its repository is not there.")
        return self.disk.repositories[record.path]

    def _put_at_rest(self, resource_id):
        status = Status.CREATE_FAILED if self.records.get(resource_id).plan else Status.READY
        self.records.update(resource_id, durable=False, status=status)

    def _slowly(self, resource_id, then):
        later = Future()
        self.host.clock.call_later(self.disk.duration_s(resource_id), lambda: later.set_result(then))
        return later
