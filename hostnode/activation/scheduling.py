"""Runs, each under its workspace's key, the steps that follow from a restart, an approval or the end of a process."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from stead.actors.keys import Key, KeyType, Rank
from stead.actors.router import KeyedExecutor
from stead.hostnode.activation.lifecycle import Lifecycle
from stead.hostnode.activation.located import locate
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.activation import PREPARE, SETUP, Trust
from stead.messages.errors import SteadError
from stead.messages.status import ProcessStatus, SetupState
from stead.messages.workspace import WorkspaceKind

log = logging.getLogger(__name__)

# A main checkout's own key is also its repository's, under which no script may run.
_MAIN_CHECKOUT_KEY = KeyType("lifecycle", Rank.RESOURCE)
# A workspace without a record may come back, as when a lost registry is filled again or a project is restored.
_STRAY_RETENTION_S = 30 * 24 * 3600


class LifecycleScheduler:
    def __init__(self, catalog: Catalog, table: ProcessTable, lifecycle: Lifecycle, executor: KeyedExecutor) -> None:
        self._catalog = catalog
        self._table = table
        self._lifecycle = lifecycle
        self._executor = executor
        table.on_change = self._on_change

    def key(self, workspace_id: str) -> Key:
        record = self._catalog.records.get(workspace_id)
        is_main = record and record.kind is WorkspaceKind.REPOSITORY
        return _MAIN_CHECKOUT_KEY(workspace_id) if is_main else WORKSPACE_KEY(workspace_id)

    def resume_setups(self) -> None:
        for workspace_id, record in self._catalog.records.all().items():
            if record.activation and record.activation.setup is SetupState.RUNNING:
                self._later(workspace_id, self._lifecycle.settle)

    def pick_up_leftovers(self) -> None:
        wait([self._later(workspace_id, self._lifecycle.settle) for workspace_id in self._lifecycle.to_recall()])
        for workspace_id in self._table.workspace_ids():
            processes = self._table.of(workspace_id)
            if any(process.record.status is ProcessStatus.STARTING for process in processes):
                self._later(workspace_id, self._lifecycle.settle)
            is_old = all(process.last_used_at < time.time() - _STRAY_RETENTION_S for process in processes)
            if is_old and not self._catalog.records.get(workspace_id):
                self._later(workspace_id, lambda stray_id: self._table.drop_idle(self._table.of(stray_id)))
            elif self._table.is_crowded(workspace_id):
                self._later(workspace_id, self._table.prune)

    def trust(self, verb: Trust) -> None:
        def resume(workspace_id: str) -> None:
            self._lifecycle.take_up_approvals(locate(self._catalog, workspace_id, usable=True))

        repository_id = locate(self._catalog, verb.workspace_id).repository_id
        self._lifecycle.approvals.approve(repository_id, verb.digests)
        waiting = filter(self._lifecycle.awaits_approval, self._catalog.records.all(repository_id))
        wait([self._later(workspace_id, resume) for workspace_id in waiting])

    def prepare_again(self, workspace_id: str) -> None:
        """For a worktree that is being restored without its dependencies. It begins when the restore has ended."""

        def activate(workspace_id: str) -> None:
            workspace = locate(self._catalog, workspace_id, usable=True)
            if workspace.settings().prepare and not workspace.is_users_own():
                self._lifecycle.activate(workspace)

        self._later(workspace_id, activate)

    def _on_change(self, process: TrackedProcess) -> None:
        workspace_id, record = process.spec.workspace_id, process.record
        if record.script in (PREPARE, SETUP) and not record.is_live:
            self._later(workspace_id, self._lifecycle.settle)
        elif not record.is_live and self._table.is_crowded(workspace_id):
            self._later(workspace_id, self._table.prune)

    def _later(self, workspace_id: str, work: Callable[[str], object]) -> Future[None]:
        def run() -> None:
            try:
                work(workspace_id)
            except (SteadError, OSError) as error:
                log.warning("In the workspace %s: %s", workspace_id, error)

        return self._executor.submit([self.key(workspace_id)], run)
