"""The handlers of the housekeeping verbs. They hold no workspace's key, so a long walk delays no delete."""

import os
from functools import lru_cache
from pathlib import Path

from stead.actors.keys import Key, KeyType
from stead.actors.state.paths import is_within
from stead.hostnode.git.checkout import lock_reason
from stead.hostnode.housekeeping.disk_use import ignored_paths, measure
from stead.hostnode.housekeeping.health import check_health
from stead.hostnode.housekeeping.landing import LandingCheck
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.workspaces.catalog import Catalog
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

_AT_ONCE = 4
_MEASURE, _LANDED, _HEALTH = KeyType("measure"), KeyType("landed"), KeyType("health")
_OPERATION_MARKS = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")


class Housekeeping:
    def __init__(self, catalog: Catalog, spares: SparePool) -> None:
        self._catalog = catalog
        self._spares = spares
        self._counted_apart = lru_cache(1)(self._paths_as_of)

    @handles(MeasureWorkspace, keys=lambda verb: (_one_of_a_few(_MEASURE, verb.id),))
    def _measure(self, verb: MeasureWorkspace, call: Call) -> DiskUse:
        counted_apart = self._counted_apart(self._catalog.registry.revision)
        if (record := self._catalog.records.get(verb.id)) and record.kind is WorkspaceKind.DIRECTORY:
            return measure(Path(record.path), skipped=counted_apart)
        checkout = self._catalog.checkout(verb.id)
        return measure(checkout.path, skipped=counted_apart, ignored=ignored_paths(checkout))

    def _paths_as_of(self, revision: int) -> set[str]:
        return {record.path for record in self._catalog.records.all().values()} | {str(self._catalog.home)}

    @handles(MeasureSpares, keys=lambda verb: (_MEASURE(),))
    def _measure_spares(self, verb: MeasureSpares, call: Call) -> DiskUse:
        return DiskUse(sum(spare.size_bytes for spare in self._spares.listing()))

    @handles(CheckLanded, keys=lambda verb: (_one_of_a_few(_LANDED, verb.id),))
    def _check_landed(self, verb: CheckLanded, call: Call) -> Landing:
        checkout = self._catalog.checkout(verb.id)
        if lock_reason(checkout.admin_dir) is not None:
            return Landing(False, "it is locked")
        if any((checkout.admin_dir / mark).exists() for mark in _OPERATION_MARKS):
            return Landing(False, "a git operation is under way")
        record = self._catalog.records.get(verb.id)
        landing = LandingCheck(checkout, self._catalog.reader(checkout.common_dir)).verdict(
            record.base if record else None
        )
        if landing.has_landed and _is_occupied(checkout.path):
            return Landing(False, "a program is working in it")
        return landing

    @handles(CheckHealth, keys=lambda verb: (_HEALTH(),))
    def _check_health(self, verb: CheckHealth, call: Call) -> list[Finding]:
        paths = [Path(record.path) for record in self._catalog.records.all().values()]
        return check_health(self._catalog.home, paths, self._catalog.observer.unwatched_count())


def _one_of_a_few(key_type: KeyType, workspace_id: str) -> Key:
    """A key that lets several run at once, without a thread for each workspace."""
    return key_type(hash(workspace_id) % _AT_ONCE)


def _is_occupied(folder: Path) -> bool:
    """Also sees what Stead did not start, such as a shell or an agent. The host's own git commands do not count."""
    import psutil

    return any(
        process.info["cwd"]
        and is_within(process.info["cwd"], folder)
        and (process.info["name"], process.info["ppid"]) != ("git", os.getpid())
        for process in psutil.process_iter(["cwd", "name", "ppid"])
    )
