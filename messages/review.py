"""What a workspace has changed since its fork point, and what that conflicts with."""

from collections.abc import Sequence
from enum import StrEnum

import msgspec

from stead.messages.kinds import Query, Verb
from stead.messages.stream import StreamOffer

BASE = "base"


class FileStatus(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"  # its content or its mode
    DELETED = "deleted"
    RENAMED = "renamed"
    TYPE_CHANGED = "type_changed"  # among file, link and submodule


class FileChange(msgspec.Struct, frozen=True):
    path: str
    old_path: str | None  # of a file that was renamed
    status: FileStatus
    lines_added: int
    lines_removed: int
    binary: bool


class DiffTotal(msgspec.Struct, frozen=True):
    """Against the fork point: commits, and staged, unstaged and untracked changes."""

    files: int = 0
    lines_added: int = 0
    lines_removed: int = 0


def total_of(files: Sequence[FileChange], left_out: Sequence[str]) -> DiffTotal:
    """A file that was left out counts, with no lines."""
    return DiffTotal(
        len({*(each.path for each in files), *left_out}),
        sum(each.lines_added for each in files),
        sum(each.lines_removed for each in files),
    )


class Conflict(msgspec.Struct, frozen=True, omit_defaults=True):
    with_: str = msgspec.field(name="with")  # "base", or a workspace's id
    paths: tuple[str, ...]
    more_paths: int = 0  # that were left out of a long list


class ConflictPair(msgspec.Struct, frozen=True, omit_defaults=True):
    workspace_id: str
    with_: str = msgspec.field(name="with")  # "base", or a workspace's id
    paths: tuple[str, ...]
    more_paths: int = 0  # that were left out of a long list


class Comparison(msgspec.Struct, frozen=True):
    start: str  # a commit or a tree
    end: str  # a tree
    base: str | None  # the ref or commit on which the fork point was found
    files: tuple[FileChange, ...]
    left_out: tuple[str, ...]
    notes: tuple[str, ...]


class Compare(Query[StreamOffer], frozen=True):
    """The stream holds an encoded `Comparison`, which can outgrow a reply."""

    verb = "workspace.compare"
    workspace_id: str
    since: str | None = None  # a checkpoint, in place of the fork point
    paths: tuple[str, ...] = ()
    with_base: bool = False  # from where it left the default branch


class ReadPatch(Query[StreamOffer], frozen=True):
    """Between the two ends of a `Comparison`."""

    verb = "workspace.patch"
    workspace_id: str
    start: str
    end: str
    paths: tuple[str, ...] = ()
    binary: bool = True


class FindConflicts(Verb[None], frozen=True):
    """A refresh that also repeats the trials that failed. An older host, which finds no conflicts, refuses it."""

    verb = "workspace.find-conflicts"
