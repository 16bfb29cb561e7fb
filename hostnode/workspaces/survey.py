"""Keeps one repository's records equal to what is on disk."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.git.checkout import Checkout, checkout_at, has_stamp, linked_admin_dirs, listed_path, read_stamp
from stead.hostnode.git.reader import open_reader
from stead.hostnode.observation.observer import Observer
from stead.hostnode.registry import Registry
from stead.hostnode.workspaces.identity import rightful_stamp
from stead.hostnode.workspaces.locating import main_checkout, verified
from stead.hostnode.workspaces.sighting import (
    Sighting,
    Signature,
    StillBeingAdded,
    is_creation_lock,
    is_folder,
    sight,
    signature,
    unlisted_condition,
)
from stead.messages.errors import SteadError
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE, CreatePlan, Origin, WorkspaceKind, WorkspaceRecord

log = logging.getLogger(__name__)

_OWNED_BY_A_VERB = {WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED, WorkspaceStatus.DELETING}


class _Listing(NamedTuple):
    found: dict[str, Sighting]
    unreadable: dict[str, str]  # the problem, by the worktree's path


class Surveyor:
    """No survey runs or is half done while `lock` is held."""

    def __init__(
        self,
        repository_id: str,
        registry: Registry,
        observer: Observer,
        on_branches: Callable[[str, dict[str, str]], None],
    ) -> None:
        self.lock = threading.RLock()
        self._id = repository_id
        self._registry = registry
        self._records = registry.of(WORKSPACE)
        self._observer = observer
        self._on_branches = on_branches
        self._tracked: dict[str, Checkout] = {}
        self._tracked_common_dir: Path | None = None
        self._seen: dict[Path, tuple[Signature, Sighting]] = {}
        self._probes: list[tuple[str, Signature]] = []
        self._settled = False

    def survey(self) -> None:
        with self.lock:
            known = self._records.all(self._id)
            if self._id not in known:
                return
            self._settled = True
            self._probes = [(record.path, signature(record.path, None)) for record in known.values()]
            try:
                self._survey(known)
            except (OSError, SteadError) as error:
                log.warning("Cannot look at %s: %s", known[self._id].path, error)
                self._settled = False
                self.untrack_all()
                with self._registry.batch():
                    for workspace_id in known:
                        self._records.update(workspace_id, durable=False, git=None, problem=f"Cannot look: {error}")

    def is_outdated(self) -> bool:
        """Watches tell of neither a mount nor a renamed parent folder, so the paths themselves are checked."""
        return not self._settled or any(signature(path, None) != before for path, before in self._probes)

    def note_tracked(self, workspace_id: str, checkout: Checkout) -> None:
        with self.lock:
            self._tracked[workspace_id] = checkout
            self._probes.append((str(checkout.path), signature(str(checkout.path), None)))

    def untrack(self, workspace_id: str) -> None:
        with self.lock:
            if self._tracked.pop(workspace_id, None):
                self._observer.untrack(workspace_id)

    def untrack_all(self) -> None:
        with self.lock:
            for workspace_id in list(self._tracked):
                self.untrack(workspace_id)
            if self._tracked_common_dir:
                self._observer.untrack_repository(self._id)
            self._tracked_common_dir = None
            self._seen = {}

    def _survey(self, known: dict[str, WorkspaceRecord]) -> None:
        main = self._find_repository(known)
        if main is None:
            self._record_away(known)
            return
        if self._tracked_common_dir != main.common_dir:
            self.untrack_all()
            self._on_branches(self._id, open_reader(main.common_dir).branches())
            self._observer.track_repository(self._id, main.common_dir)
            self._tracked_common_dir = main.common_dir
        listing = self._list(main.common_dir)
        unlisted = {
            workspace_id: self._explain_absence(workspace_id, record, listing)
            for workspace_id, record in known.items()
            if workspace_id != self._id and workspace_id not in listing.found and record.status not in _OWNED_BY_A_VERB
        }
        with self._registry.batch():
            self._set(self._id, WorkspaceStatus.READY, "", path=str(main.path))
            for sighting in listing.found.values():
                self._record(sighting)
            for workspace_id, condition in unlisted.items():
                if condition:
                    self._set(workspace_id, *condition, locked=None)
                else:
                    self._records.remove(workspace_id, for_good=False)
            # An entry that cannot be read and has no record could hide any id.
            if listing.unreadable.keys() <= {record.path for record in known.values()}:
                self._registry.mark_looked(self._id)
        self._track({self._id: main} | {key: sighting.checkout for key, sighting in listing.found.items()})

    def _find_repository(self, known: dict[str, WorkspaceRecord]) -> Checkout | None:
        """After a move and `git worktree repair`, a worktree that stayed behind leads to the new place."""
        if main := verified(self._id, known[self._id]):
            return main
        for record in known.values():
            member = checkout_at(Path(record.path))
            if member and has_stamp(member.common_dir, self._id) and rightful_stamp(self._registry, member.common_dir):
                return main_checkout(member)
        if occupant := checkout_at(Path(known[self._id].path)):
            read_stamp(occupant.admin_dir)  # one that cannot be read raises: that is unknown, and not missing
        return None

    def _record_away(self, known: dict[str, WorkspaceRecord]) -> None:
        conditions = {key: unlisted_condition(key, Path(record.path)) for key, record in known.items()}
        there = is_folder(Path(known[self._id].path))
        conditions[self._id] = WorkspaceStatus.MISSING, "Something else is at its path." if there else "It is gone."
        self.untrack_all()
        with self._registry.batch():
            for workspace_id, condition in conditions.items():
                self._set(workspace_id, *condition)

    def _list(self, common_dir: Path) -> _Listing:
        seen, self._seen = self._seen, {}
        found: dict[str, Sighting] = {}
        unreadable: dict[str, str] = {}
        for admin_dir in linked_admin_dirs(common_dir):
            try:
                if sighting := self._sight(admin_dir, common_dir, seen.get(admin_dir)):
                    found[sighting.stamp.id] = sighting
            except StillBeingAdded:
                self._settled = False
            except (OSError, SteadError) as error:
                if not admin_dir.exists():
                    continue
                self._settled = False
                unreadable[str(_listed_path_if_readable(admin_dir) or admin_dir)] = str(error)
        return _Listing(found, unreadable)

    def _sight(self, admin_dir: Path, common_dir: Path, last: tuple[Signature, Sighting] | None) -> Sighting | None:
        path = last[1].checkout.path if last else listed_path(admin_dir)
        now = signature(str(path), admin_dir)
        unchanged = last and last[0] == now and self._records.get(last[1].stamp.id)
        sighting = last[1] if last and unchanged else sight(self._registry, admin_dir, common_dir)
        if sighting and sighting.status is WorkspaceStatus.READY and sighting.checkout.path == path:
            self._seen[admin_dir] = now, sighting
        return sighting

    def _explain_absence(
        self, workspace_id: str, record: WorkspaceRecord, listing: _Listing
    ) -> tuple[WorkspaceStatus, str] | None:
        """None if the record should go."""
        if problem := listing.unreadable.get(record.path):
            return WorkspaceStatus.BROKEN, problem
        try:
            status, problem = unlisted_condition(workspace_id, Path(record.path))
        except OSError as error:
            self._settled = False
            return WorkspaceStatus.BROKEN, str(error)
        return None if record.origin is Origin.ADOPTED and status is WorkspaceStatus.MISSING else (status, problem)

    def _record(self, sighting: Sighting) -> None:
        stamp, path = sighting.stamp, str(sighting.checkout.path)
        record = self._records.get(stamp.id)
        if record and record.status in _OWNED_BY_A_VERB:
            return
        # A lock is git's way to say that a worktree is only away.
        if sighting.status is WorkspaceStatus.MISSING and stamp.origin is Origin.ADOPTED and sighting.locked is None:
            if record:
                self._records.remove(stamp.id, for_good=False)
            return
        if record is None:
            self._records.put(stamp.id, self._first_record(sighting), scope=self._id)
            return
        if record.repository_id != self._id:
            self._records.put(stamp.id, msgspec.structs.replace(record, repository_id=self._id), scope=self._id)
        from_stamp = {"origin": stamp.origin, "base": stamp.base, "spec": stamp.spec, "own_branch": stamp.own_branch}
        self._set(stamp.id, sighting.status, sighting.problem, path=path, locked=sighting.locked, **from_stamp)

    def _first_record(self, sighting: Sighting) -> WorkspaceRecord:
        stamp = sighting.stamp
        unfinished = is_creation_lock(sighting.locked)
        return WorkspaceRecord(
            WorkspaceKind.WORKTREE,
            str(sighting.checkout.path),
            WorkspaceStatus.CREATE_FAILED if unfinished else sighting.status,
            stamp.origin,
            self._id,
            base=stamp.base,
            spec=stamp.spec,
            own_branch=stamp.own_branch,
            locked=None if unfinished else sighting.locked,
            problem=sighting.problem,
            plan=CreatePlan(stamp.own_branch or "", commit="") if unfinished else None,
        )

    def _set(self, workspace_id: str, status: WorkspaceStatus, problem: str, **fields: object) -> None:
        record = self._records.get(workspace_id)
        if record is None or record.status in _OWNED_BY_A_VERB:
            return
        fields["status"] = status
        if status is not WorkspaceStatus.READY:
            fields |= {"problem": problem, "git": None}
        elif workspace_id not in self._tracked:  # otherwise the problem is the observer's
            fields["problem"] = ""
        if any(getattr(record, name) != value for name, value in fields.items()):
            self._records.update(workspace_id, durable=True, **fields)

    def _track(self, checkouts: dict[str, Checkout]) -> None:
        records = self._records.all(self._id)
        for workspace_id, checkout in list(self._tracked.items()):
            record = records.get(workspace_id)
            in_a_verb = record and record.status in _OWNED_BY_A_VERB
            if not in_a_verb and (not _is_ready(record) or checkouts.get(workspace_id) != checkout):
                self.untrack(workspace_id)
        for workspace_id, checkout in checkouts.items():
            if workspace_id not in self._tracked and _is_ready(records.get(workspace_id)):
                self._observer.track(workspace_id, self._id, checkout, records[workspace_id].base)
                self.note_tracked(workspace_id, checkout)


def _is_ready(record: WorkspaceRecord | None) -> bool:
    return record is not None and record.status is WorkspaceStatus.READY


def _listed_path_if_readable(admin_dir: Path) -> Path | None:
    try:
        return listed_path(admin_dir)
    except OSError:
        return None
