"""What travels beside a task's commits: a heading, a manifest, and a git pack of what its checkpoints hold."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import msgspec

from stead.actors.state.formats import HeadedFormat
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.trees import Difference, Trees
from stead.hostnode.moving.converting import StoredFile
from stead.messages import codec
from stead.messages.errors import BadMessage, StoreTooNew, TooLarge, Unsupported
from stead.messages.starting import ObjectId

_FORMAT = HeadedFormat(1, "parcel")
#: Limit: Changed paths in the checkpoints of a task that moves.
_MAX_PATHS = 1_000_000
_MAX_MANIFEST_BYTES = 64 * 2**20


class Manifest(msgspec.Struct, frozen=True):
    saved: list[Saved]  # oldest first. The last is the state that the worktree gets
    branch: str
    tip: ObjectId  # of that branch, which HEAD need not be at
    base: str | None
    fork: ObjectId | None  # the newest commit that the task has from its base
    remote: str | None  # where the branch follows one of its own name
    outside: str | None
    converted: list[StoredFile]  # for the target to convert, besides the files of the last checkpoint's HEAD


def write_manifest(file: BinaryIO, manifest: Manifest) -> None:
    encoded = codec.encode(manifest)
    file.write(_FORMAT.heading(_checked_size(len(encoded))) + encoded)


def read_manifest(file: BinaryIO) -> Manifest:
    """Leaves the file at the start of the pack."""
    try:
        (size,) = _FORMAT.numbers_in(file.readline(64), "the parcel")
    except (BadMessage, ValueError):
        raise BadMessage("What the other host sent is not a worktree's parcel.") from None
    except StoreTooNew:
        raise Unsupported("The other host has a newer Stead, whose parcels this one cannot read.") from None
    return codec.decode(file.read(_checked_size(size)), Manifest)


def changes_in(captures: list[Capture], trees: Trees) -> Iterator[tuple[str, list[Difference]]]:
    """Each tree of these captures once, with how it differs from its commit's or from one that came before it."""
    seen, room = {trees.empty}, _MAX_PATHS
    for before, capture in zip([None, *captures], captures, strict=False):
        head = trees.of_commit(capture.head)
        near = (before.staged, before.files) if before and before.head == capture.head else (head, capture.staged)
        pairs = (near[0], capture.staged), (near[1], capture.files), (capture.files, capture.view)
        for old, new in (
            *pairs,
            *((trees.empty, each) for each in (capture.operation, capture.held, capture.submodules)),
        ):
            if new and new not in seen and new != head:
                seen.add(new)
                differences = list(islice(trees.differences(old, new), room + 1))
                if (room := room - len(differences)) < 0:
                    raise TooLarge(f"Its checkpoints name more than {_MAX_PATHS:,} changed paths.", hint="")
                yield new, differences


def _checked_size(size: int) -> int:
    if size > _MAX_MANIFEST_BYTES:
        raise TooLarge(
            f"The list of checkpoints has {size:,} bytes, and the limit is {_MAX_MANIFEST_BYTES:,}.", hint=""
        )
    return size
