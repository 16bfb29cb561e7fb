"""Keeps one repository's records equal to what is on disk, and its ready checkouts under observation."""

import threading
from collections.abc import Callable
from pathlib import Path

from stead.hostnode.git.checkout import Checkout, checkout_at, has_stamp, read_stamp
from stead.hostnode.git.reader import RefReader
from stead.hostnode.observation.observer import Observer
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.workspaces.identity import rightful_stamp
from stead.hostnode.workspaces.locating import main_checkout, verified
from stead.hostnode.workspaces.probing import (
    Condition,
    Signature,
    admin_signature,
    is_folder,
    signature,
    unlisted_condition,
)
from stead.hostnode.workspaces.recording import belongs_to_a_verb, record_condition, record_probe, record_unlisted
from stead.hostnode.workspaces.scanning import WorktreeScan
from stead.messages.errors import SteadError
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE, WorkspaceRecord

Known = dict[str, WorkspaceRecord]


class Surveyor:
    """No survey runs or is half done while `lock` is held."""

    def __init__(
        self,
        repository_id: str,
        registry: Registry,
        observer: Observer,
        on_branches: Callable[[str, dict[str, str]], None],
        on_found: Callable[[str, Checkout], None],
    ) -> None:
        self.lock = threading.RLock()
        self._id = repository_id
        self._registry = registry
        self._records = registry.of(WORKSPACE)
        self._observer = observer
        self._on_branches = on_branches
        self._on_found = on_found
        self._tracked: dict[str, Checkout] = {}
        self._common_dir: Path | None = None  # as the observer has it
        self._scan: WorktreeScan | None = None
        self._signatures: dict[str, Signature] = {}
        self._own_signature: Signature = ()
        self._has_branches = False
        self._settled = False

    def survey(self) -> None:
        with self.lock:
            known = self._records.all(self._id)
            if self._id not in known:
                return
            self._settled = True
            listed = self._scan.signatures if self._scan else {}  # the next scan takes these anew
            self._signatures = {r.path: listed.get(r.path) or signature(r.path) for r in known.values()}
            try:
                if main := self._find_repository(known):
                    self._survey(main, known)
                else:
                    self._record_away(known)
            except (OSError, SteadError) as error:
                self._settled = False
                self.untrack_all()
                with self._registry.batch():
                    for workspace_id in known:
                        self._records.update(workspace_id, durable=False, git=None, problem=f"Cannot look: {error}")

    def survey_if_outdated(self) -> None:
        """Watches tell of neither a mount nor a renamed parent folder, so the paths themselves are checked."""
        with self.lock:
            replaced = self._common_dir and admin_signature(self._common_dir) != self._own_signature
            if not self._settled or replaced or any(signature(path) != old for path, old in self._signatures.items()):
                self.survey()

    def tracked(self, workspace_id: str) -> Checkout | None:
        return self._tracked.get(workspace_id)

    def note_tracked(self, workspace_id: str, checkout: Checkout) -> None:
        with self.lock:
            self._tracked[workspace_id] = checkout
            self._signatures[str(checkout.path)] = signature(str(checkout.path))

    def untrack(self, workspace_id: str) -> None:
        with self.lock:
            if self._tracked.pop(workspace_id, None):
                self._observer.untrack(workspace_id)

    def untrack_all(self) -> None:
        with self.lock:
            for workspace_id in list(self._tracked):
                self.untrack(workspace_id)
            if self._common_dir:
                self._observer.untrack_repository(self._id)
            self._common_dir, self._scan, self._has_branches = None, None, False

    def _survey(self, main: Checkout, known: Known) -> None:
        if self._common_dir not in (None, main.common_dir):
            self.untrack_all()
        self._own_signature = admin_signature(main.common_dir)
        self._has_branches = self._has_branches or self._read_branches(main.common_dir)
        scan = self._scan = WorktreeScan(self._registry, main.common_dir, self._scan)
        self._signatures |= scan.signatures
        self._settled &= scan.settled and self._has_branches
        for key, probe in scan.found.items():
            if probe.status is WorkspaceStatus.READY and self._tracked.get(key) != probe.checkout:
                self._on_found(key, probe.checkout)
        absent = known.keys() - scan.found.keys() - {self._id}
        unlisted = {key: self._explain_absence(key, known[key].path, scan) for key in absent}
        with self._registry.batch():
            record_condition(self._records, self._id, (WorkspaceStatus.READY, ""), path=str(main.path))
            for probe in scan.found.values():
                record_probe(self._records, self._id, probe)
            for workspace_id, condition in unlisted.items():
                record_unlisted(self._records, workspace_id, condition)
            # An entry that cannot be read and has no record could hide any id.
            if self._has_branches and scan.unreadable.keys() <= {record.path for record in known.values()}:
                self._registry.mark_looked(self._id)
        if self._common_dir is None:
            self._observer.track_repository(self._id, main.common_dir)
            self._common_dir = main.common_dir
            self._settled = False  # nothing was watching during this look
        self._track({self._id: main} | {key: probe.checkout for key, probe in scan.found.items()})

    def _find_repository(self, known: Known) -> Checkout | None:
        """After a move and `git worktree repair`, a worktree that stayed behind leads to the new place."""
        if main := verified(self._id, known[self._id]):
            return main
        if occupant := checkout_at(Path(known[self._id].path)):
            read_stamp(occupant.admin_dir)  # one that cannot be read raises: that is unknown, and not missing
        for record in known.values():
            member = checkout_at(Path(record.path))
            if member and has_stamp(member.common_dir, self._id) and rightful_stamp(self._registry, member.common_dir):
                return main_checkout(member)
        return None

    def _read_branches(self, common_dir: Path) -> bool:
        try:
            self._on_branches(self._id, RefReader(common_dir).branches())
        except (OSError, SteadError):
            return False
        return True

    def _record_away(self, known: Known) -> None:
        conditions = {key: unlisted_condition(key, Path(record.path)) for key, record in known.items()}
        there = is_folder(Path(known[self._id].path))
        conditions[self._id] = WorkspaceStatus.MISSING, "Something else is at its path." if there else "It is gone."
        self._settled = not there  # its stamp could return with no change that a signature shows
        self.untrack_all()
        with self._registry.batch():
            for workspace_id, condition in conditions.items():
                record_condition(self._records, workspace_id, condition)

    def _explain_absence(self, workspace_id: str, path: str, scan: WorktreeScan) -> Condition:
        if problem := scan.unreadable.get(path):
            return WorkspaceStatus.BROKEN, problem
        try:
            return unlisted_condition(workspace_id, Path(path))
        except OSError as error:
            self._settled = False
            return WorkspaceStatus.BROKEN, str(error)

    def _track(self, checkouts: dict[str, Checkout]) -> None:
        records = self._records.all(self._id)
        ready = {key: checkouts.get(key) for key, record in records.items() if record.status is WorkspaceStatus.READY}
        for workspace_id, tracked in list(self._tracked.items()):
            record = records.get(workspace_id)
            if ready.get(workspace_id) != tracked and not (record and belongs_to_a_verb(record)):
                self.untrack(workspace_id)
        for workspace_id, checkout in ready.items():
            if checkout and workspace_id not in self._tracked:
                self._tracked[workspace_id] = checkout
                self._observer.track(workspace_id, self._id, checkout, records[workspace_id].base)
