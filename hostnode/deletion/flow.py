"""Deleting a worktree: mark it, tear it down under its own key, and take the repository's only for the rename."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stead.hostnode.creation.admin import WorktreeAdmin
from stead.hostnode.creation.flow import Workshop
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.runtime.definition import Call, Then
from stead.hostnode.workspaces.locating import verified
from stead.messages.errors import NotFound, NotReady, OutcomeClass, RemovalRefused
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import DeleteWorktree, WorkspaceKind, WorkspaceRecord


class WorktreeDeletion:
    """One delete request. Its steps hold different keys, so each reads the record again."""

    def __init__(
        self,
        workshop: Workshop,
        verb: DeleteWorktree,
        call: Call,
        prepare: Callable[[], None],
        finish: Callable[[], None],
    ) -> None:
        self._catalog = workshop.catalog
        self._records = workshop.catalog.records
        self._store = workshop.store
        self._home = workshop.home
        self._finish = finish
        self._verb = verb
        self._id = verb.id
        self._call = call
        self._prepare = prepare
        record = self._records.get(verb.id)
        self._repository_id = (record and record.repository_id) or verb.repository_id
        if self._repository_id == self._id or (record and record.kind is not WorkspaceKind.WORKTREE):
            raise RemovalRefused(
                f"{record.path if record else self._id} is not a linked worktree, and Stead deletes nothing else.",
                hint=f"stead untrack {self._id}",
            )

    def begin(self) -> Then[None]:
        """Holds the workspace's key."""
        known = self._records.get(self._id)
        if not (known and verified(self._id, known)):
            self._catalog.survey(self._repository_id)
        if record := self._records.get(self._id):
            with self._marked():
                repository = self._repository()
                if record.plan:
                    WorktreeAdmin(self._id, record, repository, self._home).recover()  # any wait for git belongs here
                else:
                    self._store.check_removable(self._id, record, repository.common_dir)
                self._stage("teardown")
                self._prepare()
        return Then((self._repository_id, self._id), self._remove if record else self._confirm_absence)

    def _confirm_absence(self) -> Then[None] | None:
        if self._records.get(self._id):  # its create got in first
            return Then((self._id,), self.begin)
        registry = self._catalog.registry
        if not registry.is_dead(self._id) and not registry.has_looked(self._repository_id):
            raise NotReady(
                "The host has not been able to look at this worktree's repository since it started.",
                hint=f"stead untrack {self._id}",
                class_=OutcomeClass.TRANSIENT,
            )
        self._records.remove(self._id)
        self._finish()
        return None

    def _remove(self) -> None:
        surveyor = self._catalog.surveyor(self._repository_id)
        with surveyor.lock:
            if (record := self._records.get(self._id)) is None:
                return
            with self._marked():
                repository = self._repository()
                surveyor.untrack(self._id)
                if record.plan:
                    self._remove_unfinished(record, repository)
                else:
                    self._trash(record, repository.common_dir)
            self._records.remove(self._id)
        self._finish()

    def _remove_unfinished(self, record: WorkspaceRecord, repository: Checkout) -> None:
        entry = WorktreeAdmin(self._id, record, repository, self._home)
        if checkout := entry.recover():
            with entry.unlocked(checkout):
                self._trash(record, repository.common_dir)

    def _trash(self, record: WorkspaceRecord, common_dir: Path) -> None:
        self._store.remove_worktree(
            self._id, record, common_dir, name=self._verb.name, branch=self._verb.branch, stage=self._stage
        )

    def _repository(self) -> Checkout:
        try:
            return self._catalog.repository(self._repository_id)
        except (NotFound, NotReady) as error:
            raise RemovalRefused(
                f"The worktree cannot be verified without its repository. {error}", hint=f"stead untrack {self._id}"
            ) from None

    def _stage(self, name: str) -> None:
        self._records.update(self._id, durable=False, stage=name)
        self._call.stage(name)

    @contextmanager
    def _marked(self) -> Iterator[None]:
        with self._catalog.surveys_paused(self._repository_id):
            self._records.update(self._id, durable=False, status=WorkspaceStatus.DELETING)
        try:
            yield
        except BaseException:
            with self._catalog.surveys_paused(self._repository_id):
                if record := self._records.get(self._id):
                    self._records.update(self._id, durable=False, status=status_at_rest(record), stage="")
                self._catalog.survey(self._repository_id)
            raise


def status_at_rest(record: WorkspaceRecord) -> WorkspaceStatus:
    """Of a worktree whose verb ended without a result, until a survey knows better."""
    if record.plan:
        return WorkspaceStatus.CREATE_FAILED
    return WorkspaceStatus.READY if Path(record.path, ".git").is_file() else WorkspaceStatus.MISSING
