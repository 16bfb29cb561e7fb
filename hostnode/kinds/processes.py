"""The host half of the process kind, which also activates workspaces."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from stead.hostnode.activation.approvals import Approvals
from stead.hostnode.activation.lifecycle import Lifecycle
from stead.hostnode.activation.site import Site, locate
from stead.hostnode.activation.starting import Starter
from stead.hostnode.kinds.process_streams import Streams
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.table import GRACE_S, KEPT_FINISHED, ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route
from stead.messages.activation import SETUP, Activate, Deactivate, ListScripts, Script, Trust
from stead.messages.errors import Deleted, NotFound, NotReady, ProcessFailed, SteadError
from stead.messages.process import PROCESS, Interrupt, RemoveProcess, StartProcess, StopProcess
from stead.messages.status import ProcessStatus, SetupState, WorkspaceStatus
from stead.messages.workspace import CreateWorktree, WorkspaceKind

log = logging.getLogger(__name__)

_NOT_USABLE = (WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED, WorkspaceStatus.DELETING)
# A workspace without a record may come back, as when a lost registry is filled again.
_STRAYS_KEPT_S = 24 * 3600


class Processes(HostHalf):
    kind = PROCESS

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self._workspaces = host.kind(Workspaces)
        self._table = ProcessTable(host.home / "host" / "processes", host.registry, self._on_change)
        self._approvals = Approvals(host.registry)
        self._lifecycle = Lifecycle(self._workspaces, self._table, self._approvals, host.home / "host" / "activated")
        self._starter = Starter(self._table, self._lifecycle, self._approvals)
        self._workspaces.after_create.append(self._after_create)
        self._workspaces.before_removal.append(self._before_removal)
        self._workspaces.before_release.append(self._before_release)
        self._workspaces.after_removal.append(self._after_removal)

    def routes(self) -> Sequence[Route[Any]]:
        return (
            *Streams(self._table).routes(),
            Route(StartProcess, self._start, lambda verb: (self._key(verb.spec.workspace_id), f"process {verb.id}")),
            Route(Interrupt, self._interrupt, lambda verb: (f"input {verb.id}",)),
            Route(StopProcess, self._stop, lambda verb: (f"stop {verb.id} {verb.grace_s}",)),
            Route(RemoveProcess, self._remove, lambda verb: (f"process {verb.id}",)),
            Route(Activate, self._activate, lambda verb: (self._key(verb.id),)),
            Route(Deactivate, self._deactivate, lambda verb: (self._key(verb.id),)),
            Route(ListScripts, self._list_scripts, lambda verb: (f"scripts {verb.workspace_id}",)),
            Route(Trust, self._trust, lambda verb: ("trust",)),
        )

    def start(self) -> None:
        self._table.load()
        for workspace_id, record in self._workspaces.records.all().items():
            if record.activation and record.activation.setup is SetupState.RUNNING:
                self._later(workspace_id, self._lifecycle.settle)

    def observe(self) -> None:
        """Keepers report each change as it happens, so this only picks up what is left over."""
        wait([self._later(workspace_id, self._lifecycle.settle) for workspace_id in self._lifecycle.to_recall()])
        for workspace_id in self._table.workspace_ids():
            processes = self._table.of(workspace_id)
            if any(process.record.status is ProcessStatus.STARTING for process in processes):
                self._later(workspace_id, self._lifecycle.settle)
            is_old = all(process.last_used_at < time.time() - _STRAYS_KEPT_S for process in processes)
            if is_old and not self._workspaces.records.get(workspace_id):
                self._later(workspace_id, lambda stray_id: self._table.drop_idle(self._table.of(stray_id)))
            elif len(processes) > KEPT_FINISHED:
                self._later(workspace_id, self._table.prune)

    def stop(self) -> None:
        self._table.close()

    def _key(self, workspace_id: str) -> str:
        """A main checkout's id is also its repository's key, under which no script may run."""
        record = self._workspaces.records.get(workspace_id)
        return f"lifecycle {workspace_id}" if record and record.kind is WorkspaceKind.REPOSITORY else workspace_id

    def _later(self, workspace_id: str, work: Callable[[str], object]) -> Future[None]:
        def run() -> None:
            try:
                work(workspace_id)
            except (SteadError, OSError) as error:
                log.warning("In the workspace %s: %s", workspace_id, error)

        return self.host.executor.submit((self._key(workspace_id),), run)

    def _usable_site(self, workspace_id: str) -> Site:
        record = self._workspaces.records.get(workspace_id)
        if record and record.status in _NOT_USABLE:
            raise NotReady(f"Nothing can run in {record.path}: its status is {record.status}.")
        return locate(self._workspaces, workspace_id)

    def _on_change(self, process: TrackedProcess) -> None:
        workspace_id, record = process.spec.workspace_id, process.record
        if record.script == SETUP and not record.is_live:
            self._later(workspace_id, self._lifecycle.settle)
        elif not record.is_live and len(self._table.of(workspace_id)) > KEPT_FINISHED:
            self._later(workspace_id, self._table.prune)

    def _start(self, verb: StartProcess, call: Call) -> None:
        if self.host.registry.is_dead(verb.id):
            raise Deleted(f"The process {verb.id} was removed, and an id is never used again.", hint="stead ps")
        if not self._starter.has_started(verb):
            self._starter.start(verb, self._usable_site(verb.spec.workspace_id))
            self._workspaces.observer.touch(verb.spec.workspace_id)

    def _interrupt(self, verb: Interrupt, call: Call) -> None:
        self._table.get(verb.id).channel.send(wire.INTERRUPT)

    def _stop(self, verb: StopProcess, call: Call) -> None:
        self._end(self._table.get(verb.id), verb.grace_s)

    def _remove(self, verb: RemoveProcess, call: Call) -> None:
        if process := self._table.find(verb.id):
            self._end(process, GRACE_S)
            self._table.remove([process])
        self.host.registry.of(PROCESS).remove(verb.id)

    def _end(self, process: TrackedProcess, grace_s: float) -> None:
        if survivors := " ".join(map(str, self._table.stop([process], grace_s))):
            raise ProcessFailed(f"KILL did not end {survivors}: they may be another user's.", hint=f"ps -f {survivors}")

    def _activate(self, verb: Activate, call: Call) -> None:
        self._lifecycle.activate(self._usable_site(verb.id), verb.environment)

    def _deactivate(self, verb: Deactivate, call: Call) -> None:
        if not self._workspaces.records.get(verb.id):
            raise NotFound(f"This host has no workspace {verb.id}.", hint="stead sync")
        call.stage("teardown")
        self._lifecycle.deactivate(verb.id, verb.environment)

    def _list_scripts(self, verb: ListScripts, call: Call) -> list[Script]:
        site = locate(self._workspaces, verb.workspace_id)
        return list(self._approvals.review(site.repository_id, site.settings().scripts).values())

    def _trust(self, verb: Trust, call: Call) -> None:
        def resume(workspace_id: str) -> None:
            self._lifecycle.take_up_approvals(self._usable_site(workspace_id), verb.environment)

        repository_id = locate(self._workspaces, verb.workspace_id).repository_id
        self._approvals.approve(repository_id, verb.digests)
        members = self._workspaces.records.all(repository_id)
        waiting = filter(self._lifecycle.awaits_approval, members)
        wait([self._later(workspace_id, resume) for workspace_id in waiting])

    def _after_create(self, verb: CreateWorktree, call: Call) -> None:
        if verb.activate:
            with suppress(SteadError, OSError):  # the worktree is made in any case, and its record has the problem
                self._lifecycle.activate(locate(self._workspaces, verb.id), verb.environment, durable=False)

    def _before_removal(self, workspace_id: str, call: Call) -> None:
        self._lifecycle.deactivate(workspace_id, None)

    def _before_release(self, scope: str, call: Call) -> None:
        """No teardown: the folders stay, and so should what was set up for them."""
        members = self._workspaces.records.all(scope)
        self._table.stop([process for member in members for process in self._table.of(member)])

    def _after_removal(self, workspace_id: str) -> None:
        self._lifecycle.forget(workspace_id)
        if processes := self._table.of(workspace_id):
            self._table.stop(processes)
            self._table.remove(processes)
