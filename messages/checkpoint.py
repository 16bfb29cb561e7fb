"""Checkpoints: a worktree at one moment. They are bulk, so they are read on request and never mirrored."""

import msgspec

MAX_LABEL_LENGTH = 200

# Causes are plain text, so that an older desktop can show one that it does not know.
FIRST = "first"
CHANGE = "change"
RESCUE = "rescue"  # the next state dropped work that no checkpoint held yet
MANUAL = "manual"


class CheckpointChanges(msgspec.Struct, frozen=True):
    """Against the checkpoint before it, and for the first against HEAD."""

    files: int = 0
    paths: list[str] = []  # the first few of those files
    head: bool = False  # its commit or its branch
    index: bool = False


class Checkpoint(msgspec.Struct, frozen=True):
    id: str
    at: float
    cause: str  # one of the above, or the verb that was about to change the worktree
    label: str = ""
    head: str | None = None
    branch: str | None = None
    changed: CheckpointChanges = CheckpointChanges()
    warning: str = ""  # what it leaves out, and why
