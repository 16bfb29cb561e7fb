"""What a host keeps of deleted worktrees and branches."""

from enum import StrEnum

import msgspec

from stead.messages.kinds import Deletion, Kind, Mutation, Verb, verbs_in


class Held(StrEnum):
    WORKTREE = "worktree"
    BRANCH = "branch"
    UNKNOWN = "unknown"  # the entry cannot be read
    # No host sends these two: a desktop holds them itself.
    TASK = "task"
    PROJECT = "project"


class Unsaved(msgspec.Struct, frozen=True):
    """Work that may exist nowhere else. None is unknown."""

    changed_files: int | None = None
    untracked_files: int | None = None
    ignored_files: int | None = None
    commits: int | None = None  # that no branch or tag holds, those of submodules too


class TrashRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    holds: Held
    name: str
    deleted_at: float  # seconds since 1970
    location: str  # the folder on the host that has its files now
    repository_id: str | None = None
    repository_path: str = ""
    workspace_id: str | None = None  # the id that it had
    path: str | None = None  # where it was
    branch: str | None = None
    deleted_branch: str | None = None
    note: str = ""  # why a branch was kept, or that the folder was already missing
    unsaved: Unsaved = Unsaved()
    bytes: int | None = None  # None until it is measured; `unsaved` is the last observation until then
    compacted: bool = False
    problem: str = ""  # why it cannot be restored now
    partly_emptied: bool = False  # only what could not be removed is left, and `problem` names it


class Restored(msgspec.Struct, frozen=True):
    repository_id: str
    workspace_id: str | None = None  # None for a branch
    path: str | None = None
    branch: str | None = None
    path_differs: bool = False
    branch_differs: bool = False
    notes: list[str] = []  # a sentence for each way in which it is not as it was


class Restore(Mutation[Restored], frozen=True):
    """A worktree comes back as `workspace_id`. Once an entry is restored, every repeat gets the first result."""

    verb = "trash.restore"
    workspace_id: str


class MeasureTrashEntry(Verb[None], frozen=True):
    """Brings the record's size and unsaved work up to date now, rather than in the background."""

    verb = "trash.measure"
    id: str


class EmptyTrashEntry(Deletion, frozen=True):
    verb = "trash.empty"


TRASH = Kind("trash", TrashRecord, verbs_in(__name__))
