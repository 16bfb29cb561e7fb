"""What is in an entry, exactly. This walks its tree, so it belongs in the background."""

import os
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.git.command import GitResult, Lane
from stead.hostnode.machine.disk import disk_bytes, read_if_there, walk
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.caches import find_caches
from stead.hostnode.trash.entry import Mark, TrashEntry
from stead.hostnode.trash.foreign_worktrees import foreign_worktree_at
from stead.hostnode.trash.links import attach, submodule_dirs
from stead.messages.errors import GitFailed, StoreCorrupt
from stead.messages.trash import Unsaved

_EDITS = ("diff-files", "-z", "--numstat", "--no-renames", "--ignore-submodules")
_AUTOSTASH_FILES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
# Git looks at a file marked assume-unchanged or skip-worktree only in an index that lacks the mark.
_OVERLOOKED = re.compile(r"^[a-zS] (.*)", re.MULTILINE)
_PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false")


class Measurement(msgspec.Struct, frozen=True):
    unsaved: Unsaved
    bytes: int | None = None
    caches: list[str] = []  # relative to the worktree
    foreign_admins: list[str] = msgspec.field(default=[], name="guests")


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


def measure_extent(entry: TrashEntry, common_dir: Path) -> Extent:
    size = sum(map(disk_bytes, entry.holders(common_dir))) - entry.objects(common_dir).shared_bytes()
    changed_at, foreign_admins, clones = entry.manifest.deleted_at, [], []
    files, worktree = entry.files, entry.manifest.worktree
    files_prefix = f"{files}/"
    for found in (found for holder in entry.holders(common_dir) for found in walk(holder)):
        try:
            status = found.stat(follow_symlinks=False)
        except OSError:
            continue
        if files and worktree and found.path.startswith(files_prefix):
            changed_at = max(changed_at, status.st_ctime)
            if found.name == ".git" and found.is_dir(follow_symlinks=False):
                clones.append(Path(found))
            elif found.name == ".git" and (
                admin_dir := foreign_worktree_at(Path(found).parent, files, Path(worktree.path))
            ):
                foreign_admins.append(admin_dir)
    return Extent(size, changed_at, foreign_admins, clones)


def count_work(entry: TrashEntry, common_dir: Path, measurement: Measurement, clones: list[Path]) -> Measurement:
    """Files can only be counted while git would find them all. What git fails to count stays as it was known."""
    unsaved, caches = measurement.unsaved, measurement.caches
    with suppress(GitFailed):
        unsaved = msgspec.structs.replace(unsaved, commits=_count_commits(entry, common_dir, clones))
        if not entry.files:
            unsaved = Unsaved(_count_staged(entry, common_dir), 0, 0, unsaved.commits)
        elif not entry.has(Mark.FREED) and not entry.has(Mark.EXPIRED):
            counts, caches = _count_files(entry, entry.files, common_dir)
            unsaved = msgspec.structs.replace(unsaved, **counts)
    return msgspec.structs.replace(measurement, unsaved=unsaved, caches=caches)


def _count_commits(entry: TrashEntry, common_dir: Path, clones: list[Path]) -> int:
    unheld = ("rev-list", "--count", *entry.tips, "--not", "--branches", "--tags", "--remotes")
    count = int(plumb(common_dir, *unheld, env=entry.objects(common_dir).environment).text)
    count += sum(map(_count_unpushed, submodule_dirs(entry.admin(common_dir))))
    for clone in clones:
        with suppress(GitFailed):  # not every folder of that name is a repository
            count += _count_unpushed(clone)
    return count


def _count_unpushed(git_dir: Path) -> int:
    unpushed = ("rev-list", "--count", "--all", "--not", "--remotes", "--tags")
    return int(plumb(git_dir, *unpushed, env={"GIT_WORK_TREE": str(git_dir)}).text)


def _count_staged(entry: TrashEntry, common_dir: Path) -> int:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    if not worktree or not worktree.head or not (admin / "index").exists():
        return 0
    attach(admin, common_dir)
    return len(
        plumb(
            admin,
            "diff-index",
            "--cached",
            "--name-only",
            "-z",
            worktree.head,
            "--",
            env=entry.objects(common_dir).environment,
        ).fields
    )


def _count_files(entry: TrashEntry, files: Path, common_dir: Path) -> tuple[Counter[str], list[str]]:
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    assert worktree
    attach(admin, common_dir)
    counts: Counter[str] = Counter()
    caches = []
    for link in worktree.links:
        checkout = files / link.folder
        head = worktree.head if checkout == files else "HEAD"
        changed, untracked, ignored = _list_files(
            checkout, admin / link.admin, head, entry.folder / "scratch-index", entry.objects(common_dir).environment
        )
        counts.update(changed_files=len(changed), untracked_files=len(untracked), ignored_files=len(ignored))
        caches += [os.path.relpath(cache, files) for cache in find_caches(checkout, ignored)]
    return counts, caches


def _list_files(
    checkout: Path, admin: Path, head: str | None, scratch: Path, objects: dict[str, str]
) -> tuple[set[str], set[str], set[str]]:
    """Not `git status`, which would compare with the branch: that may be deleted, or have moved on."""
    places = {"GIT_DIR": str(admin), "GIT_WORK_TREE": str(checkout), **objects}
    ask = partial(plumb, checkout, env=places, lane=Lane.OBSERVE)

    def names(command: str, *args: str) -> set[str]:
        return set(ask(command, "-z", *args).fields)

    comparing = ("--name-only", "--no-renames", "--ignore-submodules")
    changed = names("diff-index", "--cached", *comparing, head, "--") if head else names("ls-files")
    changed |= _edited(ask(*_EDITS))
    for file in _AUTOSTASH_FILES:
        if stash := read_if_there(admin / file).decode(errors="replace").strip():
            changed |= names("diff-tree", "-r", *comparing, "--end-of-options", f"{stash}^", stash)
    if overlooked := _OVERLOOKED.findall(os.fsdecode(ask("ls-files", "--stage", "-v").stdout)):
        on_scratch = partial(ask, *_PLAIN_INDEX, env=places | {"GIT_INDEX_FILE": str(scratch)})
        for leftover in (scratch, scratch.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        on_scratch("update-index", "--index-info", lines=overlooked)
        changed |= _edited(on_scratch(*_EDITS, "--diff-filter=d"))
        scratch.unlink(missing_ok=True)
    others = ("ls-files", "--others", "--exclude-standard")
    return changed, names(*others), names(*others, "--ignored")


def _edited(numstat: GitResult) -> set[str]:
    return {line.split("\t", 2)[2] for line in numstat.fields}
