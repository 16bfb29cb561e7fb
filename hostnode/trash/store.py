"""The trash of one host: what goes in, what comes out, and recovery from a crash on either way."""

import logging
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from stead.hostnode.machine.disk import Mounts, exists, remove_tree
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.trash import branches, emptying, foreign_worktrees, gate, migration, removal, restoring
from stead.hostnode.trash.entry import MANIFEST, Manifest, Mark, Stage, TrashEntry
from stead.hostnode.trash.inventory import TrashInventory
from stead.hostnode.trash.measuring import last_measurement
from stead.hostnode.trash.removal import Holdings
from stead.messages.errors import BranchInUse, BranchMoved, SteadError, StoreCorrupt
from stead.messages.hints import pasteable
from stead.messages.trash import Restored, Unsaved
from stead.messages.workspace import WORKSPACE, FrozenBranch, WorkspaceRecord

log = logging.getLogger(__name__)

_RECEIPT = "restored "
_LOGS = "logs"


class TrashStore:
    """Whoever removes, settles or restores something holds its repository's key."""

    def __init__(self, host: HostContext) -> None:
        self.inventory = TrashInventory(host.home.resolve() / "trash", host.registry)
        self._registry = host.registry
        # Takes the processes out of that folder, for the workspace of that id. It is repeated after a crash.
        self.return_logs: Callable[[Path, str], None] = lambda folder, workspace_id: None
        self.on_restored: Callable[[str, str], None] = lambda old_id, new_id: None  # this is repeated too
        self.after_purge: Callable[[], None] = lambda: None
        self.on_caches_missed: Callable[[str], None] = lambda workspace_id: None  # it came back without them

    def recover(self) -> None:
        """Leaves the removal of emptied entries' files, which is slow, to `purge`."""
        for entry_id in self.inventory.ids():
            self._try_to_recover(entry_id)

    def settle(self, entry_id: str, stage: Stage = lambda name: None) -> None:
        """Brings the entry to today's format, and finishes or rolls back whatever was under way."""
        folder = self.inventory.folder / entry_id
        with self.inventory.changing(entry_id):
            if not exists(folder) or _never_got_a_manifest(folder):
                remove_tree(folder)
                return
            entry = self.inventory.load(entry_id)
            if entry.is_outdated:
                migration.migrate(entry, self.inventory.reach(entry))
            if entry.has(Mark.DELETING):
                if removal.settle(entry, self.inventory.reach(entry)):
                    self._bury(entry)
            elif entry.has(Mark.RESTORING):
                common_dir = self.inventory.reach(entry)
                if not (entry.files and exists(entry.files)):
                    restoring.bring_objects_back(entry, common_dir)  # git may have pruned them again since
                self._finish_restore(entry, common_dir, stage)

    def admit(self, workspace_id: str, record: WorkspaceRecord, common_dir: Path) -> gate.Target | None:
        """Raises if the worktree may not be removed."""
        others = (other.path for other in self._registry.of(WORKSPACE).all().values())
        return gate.admit(workspace_id, record, common_dir, (str(self.inventory.folder.parent), *others))

    def remove_worktree(
        self,
        workspace_id: str,
        record: WorkspaceRecord,
        common_dir: Path,
        *,
        name: str,
        branch: FrozenBranch | None,
        stage: Stage,
        note: str = "",
    ) -> None:
        stage("verify")
        repository_id = record.repository_id or ""
        self._settle_those_of(repository_id)
        if target := self.admit(workspace_id, record, common_dir):
            doomed = branches.save_branch(common_dir, branch.name, branch.tip) if branch else None
            fields = {"deleted_branch": doomed, "note": f"{_teardown_note(record)} {note}".strip()}
            entry = self._new_entry(name or target.path.name, repository_id, common_dir, **fields)
            self._take(entry, common_dir, target, workspace_id, _last_seen(record, branch), stage)
        elif branch:
            try:
                self.remove_branch(repository_id, common_dir, branch.name, branch.tip, stage)
            except (BranchMoved, BranchInUse) as kept:
                log.info("The branch of the workspace %s was kept: %s", workspace_id, kept.code)

    def remove_stale_entry(self, repository_id: str, common_dir: Path, admin_dir: Path) -> None:
        self._settle_those_of(repository_id)
        if target := gate.admit_stale(common_dir, admin_dir):
            entry = self._new_entry(target.path.name, repository_id, common_dir)
            self._take(entry, common_dir, target, None, Unsaved(), lambda name: None)

    def remove_branch(
        self, repository_id: str, common_dir: Path, name: str, tip: str, stage: Stage = lambda name: None
    ) -> None:
        if (current_tip := branches.tip_of(common_dir, name)) is None:
            return
        if reason := removal.why_kept(common_dir, name, tip, current_tip):
            if current_tip != tip:
                raise BranchMoved(reason, hint=pasteable("git -C", common_dir, "log", f"{tip}..{name}"))
            raise BranchInUse(reason, hint="stead ls")
        branch = branches.save_branch(common_dir, name, tip)
        entry = self._new_entry(name, repository_id, common_dir, deleted_branch=branch)
        with self.inventory.changing(entry.id):
            removal.trash_branch(entry, common_dir, branch, stage)

    def restore(self, entry: TrashEntry, common_dir: Path, plan: restoring.Plan, stage: Stage) -> None:
        """Its freed files and its objects must be back already. `receipt` has the result."""
        worktree = entry.manifest.worktree
        old_id = worktree.stamp.id if worktree and worktree.stamp else None
        taken = {record.path for key, record in self._registry.of(WORKSPACE).all().items() if key != old_id}
        with self.inventory.changing(entry.id):
            try:
                restoring.begin(entry, common_dir, plan, taken, stage)
            except Exception:
                entry.unmark(Mark.RESTORING)
                raise
            self._finish_restore(entry, common_dir, stage)

    def logs_folder(self, workspace_id: str) -> Path | None:
        """Where the processes of a deleted worktree belong, if the trash has it."""
        entry_id = self._entry_holding(workspace_id)
        return self.inventory.folder / entry_id / _LOGS if entry_id else None

    def files_of(self, workspace_id: str) -> Path | None:
        """Where the folder of a deleted worktree lies, if the trash has it."""
        with suppress(SteadError):
            if entry_id := self._entry_holding(workspace_id):
                return self.inventory.load(entry_id).files
        return None

    def restorable_among(self, workspace_ids: set[str]) -> set[str]:
        """Those that an entry can bring back. One that cannot be read might hold any."""
        held = set()
        for entry_id in self.inventory.ids():
            if (record := self.inventory.records.get(entry_id)) and record.workspace_id:
                held.add(record.workspace_id)
                continue
            try:
                worktree = self.inventory.load(entry_id).manifest.worktree
            except (SteadError, OSError):
                return workspace_ids
            if worktree and worktree.stamp:
                held.add(worktree.stamp.id)
        return workspace_ids & held

    def _entry_holding(self, workspace_id: str) -> str | None:
        entries = self.inventory.records.all() if self._registry.is_dead(workspace_id) else {}
        return next((key for key, record in entries.items() if record.workspace_id == workspace_id), None)

    def receipt(self, entry_id: str) -> Restored | None:
        return self._registry.setting(_RECEIPT + entry_id, Restored)

    def blank_old_receipts(self) -> None:
        """A repeated restore must still find its receipt, but not the names of a worktree that is deleted again."""
        for key in self._registry.setting_keys(_RECEIPT):
            receipt = self._registry.setting(key, Restored)
            if receipt and receipt.path and self._registry.is_dead(receipt.workspace_id or ""):
                self._registry.save_setting(key, Restored(receipt.repository_id, receipt.workspace_id))

    def end(self, entry_id: str) -> None:
        """From now on the entry cannot be restored. One that a newer Stead wrote is refused."""
        folder = self.inventory.folder / entry_id
        Mounts().refuse_any_within(folder)
        try:
            entry = self.inventory.load(entry_id)
            if entry.files:
                Mounts().refuse_any_within(entry.files.parent)
            foreign_worktrees.release(last_measurement(entry).foreign_admins, entry_id)
        except StoreCorrupt as error:
            log.warning("Emptying a damaged entry: %s", error)
        folder.rename(emptying.gone_folder(folder))

    def purge(self, entry_id: str, stage: Stage = lambda name: None) -> None:
        """Removes what an ended entry held."""
        folder = emptying.gone_folder(self.inventory.folder / entry_id)
        try:
            ended = TrashEntry.load(folder)
        except (FileNotFoundError, StoreCorrupt):
            for common_dir in self.inventory.repositories().values():
                if exists(folder):
                    emptying.let_go(common_dir, entry_id)
            emptying.purge_folder(folder)
        else:
            emptying.purge(ended, self.inventory.locate(ended), stage)
        self.after_purge()

    def _finish_restore(self, entry: TrashEntry, common_dir: Path, stage: Stage) -> None:
        if restored := restoring.resume(entry, common_dir, stage):
            stage("finish")
            if restored.workspace_id:
                self.return_logs(entry.folder / _LOGS, restored.workspace_id)
                if entry.manifest.worktree and entry.manifest.worktree.stamp:
                    self.on_restored(entry.manifest.worktree.stamp.id, restored.workspace_id)
                if entry.has(Mark.EXPIRED):
                    self.on_caches_missed(restored.workspace_id)
            self._registry.save_setting(_RECEIPT + entry.id, restored)
            if entry.manifest.worktree and entry.manifest.worktree.stamp:
                self._registry.remove(entry.manifest.worktree.stamp.id)
            emptying.discard(entry, common_dir)

    def _bury(self, entry: TrashEntry) -> None:
        """An older or a new registry must not bring the id back."""
        if (worktree := entry.manifest.worktree) and worktree.workspace_id:
            self._registry.remove(worktree.workspace_id)

    def _try_to_recover(self, entry_id: str) -> None:
        try:
            self.settle(entry_id)
            self._bury(self.inventory.load(entry_id))
        except (SteadError, OSError) as error:
            if exists(self.inventory.folder / entry_id):
                log.warning("The trash entry %s is left as it is: %s", entry_id, error)

    def _settle_those_of(self, repository_id: str) -> None:
        for entry_id in list(self.inventory.unsettled):
            if (record := self.inventory.records.get(entry_id)) and record.repository_id == repository_id:
                self._try_to_recover(entry_id)

    def _new_entry(self, name: str, repository_id: str, common_dir: Path, **fields: Any) -> TrashEntry:
        self.inventory.folder.mkdir(mode=0o700, exist_ok=True)
        manifest = Manifest(
            id=str(uuid.uuid4()),
            name=name,
            deleted_at=time.time(),
            trash=str(self.inventory.folder),
            repository_id=repository_id,
            common_dir=str(common_dir),
            **fields,
        )
        return TrashEntry(self.inventory.folder / manifest.id, manifest)

    def _take(
        self,
        entry: TrashEntry,
        common_dir: Path,
        target: gate.Target,
        ends_id: str | None,
        unsaved: Unsaved,
        stage: Stage,
    ) -> None:
        held = Holdings(target.admin_dir, common_dir, entry.manifest.deleted_branch)
        worktree = removal.plan(target, held, entry.folder, ends_id)
        note = f"{'' if target.has_folder else 'Its folder was already missing.'} {entry.manifest.note}".strip()
        entry.manifest = msgspec.structs.replace(entry.manifest, worktree=worktree, unsaved=unsaved, note=note)
        with self.inventory.changing(entry.id):
            removal.trash_worktree(entry, common_dir, target, held, stage)


def _never_got_a_manifest(folder: Path) -> bool:
    return all(name == Mark.DELETING or name.startswith(f".{MANIFEST}.") for name in os.listdir(folder))


def _teardown_note(record: WorkspaceRecord) -> str:
    """The record that tells of a failed teardown goes with the worktree."""
    problem = record.activation and record.activation.teardown_problem
    return f"Its {problem}" if problem else ""


def _last_seen(record: WorkspaceRecord, deleted: FrozenBranch | None) -> Unsaved:
    if (seen := record.git) is None:
        return Unsaved()
    return Unsaved(seen.changed_files, seen.untracked_files, None, seen.commits_lost(deleted))
