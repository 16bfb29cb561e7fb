"""The struct that callers get for something deleted."""

from datetime import datetime

import msgspec

from stead.desktopnode.catalog.views import Outcome
from stead.messages.trash import Held, Unsaved


class TrashItem(msgspec.Struct, frozen=True, kw_only=True):
    id: str  # of the trash entry, task or project; while the delete is pending, of the worktree or branch itself
    name: str
    holds: Held
    host: str
    project: str | None = None
    deleted_at: datetime
    pending: bool = False  # its host has not carried the delete out yet
    emptying: bool = False  # its host has not emptied it yet
    repository_id: str | None = None
    repository_path: str = ""
    workspace_id: str | None = None  # the id that it had
    path: str | None = None  # where it was
    location: str | None = None  # where its files are now, on its host
    branch: str | None = None
    deleted_branch: str | None = None
    unsaved: Unsaved = Unsaved()
    bytes: int | None = None  # None until the host has measured it
    compacted: bool = False
    note: str = ""
    problem: str = ""  # why it cannot be restored now
    partly_emptied: bool = False  # only what could not be removed is left, and `problem` names it
    outcome: Outcome | None = None

    @property
    def is_on_host(self) -> bool:
        """False for a task or a project, which the desktop file holds."""
        return self.holds not in (Held.TASK, Held.PROJECT)
