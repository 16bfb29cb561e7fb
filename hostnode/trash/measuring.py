"""What is in an entry, exactly. This walks its tree, so it belongs in the background."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.machine.disk import BLOCK_BYTES, disk_bytes, stat_if_there, walk
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.caches import find_caches
from stead.hostnode.trash.entry import Mark, TrashEntry
from stead.hostnode.trash.foreign_worktrees import foreign_worktree_at
from stead.hostnode.trash.links import attach
from stead.hostnode.trash.unsaved import NAMES_ONLY, WorkFiles, count_inner_commits, count_unheld
from stead.messages.errors import GitFailed, StoreCorrupt
from stead.messages.trash import Unsaved

_SURELY_WALKED_LENGTH = 900  # a walk passes over paths that are too long, which on macOS is 1,024 bytes


class Measurement(msgspec.Struct, frozen=True):
    unsaved: Unsaved
    bytes: int | None = None
    caches: list[str] = []  # relative to the worktree
    foreign_admins: list[str] = msgspec.field(default=[], name="guests")
    inner_commits: int | None = None  # the part of its commits that is in submodules and clones
    files_changed_at: float | None = None  # as of when its files were counted


class Extent(NamedTuple):
    bytes: int
    changed_at: float  # of the worktree's files
    foreign_admins: list[str]
    clones: list[Path]  # the git folders of repositories among its files


def last_measurement(entry: TrashEntry) -> Measurement:
    with suppress(StoreCorrupt):  # it can be measured again
        if measurement := entry.read(Mark.MEASUREMENT, Measurement):
            return measurement
    return Measurement(entry.manifest.unsaved)


def unsaved_now(measurement: Measurement, unheld: int | None) -> Unsaved:
    """With a newer count of the commits that none of the repository's refs holds."""
    known, inner = measurement.unsaved.commits, measurement.inner_commits
    if unheld is None or (inner is None and unheld <= (known or 0)):
        return measurement.unsaved
    return msgspec.structs.replace(measurement.unsaved, commits=unheld + (inner or 0))


def measure_extent(entry: TrashEntry, common_dir: Path) -> Extent:
    changed_at, foreign_admins, clones = entry.manifest.deleted_at, [], []
    files, worktree, holders = entry.files, entry.manifest.worktree, entry.holders(common_dir)
    files_prefix, is_deep = f"{files}/", False
    blocks = sum(status.st_blocks for status in map(stat_if_there, holders) if status)
    for found in (found for holder in holders for found in walk(holder)):
        is_deep |= len(found.path) > _SURELY_WALKED_LENGTH
        try:
            status = found.stat(follow_symlinks=False)
        except OSError:
            continue
        blocks += status.st_blocks
        if files and worktree and f"{found.path}/".startswith(files_prefix):
            changed_at = max(changed_at, status.st_ctime)
            if found.name == ".git" and found.is_dir(follow_symlinks=False):
                clones.append(Path(found))
            elif found.name == ".git" and (
                admin_dir := foreign_worktree_at(Path(found).parent, files, Path(worktree.path))
            ):
                foreign_admins.append(admin_dir)
    size = sum(map(disk_bytes, holders)) if is_deep else blocks * BLOCK_BYTES
    return Extent(size - entry.objects(common_dir).shared_bytes(), changed_at, foreign_admins, clones)


def count_work(entry: TrashEntry, common_dir: Path, measurement: Measurement, extent: Extent) -> Measurement:
    """Files can only be counted while git would find them all. What git fails to count stays as it was known."""
    unsaved, caches, inner = measurement.unsaved, measurement.caches, measurement.inner_commits
    counted = measurement.files_changed_at
    with suppress(GitFailed):
        inner = count_inner_commits(entry.admin(common_dir), common_dir, extent.clones)
        unheld = count_unheld(common_dir, entry.tips, env=entry.objects(common_dir).environment)
        unsaved = msgspec.structs.replace(unsaved, commits=unheld + inner)
        if not entry.files:
            unsaved = Unsaved(_count_staged(entry, common_dir), 0, 0, unsaved.commits)
        elif counted != extent.changed_at and not entry.has(Mark.FREED) and not entry.has(Mark.EXPIRED):
            counts, caches = _count_files(entry, entry.files, common_dir)
            unsaved, counted = msgspec.structs.replace(unsaved, **counts), extent.changed_at
    return msgspec.structs.replace(
        measurement, unsaved=unsaved, caches=caches, inner_commits=inner, files_changed_at=counted
    )


def _count_staged(entry: TrashEntry, common_dir: Path) -> int:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    if not worktree or not worktree.head or not (admin / "index").exists():
        return 0
    attach(admin, common_dir)
    staged = ("diff-index", "--cached", "--name-only", "-z", worktree.head, "--")
    return len(plumb(admin, *staged, env=entry.objects(common_dir).environment).fields)


def _count_files(entry: TrashEntry, files: Path, common_dir: Path) -> tuple[Counter[str], list[str]]:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    assert worktree
    attach(admin, common_dir)
    counts: Counter[str] = Counter()
    caches = []
    for link in worktree.links:
        checkout = files / link.folder
        head = worktree.head if checkout == files else "HEAD"
        work_files = WorkFiles(checkout, admin / link.admin, entry.objects(common_dir).environment)
        changed, untracked, ignored = _list_files(work_files, head)
        counts.update(changed_files=len(changed), untracked_files=len(untracked), ignored_files=len(ignored))
        caches += [os.path.relpath(cache, files) for cache in find_caches(checkout, ignored)]
    return counts, caches


def _list_files(files: WorkFiles, head: str | None) -> tuple[set[str], set[str], set[str]]:
    """Not `git status`, which would compare with the branch: that may be deleted, or have moved on."""
    staged = files.names("diff-index", "--cached", *NAMES_ONLY, head, "--") if head else files.names("ls-files")
    changed = staged | files.edited() | files.autostashed() | files.overlooked_edits()
    others = ("ls-files", "--others", "--exclude-standard")
    return changed, files.names(*others), files.names(*others, "--ignored")
