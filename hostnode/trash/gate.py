"""The one gate that every removal of a worktree passes."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from stead.actors.state.paths import is_within
from stead.hostnode.git.checkout import (
    Stamp,
    checkout_at,
    is_same_file,
    keeps_refs_elsewhere,
    linked_admin_dirs,
    listed_path,
    lock_reason,
    read_stamp,
    stamped_admin_dir,
)
from stead.hostnode.machine.disk import Mounts, exists, list_folder, read_if_there
from stead.hostnode.trash.foreign_worktrees import foreign_admin_dir
from stead.hostnode.trash.links import submodule_dirs
from stead.messages.errors import Busy, Locked, RemovalRefused
from stead.messages.hints import pasteable
from stead.messages.workspace import WorkspaceKind, WorkspaceRecord

_MAX_SEARCHED = 2000


class Target(NamedTuple):
    path: Path
    admin_dir: Path
    stamp: Stamp | None
    has_folder: bool


def admit(workspace_id: str, record: WorkspaceRecord, common_dir: Path, others: Iterable[str]) -> Target | None:
    """None if the worktree is already gone. `others` are paths that must not go with it."""
    if record.kind is not WorkspaceKind.WORKTREE:
        raise RemovalRefused(f"{record.path} is a {record.kind}, and Stead only ever removes linked worktrees.")
    target = _find(workspace_id, Path(record.path), common_dir)
    if target:
        _refuse_outside_refs(target, common_dir)
        _refuse_locked(target, common_dir)
        _refuse_dependents(target, common_dir, others)
    return target


def admit_stale(common_dir: Path, admin_dir: Path) -> Target | None:
    """Git's entry for a folder that is no longer there."""
    if admin_dir not in linked_admin_dirs(common_dir):
        return None
    path = listed_path(admin_dir)
    if path is None or _holds_folder(path, admin_dir):
        raise RemovalRefused(f"{admin_dir} belongs to a worktree that may still be in use.", hint="git worktree list")
    target = Target(path, admin_dir, read_stamp(admin_dir), has_folder=False)
    _refuse_outside_refs(target, common_dir)
    _refuse_locked(target, common_dir)
    _refuse_dependents(target, common_dir, ())
    return target


def confirm(target: Target, common_dir: Path) -> None:
    """Keeping its objects takes a moment, so what can change in one is looked at again just before the rename."""
    is_same = exists(target.admin_dir) and read_stamp(target.admin_dir) == target.stamp
    if not is_same or _holds_folder(target.path, target.admin_dir) != target.has_folder:
        raise Busy(f"{target.path} changed while it was being deleted, and was left alone.")
    _refuse_locked(target, common_dir)


def _find(workspace_id: str, path: Path, common_dir: Path) -> Target | None:
    here = checkout_at(path)
    stamp = read_stamp(here.admin_dir) if here else None
    if here and stamp and stamp.id == workspace_id:
        if not here.is_linked or not is_same_file(here.admin_dir.parent, common_dir / "worktrees"):
            raise _unverified(path, "it is not a linked worktree of its repository", common_dir)
        admin_dir: Path | None = Path(os.path.realpath(common_dir / "worktrees" / here.admin_dir.name))
    else:
        admin_dir = stamped_admin_dir(common_dir, workspace_id)
    if admin_dir is None:
        if not here and exists(path / ".git"):
            raise _unverified(path, "git no longer knows it", common_dir)
        for other in linked_admin_dirs(common_dir):
            if listed_path(other) == path:
                read_stamp(other)  # one that cannot be read raises: it may be this worktree's
        return None
    listed = listed_path(admin_dir) or path
    folder = next((place for place in (listed, path) if _holds_folder(place, admin_dir)), None)
    if folder is None and exists(listed) and not checkout_at(listed) and (not listed.is_dir() or os.listdir(listed)):
        raise _unverified(listed, "its .git file is missing or leads nowhere", common_dir)
    if folder and ((folder / ".git").is_symlink() or not (folder / ".git").is_file()):
        raise _unverified(folder, "its .git is not a plain file", common_dir)
    return Target(Path(os.path.realpath(folder or listed)), admin_dir, read_stamp(admin_dir), folder is not None)


