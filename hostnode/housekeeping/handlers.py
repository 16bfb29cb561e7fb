"""The handlers of the housekeeping verbs. They hold no workspace's key, so a long walk delays no delete."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from stead.actors.keys import Key, KeyType
from stead.hostnode.creation.ignored import outermost_ignored
from stead.hostnode.deletion.own_branch import OwnBranch
from stead.hostnode.deletion.preview import DeletePreviews
from stead.hostnode.git.checkout import lock_reason
from stead.hostnode.housekeeping.commits_made import commits_made
from stead.hostnode.housekeeping.disk_use import measure
from stead.hostnode.housekeeping.health import check_health
from stead.hostnode.housekeeping.landed import LandedJudge
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import SteadError
from stead.messages.housekeeping import (
    CheckHealth,
    CheckLanded,
    DiskUse,
    Finding,
    FindUnworked,
    LandedVerdict,
    MeasureSpares,
    MeasureWorkspace,
    MeasureWorkspaces,
)
from stead.messages.preview import Loss, PreviewDelete
from stead.messages.workspace import WorkspaceKind

_AT_ONCE = 4
_MEASURE, _LANDED, _HEALTH = KeyType("measure"), KeyType("landed"), KeyType("health")


class Housekeeping:
    def __init__(self, catalog: Catalog, spares: SparePool, previews: DeletePreviews) -> None:
        self._previews = previews
        self._catalog = catalog
        self._spares = spares
        self._counted_apart = lru_cache(1)(self._paths_as_of)

    @handles(MeasureWorkspace, keys=lambda verb: (_one_of_a_few(_MEASURE, verb.id),))
    def _measure(self, verb: MeasureWorkspace, call: Call) -> DiskUse:
        return self._use_of(verb.id)

    @handles(MeasureWorkspaces, keys=lambda verb: (_one_of_a_few(_MEASURE, "".join(verb.ids)),))
    def _measure_many(self, verb: MeasureWorkspaces, call: Call) -> dict[str, DiskUse]:
        uses = {}
        for workspace_id in verb.ids:
            raise_if_cancelled()
            with suppress(SteadError, OSError):
                uses[workspace_id] = self._use_of(workspace_id)
        return uses

    def _use_of(self, workspace_id: str) -> DiskUse:
        record = self._catalog.record(workspace_id)
        if record.kind is WorkspaceKind.DIRECTORY:
            ignored: Iterable[str] = ()
        elif record.git and (seen := self._catalog.observer.ignored_paths(workspace_id)) is not None:
            ignored = seen
        else:
            checkout = self._catalog.checkout(workspace_id)
            ignored = () if checkout.is_bare else outermost_ignored(checkout.path)
        return measure(record.path, skipped=self._counted_apart(self._catalog.registry.revision), ignored=ignored)

    def _paths_as_of(self, revision: int) -> set[str]:
        return {record.path for record in self._catalog.records.all().values()} | {str(self._catalog.home)}

    @handles(MeasureSpares, keys=lambda verb: (_MEASURE(),))
    def _measure_spares(self, verb: MeasureSpares, call: Call) -> DiskUse:
        return DiskUse(sum(spare.size_bytes for spare in self._spares.listing()))

    @handles(FindUnworked, keys=lambda verb: (_one_of_a_few(_LANDED, "".join(verb.ids)),))
    def _find_unworked(self, verb: FindUnworked, call: Call) -> list[str]:
        """It goes by the last look for where each is and which branch it is on. A wrong answer only keeps one."""
        common_dir = self._catalog.repository(verb.repository_id).common_dir
        surveyor = self._catalog.surveyor(verb.repository_id)
        admin_dirs, branches = {}, {}
        for workspace_id in verb.ids:
            record, checkout = self._catalog.records.get(workspace_id), surveyor.tracked(workspace_id)
            if checkout and record and record.git:
                admin_dirs[workspace_id], branches[checkout.admin_dir] = checkout.admin_dir, record.git.branch
        made = commits_made(common_dir, branches)
        return [workspace_id for workspace_id, admin_dir in admin_dirs.items() if not made[admin_dir]]

    @handles(CheckLanded, keys=lambda verb: (_one_of_a_few(_LANDED, verb.id),))
    def _check_landed(self, verb: CheckLanded, call: Call) -> LandedVerdict:
        checkout = self._catalog.checkout(verb.id)
        if lock_reason(checkout.admin_dir) is not None:
            return LandedVerdict(False, "it is locked")
        if operation := operation_in(checkout):
            return LandedVerdict(False, f"its {operation.name} is unfinished")
        record, reader = self._catalog.record(verb.id), self._catalog.reader(checkout.common_dir)
        landing = LandedJudge(checkout, reader).verdict(record.base)
        if not landing.has_landed and not landing.is_untouched:
            return landing
        if obstacle := self._obstacle(verb.id):
            return LandedVerdict(False, obstacle)
        own = OwnBranch(record, checkout.admin_dir, reader)
        return replace(landing, is_own_branch=bool(landing.branch and own.may_delete(landing.branch)))

    def _obstacle(self, workspace_id: str) -> str:
        """What a delete would refuse or ask about, but for the commits that were judged."""
        inside = f"{self._catalog.record(workspace_id).path}/"
        paths = self._counted_apart(self._catalog.registry.revision)
        if inner := min((path for path in paths if path.startswith(inside)), default=""):
            return f"{inner} lies inside it"
        preview = self._previews.preview(PreviewDelete([workspace_id]))
        loss, stopped = preview.losses.get(workspace_id, Loss()), preview.stopped.get(workspace_id)
        if programs := [*(stopped.running + stopped.left_running if stopped else ()), *loss.programs]:
            return f"it is in use by {', '.join(programs)}"
        if (git := self._catalog.record(workspace_id).git) is None or git.dirty:  # the preview has just scanned it
            return "it has uncommitted changes" if git else "its state is unknown"
        if loss.hidden_edits:
            return "it has edits that git was told to overlook"
        return "a submodule or clone in it has commits of its own" if loss.inner_commits else loss.problem

    @handles(CheckHealth, keys=lambda verb: (_HEALTH(),))
    def _check_health(self, verb: CheckHealth, call: Call) -> list[Finding]:
        paths = [Path(record.path) for record in self._catalog.records.all().values()]
        observer = self._catalog.observer
        general = check_health(self._catalog.home, paths, observer.source, observer.unwatched_count())
        return [*general, *self._spares.ahead.findings()]


def _one_of_a_few(key_type: KeyType, subject: str) -> Key:
    """A key that lets several run at once, without a thread for each workspace."""
    return key_type(hash(subject) % _AT_ONCE)
