"""Deleting a worktree or a branch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stead.hostnode.creation.flow import WorktreeFlow
from stead.hostnode.deletion.own_branch import OwnBranch
from stead.hostnode.git.checkout import Checkout, stamped_admin_dir
from stead.hostnode.runtime.definition import Then
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.hostnode.workspaces.recording import status_at_rest
from stead.messages.branch import BRANCH, DeleteBranch
from stead.messages.errors import GitFailed, NotFound, NotReady, RemovalRefused, SpecMismatch
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import DeleteWorktree, FrozenBranch, WorkspaceKind, WorkspaceRecord


@dataclass
class WorktreeDeletion(WorktreeFlow[DeleteWorktree]):
    """Marks the worktree, tears it down under its own key, and takes the repository's only for the rename.

    Its steps hold different keys, so each reads the record again.
    """

    _prepare: Callable[[], None]
    _take_leave: Callable[[DeleteWorktree], tuple[FrozenBranch | None, str]]  # after a move: what goes, and a note

    def __post_init__(self) -> None:
        super().__post_init__()
        self._asked, self._note = self._verb.branch, ""
        record = self._records.get(self._id)
        self._repository_id = (record and record.repository_id) or self._verb.repository_id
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
                    self._admin(record, repository).recover()  # any wait for git belongs here
                else:
                    self._store.admit(self._id, record, repository.common_dir)
                self._stage("teardown")
                self._prepare()
                if self._verb.moved:
                    self._asked, self._note = self._take_leave(self._verb)
        keys = (REPOSITORY_KEY(self._repository_id), WORKSPACE_KEY(self._id))
        return Then(keys, self._remove if record else self._confirm_absence)

    def _confirm_absence(self) -> Then[None] | None:
        if self._records.get(self._id):  # its create got in first
            return Then((WORKSPACE_KEY(self._id),), self.begin)
        self._catalog.require_known_absent(self._id, "worktree", self._repository_id)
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
        admin = self._admin(record, repository)
        if checkout := admin.recover():
            with admin.unlocked(checkout):
                self._trash(record, repository.common_dir)

    def _trash(self, record: WorkspaceRecord, common_dir: Path) -> None:
        branch, note = self._branch(record, common_dir)
        note = " ".join(filter(None, (self._note, note)))
        self._store.remove_worktree(
            self._id, record, common_dir, name=self._verb.name, branch=branch, note=note, stage=self._stage
        )

    def _branch(self, record: WorkspaceRecord, common_dir: Path) -> tuple[FrozenBranch | None, str]:
        """The desktop may have had only its mirror to go by, and a tombstone may have waited for weeks."""
        if (asked := self._asked) is None:
            return None, ""
        checkout = verified(self._id, record)
        admin_dir = checkout.admin_dir if checkout else stamped_admin_dir(common_dir, self._id)
        try:
            return OwnBranch(record, admin_dir, self._catalog.reader(common_dir)).confirm(asked, self._verb.head)
        except GitFailed as error:
            return None, f"The branch {asked.name} was kept: {error}"

    def _repository(self) -> Checkout:
        try:
            return self._catalog.repository(self._repository_id)
        except (NotFound, NotReady) as error:
            raise RemovalRefused(
                f"The worktree cannot be verified without its repository. {error}", hint=f"stead untrack {self._id}"
            ) from None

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


def delete_branch(catalog: Catalog, store: TrashStore, verb: DeleteBranch) -> bool:
    """Returns whether it was still there."""
    records = catalog.registry.of(BRANCH)
    if not catalog.registry.has_looked(verb.repository_id):
        catalog.survey(verb.repository_id)
    if (record := records.get(verb.id)) is None:
        catalog.require_known_absent(verb.id, "branch", verb.repository_id)
        return False
    if (record.repository_id, record.name) != (verb.repository_id, verb.name):
        raise SpecMismatch(f"{verb.id} is the branch {record.name}, not {verb.name}.", hint="stead branch ls")
    store.remove_branch(verb.repository_id, catalog.repository(verb.repository_id).common_dir, verb.name, verb.tip)
    records.remove(verb.id)
    return True