def _holds_folder(path: Path, admin_dir: Path) -> bool:
    return (checkout := checkout_at(path)) is not None and is_same_file(checkout.admin_dir, admin_dir)


def _unverified(path: Path, reason: str, common_dir: Path) -> RemovalRefused:
    return RemovalRefused(
        f"{path} was left alone, because {reason}. Repair it, or move it away, and retry.",
        hint=pasteable("git -C", common_dir, "worktree", "repair", path),
    )


def _refuse_outside_refs(target: Target, common_dir: Path) -> None:
    if keeps_refs_elsewhere(common_dir):
        raise RemovalRefused(
            f"{target.path} was left alone: extensions.refStorage keeps its HEAD where the trash cannot take it along.",
            hint=pasteable("git -C", common_dir, "worktree", "remove", target.path),
        )


def _refuse_locked(target: Target, common_dir: Path) -> None:
    if (reason := lock_reason(target.admin_dir)) is not None:
        unlock = pasteable("git -C", common_dir, "worktree", "unlock", target.path)
        retry = f" && stead retry {target.stamp.id}" if target.stamp else ""
        raise Locked(f"{target.path} is locked{f': {reason}' if reason else '.'}", hint=unlock + retry)


def _refuse_dependents(target: Target, common_dir: Path, others: Iterable[str]) -> None:
    for module in submodule_dirs(target.admin_dir):
        for path in _live_worktrees(module):
            raise _has_worktree(f"A submodule of {target.path}", path)
    if not target.has_folder:
        return
    Mounts().refuse_any_within(target.path)
    folder = str(target.path)
    nested = _checkouts_near_top(target.path)
    foreign_paths = (path for path in nested if foreign_admin_dir(Path(path), target.path))
    for other in (str(common_dir), *others, *_listed_paths(common_dir), *foreign_paths):
        if other != folder and is_within(other, folder) and exists(Path(other)):
            raise RemovalRefused(
                f"{other} lies inside {folder} and would go with it. Move or delete that first, and retry.",
                hint=pasteable("stead rm", other),
            )
    for clone in nested:
        if os.access(f"{clone}/.git/worktrees", os.R_OK):
            for path in _live_worktrees(Path(clone, ".git")):
                if not is_within(path, folder):
                    raise _has_worktree(f"The repository {clone}", path)


def _live_worktrees(common_dir: Path) -> Iterator[Path]:
    for admin_dir in linked_admin_dirs(common_dir):
        if (path := listed_path(admin_dir)) and _holds_folder(path, admin_dir):
            yield path


def _has_worktree(owner: str, path: Path) -> RemovalRefused:
    return RemovalRefused(
        f"{owner} has a worktree of its own at {path}. Remove that first.",
        hint=pasteable("git -C", path, "worktree", "remove", path),
    )


def _listed_paths(common_dir: Path) -> Iterator[str]:
    # Git writes these with links resolved. Resolving them again would cost more than the rest of the gate.
    for admin_dir in list_folder(common_dir / "worktrees"):
        if dot_git := os.fsdecode(read_if_there(Path(admin_dir, "gitdir")).rstrip(b"\r\n")):
            yield os.path.dirname(os.path.normpath(os.path.join(admin_dir, dot_git)))


def _checkouts_near_top(folder: Path) -> list[str]:
    """No list names those of unregistered repositories. Two levels can be searched without walking the tree."""
    first = _some_folders_in(str(folder))
    second = (path for top in first for path in _some_folders_in(top))
    return [path for path in islice(chain(first, second), _MAX_SEARCHED) if os.access(f"{path}/.git", os.F_OK)]


def _some_folders_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as listing:
            return [found.path for found in islice(listing, _MAX_SEARCHED) if found.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, PermissionError):
        return []
