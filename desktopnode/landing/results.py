"""The structs that callers get from a landing. They encode to the command's JSON."""

import msgspec

from stead.desktopnode.catalog.views import Workspace
from stead.messages.activation import Script
from stead.messages.landing import LandStrategy


class LandPreview(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    workspace_id: str
    on: str  # the host whose repository has the target
    target: str
    strategy: LandStrategy
    check: Script | None = None
    uncommitted: tuple[str, ...] = ()  # at most 500 of them
    uncommitted_count: int = 0
    risks: tuple[str, ...] = ()  # of the delete that follows, such as a process that it stops
    running: tuple[str, ...] = ()  # the ids of its processes


class Landed(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    host: str
    on: str  # the host whose repository has the target
    workspace_id: str
    target: str
    strategy: LandStrategy
    before: str  # the target's tip
    head: str  # and its tip afterwards
    commits: int
    checked: bool
    deleted: bool  # its tombstones are written
    already_landed: bool  # by an earlier call, which this one finished
    left_behind: tuple[str, ...]  # untracked files that appeared during the check, and did not land
    notes: tuple[str, ...]


class Unlanded(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    target: str
    head: str  # where the target is again
    workspace: Workspace
    notes: tuple[str, ...]
