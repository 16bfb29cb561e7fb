"""Checkpoints: a worktree at one moment. They are bulk, so they are read on request and never mirrored."""

from datetime import datetime

import msgspec

from stead.messages.errors import InvalidInput
from stead.messages.kinds import Query, Verb

MAX_LABEL_LENGTH = 200

# Causes are plain text, so that an older desktop can show one that it does not know.
FIRST = "first"
CHANGE = "change"
RESCUE = "rescue"  # the next state dropped work that no checkpoint held yet
MANUAL = "manual"
AUTOMATIC_CAUSES = (FIRST, CHANGE, RESCUE)


class CheckpointChanges(msgspec.Struct, frozen=True):
    """Against the checkpoint before it, and for the first against HEAD."""

    files: int = 0
    paths: list[str] = []  # the first few of those files
    head: bool = False  # its commit or its branch
    index: bool = False


class Checkpoint(msgspec.Struct, frozen=True):
    id: str
    at: datetime
    cause: str  # one of the above, or the verb that was about to change the worktree
    label: str = ""
    head: str | None = None
    branch: str | None = None
    changed: CheckpointChanges = CheckpointChanges()
    warning: str = ""  # what it leaves out, and why


class HistoryPage(msgspec.Struct, frozen=True):
    checkpoints: list[Checkpoint]  # newest first
    has_more: bool


class TakeCheckpoint(Verb[Checkpoint], frozen=True):
    """A state that equals the newest checkpoint's makes no new one, unless that has another label."""

    verb = "workspace.checkpoint"
    workspace_id: str
    label: str = ""


class ListCheckpoints(Query[HistoryPage], frozen=True):
    verb = "workspace.history"
    workspace_id: str
    after: Checkpoint | None = None  # the last of the page before
    limit: int | None = None


class FindCheckpoint(Query[Checkpoint], frozen=True):
    verb = "workspace.find-checkpoint"
    workspace_id: str
    text: str  # an id, a label or an age


class NoteTasks(Verb[None], frozen=True):
    """Tells of tasks on a workspace that Stead did not make. Each desktop names only its own tasks."""

    verb = "workspace.note-tasks"
    needs_caller = False
    workspace_id: str
    present: list[str] = []
    gone: list[str] = []


class MeasureCheckpoints(Query[int], frozen=True):
    """In bytes, with those of the worktrees in the trash."""

    verb = "workspace.measure-checkpoints"


def checked_label(label: str) -> str:
    if len(label) > MAX_LABEL_LENGTH:
        raise InvalidInput(f"A label has at most {MAX_LABEL_LENGTH} characters, and this has {len(label):,}.", hint="")
    return label
