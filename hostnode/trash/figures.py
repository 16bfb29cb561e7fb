"""What is in an entry, exactly. This walks its tree, so it belongs in the background."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.git.command import Lane
from stead.hostnode.trash.caches import find_caches
from stead.hostnode.trash.disk import walk
from stead.hostnode.trash.entry import Entry, Mark
from stead.hostnode.trash.guests import guest_at
from stead.hostnode.trash.links import attach, submodule_dirs
from stead.hostnode.trash.plumbing import fields, plumb
from stead.messages.errors import GitFailed, StoreCorrupt
from stead.messages.trash import Unsaved

_BLOCK_BYTES = 512


class Figures(msgspec.Struct, frozen=True):
    unsaved: Unsaved
    bytes: int | None = None
    caches: list[str] = []  # relative to the worktree
    guests: list[str] = []  # their admin folders


class Extent(NamedTuple):
    bytes: int
    changed_at: float  # of the worktree's files
    guests: list[str]


def figures_of(entry: Entry) -> Figures:
    with suppress(StoreCorrupt):  # they can be measured again
        if figures := entry.read(Mark.FIGURES, Figures):
            return figures
    return Figures(entry.manifest.unsaved)


def measure_extent(entry: Entry, common_dir: Path) -> Extent:
    size, changed_at, guests = 0, entry.manifest.deleted_at, []
    files, worktree = entry.files, entry.manifest.worktree
    files_prefix = f"{files}/"
    for found in (found for holder in entry.holders(common_dir) for found in walk(holder)):
        try:
            status = found.stat(follow_symlinks=False)
        except (FileNotFoundError, PermissionError):
            continue
        size += status.st_blocks * _BLOCK_BYTES
        if files and worktree and found.path.startswith(files_prefix):
            changed_at = max(changed_at, status.st_ctime)
            if found.name == ".git" and (guest := guest_at(Path(found).parent, files, Path(worktree.path))):
                guests.append(guest)
    return Extent(size, changed_at, guests)


def count_work(entry: Entry, common_dir: Path, figures: Figures) -> Figures:
    """Files can only be counted while git would find them all. What git fails to count stays as it was known."""
    unsaved, caches = figures.unsaved, figures.caches
    with suppress(GitFailed):
        unsaved = msgspec.structs.replace(unsaved, commits=_count_commits(entry, common_dir))
        if not entry.files:
            unsaved = Unsaved(_count_staged(entry, common_dir), 0, 0, unsaved.commits)
        elif not entry.has(Mark.FREED) and not entry.has(Mark.EXPIRED):
            counts, caches = _count_files(entry, entry.files, common_dir)
            unsaved = msgspec.structs.replace(unsaved, **counts)
    return msgspec.structs.replace(figures, unsaved=unsaved, caches=caches)


def _count_commits(entry: Entry, common_dir: Path) -> int:
    worktree = entry.manifest.worktree
    saved = (entry.manifest.deleted_branch, worktree.branch if worktree else None)
    tips = filter(None, [worktree.head if worktree else None, *(branch.tip for branch in saved if branch)])
    count = int(plumb(common_dir, "rev-list", "--count", *tips, "--not", "--branches", "--tags", "--remotes").text)
    for module in submodule_dirs(entry.admin(common_dir)):
        unpushed = ("rev-list", "--count", "--all", "--not", "--remotes", "--tags")
        count += int(plumb(module, *unpushed, env={"GIT_WORK_TREE": str(module)}).text)
    return count


def _count_staged(entry: Entry, common_dir: Path) -> int:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    if not worktree or not worktree.head or not (admin / "index").exists():
        return 0
    attach(admin, common_dir)
    return len(fields(plumb(admin, "diff-index", "--cached", "--name-only", "-z", worktree.head, "--")))


def _count_files(entry: Entry, files: Path, common_dir: Path) -> tuple[Counter[str], list[str]]:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    assert worktree
    attach(admin, common_dir)
    counts: Counter[str] = Counter()
    caches = []
    for link in worktree.links:
        checkout = files / link.folder
        head = worktree.head if checkout == files else "HEAD"
        changed, untracked, ignored = _list_files(checkout, admin / link.admin, head)
        counts.update(changed_files=len(changed), untracked_files=len(untracked), ignored_files=len(ignored))
        caches += [os.path.relpath(cache, files) for cache in find_caches(checkout, ignored)]
    return counts, caches


def _list_files(checkout: Path, admin: Path, head: str | None) -> tuple[set[str], set[str], set[str]]:
    """Not `git status`, which would compare with the branch: that may be deleted, or have moved on."""

    def names(*args: str) -> set[str]:
        places = {"GIT_DIR": str(admin), "GIT_WORK_TREE": str(checkout)}
        return set(fields(plumb(checkout, args[0], "-z", *args[1:], env=places, lane=Lane.OBSERVE)))

    comparing = ("--name-only", "--no-renames", "--ignore-submodules")
    staged = names("diff-index", "--cached", *comparing, head, "--") if head else names("ls-files")
    edited = {line.partition("\t")[2].partition("\t")[2] for line in names("diff-files", "--numstat", *comparing[1:])}
    others = ("ls-files", "--others", "--exclude-standard")
    return staged | edited, names(*others), names(*others, "--ignored")
