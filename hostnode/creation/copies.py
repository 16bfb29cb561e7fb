"""A worktree that starts as a copy of another workspace's checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.bases import Base
from stead.hostnode.creation.planning import Planner
from stead.hostnode.git.checkout import Checkout, read_stamp, stamped_admin_dir
from stead.hostnode.git.outside import OutsideCode
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.rewinding.head import Position, branch_meant
from stead.hostnode.rewinding.writing_back import WriteBack
from stead.hostnode.workspaces.locating import verified
from stead.messages.errors import InvalidInput, NotReady, UnknownRef
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import CopySource, CreatePlan

_WRITTEN_MARK = "stead-copied"


class Original(Protocol):
    """What is copied."""

    checkpoint_id: str
    model: Checkout  # whose submodules the copy's are cloned from

    def starting_point(self) -> tuple[Base, str | None]:
        """Where the new branch starts, under the name of the original's base, and the source of any outside code."""

    def own_plan(self, planner: Planner, reserved: Sequence[str]) -> CreatePlan | None:
        """None for a branch that is named as any task's is. It holds the repository's key."""

    def write_into(self, workspace_id: str, checkout: Checkout) -> tuple[list[str], list[str]]:
        """Returns the paths that it changed, and notes on what the copy lacks."""


class LocalOriginal:
    """A workspace on this host. Without a checkpoint in `source`, making this takes one."""

    def __init__(self, checkpoints: Checkpoints, repository_id: str, source: CopySource, cause: str = "copy") -> None:
        self._checkpoints = checkpoints
        self._id = source.workspace_id
        self._record = checkpoints.catalog.record(self._id)
        if self._record.repository_id != repository_id:
            raise InvalidInput(f"{self._record.path} is not a checkout of this project's repository.", hint="stead ls")
        if self._record.plan or self._record.status is WorkspaceStatus.DELETING:
            raise NotReady(f"{self._record.path} cannot be copied: its status is {self._record.status}.")
        repository = checkpoints.catalog.repository(repository_id)
        found = verified(self._id, self._record)
        self.checkout = found or self._without_folder(repository)
        self.model = found or repository  # whose submodules the copy starts from
        if (wanted := source.checkpoint) is None:
            checkpoints.refuse_if_folder_is_gone(self._id, None)
        self.checkpoint = checkpoints.take(self._id, cause) if wanted is None else checkpoints.find(self._id, wanted)
        self._capture = checkpoints.capture_of(self._id, self.checkpoint)
        self.checkpoint_id = self.checkpoint.id

    def own_plan(self, planner: Planner, reserved: Sequence[str]) -> None:
        return None

    def starting_point(self) -> tuple[Base, str | None]:
        capture = self._capture
        operation = Contents(self._checkpoints, self._id).operation_files(capture)
        meant = branch_meant(Position(capture.branch, capture.head), operation)
        if meant.commit is None:
            raise UnknownRef(f"{self._record.path} had no commit then, so a copy has nothing to start from.", hint="")
        self._checkpoints.give_back(self._id, capture.commits)
        return Base(self._record.base or "", meant.commit, meant.commit), self.outside(meant.branch, meant.commit)

    def write_into(self, workspace_id: str, checkout: Checkout) -> tuple[list[str], list[str]]:
        reason = f"stead new: a copy of checkpoint {self.checkpoint.id}"
        done = WriteBack(self._checkpoints, workspace_id, self._capture, "copy", reason, source_id=self._id).run()
        fresh = self._checkpoints.capture_of(workspace_id, done.before)
        changes = Contents(self._checkpoints, self._id, workspace_id).trees.differences(
            fresh.files, self._capture.files
        )
        return [change.path for change in changes], [
            f"May differ from the original: {each.in_words}" for each in done.left_alone
        ]

    def _without_folder(self, repository: Checkout) -> Checkout:
        """Its admin folder outlasts it."""
        if admin_dir := stamped_admin_dir(repository.common_dir, self._id):
            return Checkout(Path(self._record.path), admin_dir, repository.common_dir)
        return self._checkpoints.catalog.checkout(self._id)

    def outside(self, branch: str | None, commit: str) -> str | None:
        """An approval is for one workspace, so a copy of outside code needs its own."""
        stamp, reader = read_stamp(self.checkout.admin_dir), self._checkpoints.catalog.reader(self.checkout.common_dir)
        is_known = branch and (branch == self._record.own_branch or reader.resolve(BRANCHES + branch))
        name = f"{BRANCHES}{branch}" if is_known else commit
        return (stamp and stamp.outside) or OutsideCode(reader).source_of(name, commit)


def mark_written(checkout: Checkout) -> None:
    (checkout.admin_dir / _WRITTEN_MARK).touch()


def is_written(checkout: Checkout) -> bool:
    """Whether an earlier attempt got that far. The worktree may have been used since, and the original deleted."""
    return (checkout.admin_dir / _WRITTEN_MARK).exists()
