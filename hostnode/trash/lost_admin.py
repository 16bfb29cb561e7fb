"""An entry's admin folder can be lost: to a prune between a crash and its recovery, or with its repository."""

import os
import shutil
from pathlib import Path

from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import exists, remove_tree
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.entry import TrashEntry
from stead.hostnode.trash.ref_formats import start_refs


def back_up_admin(entry: TrashEntry, common_dir: Path) -> None:
    """Only one that no rename could take out of the repository."""
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    if worktree and worktree.admin_holder is None and exists(admin) and not exists(_backup(entry)):
        _copy(admin, _backup(entry))


def replace_lost_admin(entry: TrashEntry, common_dir: Path) -> None:
    """Without a backup, it gets its HEAD and an index that equals that."""
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    if not worktree or exists(admin):
        return
    if exists(_backup(entry)):
        _copy(_backup(entry), admin)
        return
    draft = admin.with_suffix(".new")
    draft.mkdir(parents=True, exist_ok=True)
    (draft / "commondir").write_bytes(os.fsencode(f"{common_dir}\n"))
    start_refs(draft, common_dir, BRANCHES + worktree.branch.name if worktree.branch else worktree.head or "")
    plumb(draft, "read-tree", worktree.head or "--empty", env=entry.objects(common_dir).environment)
    draft.rename(admin)


def _backup(entry: TrashEntry) -> Path:
    return (entry.files.parent if entry.files else entry.folder) / "admin-backup"


def _copy(source: Path, target: Path) -> None:
    remove_tree(draft := target.with_suffix(".new"))
    Path(shutil.copytree(source, draft, symlinks=True)).rename(target)
