"""The end of a restore. It runs the user's filters, which may hang, so it holds only the new workspace's key.

The entry is gone by then. A note in the admin folder says what is still to do, to the next host or the next restore.
"""

import logging
import os
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path

from stead.actors.state.home import write_atomically
from stead.hostnode.git import hookless
from stead.hostnode.git.checkout import Checkout, has_stamp, stamp_id
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.filling import resume_check_out
from stead.hostnode.git.guard import guarded
from stead.hostnode.machine.disk import list_folder, read_if_there
from stead.hostnode.runtime.cancellation import checked_by
from stead.hostnode.runtime.definition import Call, HostContext
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.hostnode.workspaces.locating import verified
from stead.messages.errors import Closed, Deleted, GitFailed
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE

log = logging.getLogger(__name__)

_NOTE = "stead-owed"


class Owed(StrEnum):
    FILES = "files"
    REFRESH = "refresh"  # the index remembers inodes, so every status would read rewritten files again


def owe(admin_dir: Path, owed: Owed) -> None:
    if _owed(admin_dir) != Owed.FILES:
        write_atomically(admin_dir / _NOTE, owed.encode())


class Filler:
    """Only a delete of that workspace, or the host's stop, cuts the work short."""

    def __init__(self, host: HostContext) -> None:
        self._host = host
        self._records = host.registry.of(WORKSPACE)
        self._expected: dict[Call, str] = {}  # the workspace that each is for
        self._stopping = Call()
        host.on_deleting.append(self._give_way)
        host.on_stopping.append(lambda: self._stopping.cancel(Closed("The host stopped before this had finished.")))

    def expect(self, workspace_id: str) -> Callable[[], list[str]]:
        """The work, which must then be run under the workspace's key. It returns a sentence if it left files out."""
        self._expected[call := Call()] = workspace_id
        record = self._records.get(workspace_id)
        return partial(self._fill, workspace_id, verified(workspace_id, record) if record else None, call)

    def resume(self, common_dir: Path) -> None:
        for found in list_folder(common_dir / "worktrees"):
            workspace_id = os.path.lexists(f"{found.path}/{_NOTE}") and stamp_id(Path(found))
            if workspace_id and workspace_id not in list(self._expected.values()):
                self._host.executor.submit((WORKSPACE_KEY(workspace_id),), self.expect(workspace_id))

    def _fill(self, workspace_id: str, checkout: Checkout | None, call: Call) -> list[str]:
        def check() -> None:
            call.raise_if_cancelled()
            self._stopping.raise_if_cancelled()

        try:
            record = self._records.get(workspace_id)
            if not checkout or (record and record.status is WorkspaceStatus.DELETING):
                return []
            if not (_owed(checkout.admin_dir) and has_stamp(checkout.admin_dir, workspace_id)):
                return []
            # Its hooks may be checked in, and its code from outside the project.
            with checked_by(check), guarded(self._host.home, workspace_id) as guard, hookless.throughout(True):
                return _pay(checkout, guard)
        except Deleted:
            return ["A delete stopped the writing of its files."]
        finally:
            del self._expected[call]

    def _give_way(self, resource_id: str) -> None:
        for call, workspace_id in list(self._expected.items()):
            if workspace_id == resource_id:
                call.cancel(Deleted(f"{resource_id} is being deleted."))


def _pay(checkout: Checkout, guard: Sequence[int]) -> list[str]:
    notes = []
    if _owed(checkout.admin_dir) == Owed.REFRESH:
        refresh = ("update-index", "-q", "--unmerged", "--ignore-missing", "--refresh")
        git(checkout.path, *refresh, lane=Lane.SLOW, ok_codes=None, pass_fds=guard)
    else:
        try:
            resume_check_out(checkout, guard)
        except GitFailed as error:
            log.warning("Restoring %s: %s", checkout.path, error)
            notes.append(f"Some files were not written, and `git status` lists them. {error}")
    (checkout.admin_dir / _NOTE).unlink()
    return notes


def _owed(admin_dir: Path) -> str:
    return read_if_there(admin_dir / _NOTE).decode()
