"""The handlers of the housekeeping verbs. They hold no workspace's key, so a long walk delays no delete."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stead.hostnode.git.checkout import lock_reason
from stead.hostnode.housekeeping.disk_use import ignored_paths, measure
from stead.hostnode.housekeeping.health import check_health
from stead.hostnode.housekeeping.landing import LandingCheck
from stead.hostnode.machine.disk import is_within
from stead.hostnode.runtime.definition import Call, Route
from stead.messages.housekeeping import (
    CheckHealth,
    CheckLanded,
    DiskUse,
    Finding,
    Landing,
    MeasureSpares,
    MeasureWorkspace,
)
from stead.messages.workspace import WorkspaceKind

if TYPE_CHECKING:
    from stead.hostnode.kinds.workspaces import Workspaces

_AT_ONCE = 4
_OPERATION_MARKS = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")


class Housekeeping:
    def __init__(self, workspaces: Workspaces) -> None:
        self._workspaces = workspaces
        self._counted_apart = lru_cache(1)(self._paths_as_of)

    def routes(self) -> list[Route[Any]]:
        return [
            Route(MeasureWorkspace, self._measure, keys=lambda verb: (_one_of_a_few("measure", verb.id),)),
            Route(MeasureSpares, self._measure_spares, keys=lambda verb: ("measure",)),
            Route(CheckLanded, self._check_landed, keys=lambda verb: (_one_of_a_few("landed", verb.id),)),
            Route(CheckHealth, self._check_health, keys=lambda verb: ("health",)),
        ]

    def _measure(self, verb: MeasureWorkspace, call: Call) -> DiskUse:
        counted_apart = self._counted_apart(self._workspaces.host.registry.revision)
        if (record := self._workspaces.records.get(verb.id)) and record.kind is WorkspaceKind.DIRECTORY:
            return measure(Path(record.path), skipped=counted_apart)
        checkout = self._workspaces.checkout(verb.id)
        return measure(checkout.path, skipped=counted_apart, ignored=ignored_paths(checkout))

    def _paths_as_of(self, revision: int) -> set[str]:
        return {record.path for record in self._workspaces.records.all().values()} | {str(self._workspaces.host.home)}

    def _measure_spares(self, verb: MeasureSpares, call: Call) -> DiskUse:
        return DiskUse(sum(spare.size_bytes for spare in self._workspaces.spares.listing()))

    def _check_landed(self, verb: CheckLanded, call: Call) -> Landing:
        checkout = self._workspaces.checkout(verb.id)
        if lock_reason(checkout.admin_dir) is not None:
            return Landing(False, "it is locked")
        if any((checkout.admin_dir / mark).exists() for mark in _OPERATION_MARKS):
            return Landing(False, "a git operation is under way")
        record = self._workspaces.records.get(verb.id)
        landing = LandingCheck(checkout, self._workspaces.reader(checkout.common_dir)).verdict(
            record.base if record else None
        )
        if landing.has_landed and _is_occupied(checkout.path):
            return Landing(False, "a program is working in it")
        return landing

    def _check_health(self, verb: CheckHealth, call: Call) -> list[Finding]:
        paths = [Path(record.path) for record in self._workspaces.records.all().values()]
        return check_health(self._workspaces.host.home, paths, self._workspaces.observer.unwatched_count())


def _one_of_a_few(work: str, workspace_id: str) -> str:
    """A key that lets several run at once, without a thread for each workspace."""
    return f"{work} {hash(workspace_id) % _AT_ONCE}"


def _is_occupied(folder: Path) -> bool:
    """Also sees what Stead did not start, such as a shell or an agent. The host's own git commands do not count."""
    import psutil

    return any(
        process.info["cwd"]
        and is_within(process.info["cwd"], folder)
        and (process.info["name"], process.info["ppid"]) != ("git", os.getpid())
        for process in psutil.process_iter(["cwd", "name", "ppid"])
    )
