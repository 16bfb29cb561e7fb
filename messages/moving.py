"""Taking a worktree's state to another host: for a move with its history, for a copy without."""

from typing import Annotated

import msgspec

from stead.messages.kinds import Verb
from stead.messages.rewinding import LeftAlone
from stead.messages.starting import ObjectId
from stead.messages.stream import StreamOffer
from stead.messages.transfers import MAX_NESTING, MAX_SUBMODULES, ObjectIds

CheckpointId = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}\Z")]


class MovedSubmodule(msgspec.Struct, frozen=True):
    names: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_NESTING)]  # outermost first
    commits: ObjectIds


class Departure(msgspec.Struct, frozen=True):
    checkpoint: CheckpointId
    branch: str
    tip: ObjectId  # of that branch
    commits: ObjectIds  # the parcel builds on these
    parcel: StreamOffer
    large_files: StreamOffer | None  # the ids of the LFS objects that only the index names, 32 bytes each
    submodules: Annotated[list[MovedSubmodule], msgspec.Meta(max_length=MAX_SUBMODULES)]  # at other commits than HEAD's
    left_behind: list[LeftAlone]


class PackWorktree(Verb[Departure], frozen=True):
    """Changes nothing that a user sees. The parcel has what the checkpoints hold beyond the commits."""

    verb = "workspace.pack"
    workspace_id: str
    task_id: str | None = None  # of the task that moves. Without one it packs a single checkpoint, for a copy
    checkpoint: str | None = None  # for a copy: an id, a label or an age; by default its state now


class PreviewArrival(Verb[None], frozen=True):
    """Raises the refusals that a worktree at this commit would meet. The repository must have the commit."""

    verb = "workspace.preview-arrival"
    repository_id: str
    parent_folder: str | None
    commit: ObjectId
