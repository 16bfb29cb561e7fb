"""How much room workspaces and hosts take."""

from collections.abc import Sequence

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.housekeeping.questions import (
    ASKED_AT_ONCE,
    LARGEST_BATCH,
    WorkspaceKey,
    answer_to,
    ask,
    ask_each,
    batches_of,
    key_of,
)
from stead.desktopnode.resources.api import Resources
from stead.messages.checkpoint import MeasureCheckpoints
from stead.messages.errors import SteadError, Unsupported
from stead.messages.housekeeping import (
    DiskUse,
    MeasureSpares,
    MeasureWorkspace,
    MeasureWorkspaces,
)
from stead.messages.trash import TRASH


class WorkspaceUse(msgspec.Struct, frozen=True):
    workspace: Workspace
    bytes: int | None  # None when it cannot be measured
    ignored_bytes: int | None


class HostUse(msgspec.Struct, frozen=True):
    host: str
    trash_bytes: int
    spare_bytes: int | None
    checkpoint_bytes: int | None = None


class DiskReport(msgspec.Struct, frozen=True):
    workspaces: list[WorkspaceUse]
    hosts: list[HostUse]


class Measurer(Feature):
    def __init__(self, foundation: Foundation, resources: Resources) -> None:
        super().__init__(foundation)
        self._resources = resources

    def workspaces(self, workspaces: Sequence[Workspace]) -> dict[WorkspaceKey, DiskUse]:
        """Without those that cannot be measured."""
        size = min(LARGEST_BATCH, 1 + len(workspaces) // ASKED_AT_ONCE)  # so that a few large ones are walked at once
        batches = {key_of(batch[0]): batch for batch in batches_of(workspaces, size)}
        questions = ((batch[0], MeasureWorkspaces([each.id for each in batch])) for batch in batches.values())
        measured: dict[WorkspaceKey, DiskUse] = {}
        on_older_hosts = []
        for first, uses in ask_each(self._hosts, questions):
            if isinstance(uses, Unsupported):
                on_older_hosts += batches[key_of(first)]
            elif not isinstance(uses, SteadError):
                measured |= {(first.host, workspace_id): use for workspace_id, use in uses.items()}
        singly = ask_each(self._hosts, ((each, MeasureWorkspace(each.id)) for each in on_older_hosts))
        return measured | {key_of(each): use for each, use in singly if not isinstance(use, SteadError)}

    def host(self, host: str) -> HostUse:
        held = sum(each.record.bytes or 0 for each in self._resources.list(TRASH, host=host) if each.record)
        spares = answer_to(ask(self._hosts, host, MeasureSpares()))
        checkpoints = answer_to(ask(self._hosts, host, MeasureCheckpoints()))
        return HostUse(
            host,
            held,
            None if isinstance(spares, SteadError) else spares.total_bytes,
            None if isinstance(checkpoints, SteadError) else checkpoints,
        )
