"""The trash of one host. The disk is its truth: the registry only publishes what the manifests say."""

from __future__ import annotations

import logging
import shlex
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import msgspec

from stead.hostnode.definition import HostContext
from stead.hostnode.trash import branches, gate, removal
from stead.hostnode.trash.disk import list_folder
from stead.hostnode.trash.entry import Entry, Manifest, Mark
from stead.hostnode.trash.removal import Holdings, Stage
from stead.messages.errors import BranchInUse, BranchMoved, SteadError
from stead.messages.trash import TRASH, Held, TrashRecord, Unsaved
from stead.messages.workspace import WORKSPACE, FrozenBranch, WorkspaceRecord

log = logging.getLogger(__name__)


class TrashStore:
    """Whoever removes something holds its repository's key."""

    def __init__(self, host: HostContext) -> None:
        self.folder = host.home.resolve() / "trash"
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.records = host.registry.of(TRASH)
        self.on_added: Callable[[str], None] = lambda entry_id: None
        self._registry = host.registry

    def recover(self) -> None:
        for found in list_folder(self.folder):
            try:
                entry = Entry.load(Path(found))
                if entry.has(Mark.DELETING) and not removal.settle(entry, Path(entry.manifest.common_dir)):
                    continue
                if entry.manifest.worktree and entry.manifest.worktree.workspace_id:
                    self._registry.remove(entry.manifest.worktree.workspace_id)
                self._publish(entry)
            except (SteadError, OSError):
                log.exception("The trash entry %s cannot be settled", found.name)

    def check_removable(self, workspace_id: str, record: WorkspaceRecord, common_dir: Path) -> None:
        self._admit(workspace_id, record, common_dir)

    def remove_worktree(
        self,
        workspace_id: str,
        record: WorkspaceRecord,
        common_dir: Path,
        *,
        name: str,
        branch: FrozenBranch | None,
        stage: Stage,
    ) -> None:
        stage("verify")
        repository_id = record.repository_id or ""
        target = self._admit(workspace_id, record, common_dir)
        if target is None:
            if branch:
                try:
                    self.remove_branch(repository_id, common_dir, branch.name, branch.tip, stage)
                except (BranchMoved, BranchInUse) as reason:
                    log.info("A branch was kept: %s", reason)
            return
        doomed = branches.save_branch(common_dir, branch.name, branch.tip) if branch else None
        held = Holdings(target.admin_dir, common_dir, doomed)
        entry = self._new_entry(name or target.path.name, repository_id, common_dir)
        seen = record.git
        unsaved = Unsaved(seen.changed_files, seen.untracked_files, None, seen.unique_commits) if seen else Unsaved()
        self._take(entry, common_dir, target, held, workspace_id, stage, deleted_branch=doomed, unsaved=unsaved)

    def remove_stale_entry(self, repository_id: str, common_dir: Path, admin_dir: Path) -> None:
        if target := gate.admit_stale(common_dir, admin_dir):
            entry = self._new_entry(target.path.name, repository_id, common_dir)
            self._take(entry, common_dir, target, Holdings(admin_dir, common_dir, None), None, lambda name: None)

    def remove_branch(
        self, repository_id: str, common_dir: Path, name: str, tip: str, stage: Stage = lambda name: None
    ) -> None:
        current_tip = branches.tip_of(common_dir, name)
        if current_tip is None:
            return
        if reason := removal.why_kept(common_dir, name, tip, current_tip):
            if current_tip != tip:
                raise BranchMoved(reason, hint=shlex.join(["git", "-C", str(common_dir), "log", f"{tip}..{name}"]))
            raise BranchInUse(reason, hint="stead ls")
        branch = branches.save_branch(common_dir, name, tip)
        entry = self._new_entry(name, repository_id, common_dir)
        entry.manifest = msgspec.structs.replace(entry.manifest, deleted_branch=branch)
        removal.trash_branch(entry, common_dir, branch, stage)
        self._publish(entry)

    def _admit(self, workspace_id: str, record: WorkspaceRecord, common_dir: Path) -> gate.Target | None:
        others = (other.path for other in self._registry.of(WORKSPACE).all().values())
        return gate.admit(workspace_id, record, common_dir, (str(self.folder), *others))

    def _new_entry(self, name: str, repository_id: str, common_dir: Path) -> Entry:
        entry_id = str(uuid.uuid4())
        manifest = Manifest(
            id=entry_id,
            name=name,
            deleted_at=time.time(),
            trash=str(self.folder),
            repository_id=repository_id,
            common_dir=str(common_dir),
        )
        return Entry(self.folder / entry_id, manifest)

    def _take(
        self,
        entry: Entry,
        common_dir: Path,
        target: gate.Target,
        held: Holdings,
        workspace_id: str | None,
        stage: Stage,
        **fields: object,
    ) -> None:
        worktree = removal.plan(target, held, entry.folder, workspace_id)
        entry.manifest = msgspec.structs.replace(entry.manifest, worktree=worktree, **fields)
        removal.trash_worktree(entry, common_dir, held, stage)
        self._publish(entry)

    def _publish(self, entry: Entry) -> None:
        m = entry.manifest
        record = TrashRecord(
            Held.WORKTREE if m.worktree else Held.BRANCH,
            m.name,
            m.deleted_at,
            str(entry.files or entry.folder),
            m.repository_id,
            workspace_id=m.worktree.workspace_id if m.worktree else None,
            note=m.note,
        )
        self.records.put(entry.id, record, durable=False)
