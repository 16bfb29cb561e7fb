"""The host half of the workspace kind."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec

from stead.actors.clock import Timer
from stead.hostnode.creation.flow import Creation, Workshop
from stead.hostnode.deletion.flow import WorktreeDeletion, status_at_rest
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.locks import clear_abandoned
from stead.hostnode.kinds.housekeeping import Housekeeping
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route, Then
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.hostnode.workspaces.registration import Registrar
from stead.messages.errors import InvalidInput, OutcomeUnknown, SteadError
from stead.messages.kinds import check_id
from stead.messages.protocol import Outcome
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE, CreateWorktree, DeleteWorktree, Register, Registered, Unregister

log = logging.getLogger(__name__)

P = ParamSpec("P")

_PROBE_INTERVAL_S = 5.0


class Workspaces(HostHalf):
    """Other kinds join in through the lists of callbacks. One that raises is logged and holds nothing up."""

    kind = WORKSPACE

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self.before_removal: list[Callable[[str, Call], None]] = []  # these three hold the workspace's key alone
        self.before_release: list[Callable[[str, Call], None]] = []
        self.after_create: list[Callable[[CreateWorktree, Call], None]] = []
        self.after_removal: list[Callable[[str], None]] = []  # its record was deleted or released
        self.catalog = Catalog(host)
        self.records = self.catalog.records
        self.observer = self.catalog.observer
        self.reader = self.catalog.reader
        self.on_branches = self.catalog.branch_listeners
        self.store = TrashStore(host)
        self._registrar = Registrar(self.catalog)
        self._workshop = Workshop(self.catalog, self.store, host.home)
        self.spares = self._workshop.spares
        self._probe_timer: Timer | None = None
        self._stopped = False

    def routes(self) -> Sequence[Route[Any]]:
        return (
            Route(Register, self._register, keys=lambda verb: (f"register {verb.path}",)),
            Route(CreateWorktree, self._create, keys=lambda verb: (verb.id,)),
            Route(DeleteWorktree, self._interrupt_then_delete, keys=lambda verb: ()),
            Route(Unregister, self._unregister, keys=lambda verb: (verb.id,)),
            *Housekeeping(self).routes(),
        )

    def start(self) -> None:
        for workspace_id, record in self.records.all().items():
            if record.repository_id == workspace_id:
                with suppress(SteadError, OSError):
                    if repository := verified(workspace_id, record):
                        clear_abandoned(repository.common_dir)
        self.store.recover()
        self._forget_last_run()
        self.observer.start()
        self.spares.start()
        self._schedule_probe()

    def observe(self) -> None:
        self.catalog.survey_outdated()
        self.observer.barrier()

    def stop(self) -> None:
        self._stopped = True
        if self._probe_timer:
            self._probe_timer.cancel()
        self.spares.stop()
        self.observer.stop()

    def checkout(self, workspace_id: str) -> Checkout:
        """Verified by its stamp just now."""
        return self.catalog.checkout(workspace_id)

    def common_dir(self, repository_id: str) -> Path:
        """Verified by its stamp just now."""
        return self.catalog.repository(repository_id).common_dir

    def survey(self, repository_id: str) -> None:
        self.catalog.survey(repository_id)

    def surveys_paused(self, repository_id: str) -> AbstractContextManager[object]:
        return self.catalog.surveys_paused(repository_id)

    def _register(self, verb: Register, call: Call) -> Registered:
        registered = self._registrar.register(verb)
        if registered.repository_id and verb.known_id is None:
            self.spares.note_use(registered.repository_id)
        return registered

    def _create(self, verb: CreateWorktree, call: Call) -> Then[None] | None:
        check_id(verb.spec.repository_id)
        return Creation(self._workshop, verb, call, lambda: _run_all(self.after_create, verb, call)).begin()

    def _interrupt_then_delete(self, verb: DeleteWorktree, call: Call) -> Then[None]:
        """A create whose hook never ends would hold the workspace's key for ever."""
        self._workshop.unwanted.add(verb.id)
        return Then((verb.id,), lambda: self._delete(verb, call))

    def _delete(self, verb: DeleteWorktree, call: Call) -> Then[None]:
        self._workshop.unwanted.discard(verb.id)
        check_id(verb.repository_id)
        prepare = partial(_run_all, self.before_removal, verb.id, call)
        finish = partial(_run_all, self.after_removal, verb.id)
        return WorktreeDeletion(self._workshop, verb, call, prepare, finish).begin()

    def _unregister(self, verb: Unregister, call: Call) -> None:
        record = self.records.get(verb.id)
        if record and record.repository_id not in (None, verb.id):
            raise InvalidInput(
                f"{record.path} is a worktree, and is listed for as long as its repository is.",
                hint=f"stead untrack {verb.id}",
            )
        members = self.records.all(verb.id)
        _run_all(self.before_release, verb.id, call)
        self.catalog.release(verb.id)
        self.spares.forget(verb.id)
        for workspace_id in members:
            _run_all(self.after_removal, workspace_id)

    def _forget_last_run(self) -> None:
        interrupted = OutcomeUnknown("The create was interrupted: the host stopped. Running it again finishes it.")
        with self.host.registry.batch():
            for workspace_id, record in self.records.all().items():
                under_way = record.status in (WorkspaceStatus.CREATING, WorkspaceStatus.DELETING)
                status = status_at_rest(record) if under_way else record.status
                self.records.update(workspace_id, durable=False, status=status, git=None, stage="")
                if record.status is WorkspaceStatus.CREATING:
                    outcome = Outcome(CreateWorktree.verb, interrupted.to_failure(), time.time())
                    self.host.registry.set_outcome(workspace_id, outcome, durable=False)

    def _schedule_probe(self) -> None:
        def probe() -> None:
            done = self.host.executor.submit(("refresh",), self.catalog.survey_outdated)
            done.add_done_callback(lambda _: self._schedule_probe())

        if not self._stopped:
            self._probe_timer = self.host.clock.call_later(_PROBE_INTERVAL_S, probe)


def _run_all(callbacks: Iterable[Callable[P, None]], *args: P.args, **kwargs: P.kwargs) -> None:
    for callback in callbacks:
        try:
            callback(*args, **kwargs)
        except Exception:
            log.exception("A step of another kind failed")
