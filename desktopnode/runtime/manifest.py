"""The kinds that a desktop knows."""

from typing import Any

from stead.desktopnode.runtime.definition import DesktopHalf
from stead.desktopnode.sync.rows import MirrorRow
from stead.messages.branch import BRANCH, BranchRecord, DeleteBranch
from stead.messages.errors import BadMessage
from stead.messages.kinds import Deletion
from stead.messages.process import PROCESS
from stead.messages.trash import TRASH
from stead.messages.workspace import WORKSPACE, DeleteWorktree, Register, Unregister, WorkspaceKind, WorkspaceRecord


class WorkspaceOnDesktop(DesktopHalf):
    kind = WORKSPACE

    def label(self, resource_id: str, record: WorkspaceRecord | None) -> str:
        if record is None:
            return resource_id
        if record.kind is WorkspaceKind.WORKTREE and record.git and record.git.branch:
            return record.git.branch
        if record.spec and not record.path:  # its host has not chosen a folder yet
            return record.spec.name
        return record.path.rstrip("/").rpartition("/")[2] or record.path

    def deletion(self, resource_id: str, record: WorkspaceRecord | None, **options: Any) -> Deletion:
        if record is None:
            raise BadMessage(f"The record of workspace {resource_id} is unreadable.", hint="stead sync")
        if record.kind is WorkspaceKind.WORKTREE and record.repository_id:
            return DeleteWorktree(resource_id, record.repository_id, **options)
        return Unregister(resource_id)

    def lasting_options(self, row: MirrorRow) -> dict[str, Any]:
        """Without `moved`, the trash would not name what was written there after its task had left."""
        asked = row.deletion(DeleteWorktree)
        return {"moved": asked.moved} if asked and asked.moved else {}

    def is_unfinished(self, record: WorkspaceRecord) -> bool:
        return record.plan is not None

    def recall(self, row: MirrorRow) -> Register | None:
        record = row.body(WORKSPACE)
        return Register(record.path, known_id=row.id, known_kind=record.kind) if record else None


class BranchOnDesktop(DesktopHalf):
    kind = BRANCH

    def deletion(self, resource_id: str, record: BranchRecord | None, **options: Any) -> Deletion:
        if record is None:
            raise BadMessage(f"The record of branch {resource_id} is unreadable.", hint="stead sync")
        return DeleteBranch(resource_id, record.repository_id, record.name, record.tip)


class ProcessOnDesktop(DesktopHalf):
    kind = PROCESS


class TrashOnDesktop(DesktopHalf):
    kind = TRASH


BUILT_IN_KINDS: tuple[type[DesktopHalf], ...] = (WorkspaceOnDesktop, BranchOnDesktop, TrashOnDesktop, ProcessOnDesktop)
