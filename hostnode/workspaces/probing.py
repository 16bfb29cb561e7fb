"""What one look at a linked worktree finds."""

import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import (
    STAMP_FILE,
    Checkout,
    Stamp,
    checkout_at,
    has_stamp,
    is_same_file,
    listed_path,
    lock_reason,
)
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.workspaces.identity import rightful_stamp, stamp_anew
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import Origin

_LONGEST_ADD_S = 600

Signature = tuple[object, ...]
Condition = tuple[WorkspaceStatus, str]  # with the problem


class WorktreeProbe(NamedTuple):
    stamp: Stamp
    checkout: Checkout
    status: WorkspaceStatus
    problem: str = ""
    locked: str | None = None


class StillBeingAdded(Exception):
    """Someone's `git worktree add` is at work in this admin folder."""


def probe_worktree(registry: Registry, admin_dir: Path, common_dir: Path) -> WorktreeProbe | None:
    """Stamps a worktree that is there and has no id. None for an entry with neither an id nor a folder."""
    stamp = rightful_stamp(registry, admin_dir)
    path = listed_path(admin_dir)
    locked = lock_reason(admin_dir)
    status, problem = _condition(path, admin_dir, common_dir)
    if stamp is None:
        if _is_being_added(admin_dir, locked, status):
            raise StillBeingAdded
        if status is not WorkspaceStatus.READY or is_creation_lock(locked):
            return None
        stamp = stamp_anew(admin_dir, Origin.ADOPTED)
    return WorktreeProbe(stamp, Checkout(path, admin_dir, common_dir), status, problem, locked) if path else None


def unlisted_condition(workspace_id: str, path: Path) -> Condition:
    """Of a worktree that has no entry in a repository that can be found."""
    if not is_folder(path):
        return WorkspaceStatus.MISSING, "Its folder is gone."
    found = checkout_at(path)
    if found and not has_stamp(found.admin_dir, workspace_id):
        return WorkspaceStatus.MISSING, "Another checkout is at its path."
    if not (path / ".git").is_file():
        return WorkspaceStatus.MISSING, "Git no longer lists it, and the folder at its path is not a worktree."
    return WorkspaceStatus.BROKEN, "Its .git file leads to no repository that lists it."


def is_folder(path: Path) -> bool:
    """Raises where that cannot be known, unlike `Path.is_dir`."""
    found = stat_if_there(path, follow_symlinks=True)
    return found is not None and stat.S_ISDIR(found.st_mode)


def creation_lock(workspace_id: str = "") -> str:
    """The reason of git's lock on a worktree whose checkout is unfinished."""
    return f"Stead is creating {workspace_id}"


def is_creation_lock(reason: str | None) -> bool:
    return reason is not None and reason.startswith(creation_lock())


def signature(path: str) -> Signature:
    """With `admin_signature`, it changes when a look could find something else. Both cost a few system calls."""
    return _version(path), _version(f"{path}/.git")


def admin_signature(admin_dir: Path) -> Signature:
    return tuple(_version(f"{admin_dir}/{name}") for name in (STAMP_FILE, "gitdir", "locked"))


def _version(path: str) -> object:
    try:
        found = os.lstat(path)
    except OSError as error:
        return error.errno
    content = None if stat.S_ISDIR(found.st_mode) else (found.st_ctime_ns, found.st_size)
    return found.st_dev, found.st_ino, found.st_mode, content


def _condition(path: Path | None, admin_dir: Path, common_dir: Path) -> Condition:
    if path is None or not is_folder(path):
        return WorkspaceStatus.MISSING, "Its folder is gone."
    if Checkout(path, admin_dir, common_dir).is_in_place():
        return WorkspaceStatus.READY, ""
    if (found := checkout_at(path)) and not is_same_file(found.admin_dir, admin_dir):
        return WorkspaceStatus.MISSING, "Another checkout is at its path."
    if not os.listdir(path):
        return WorkspaceStatus.MISSING, "Its folder is empty."
    return WorkspaceStatus.BROKEN, "Its .git file is gone or leads nowhere; `git worktree repair` may mend it."


def _is_being_added(admin_dir: Path, locked: str | None, status: WorkspaceStatus) -> bool:
    """Git writes the lock first and the index last. The lock's reason is translated, so it proves nothing."""
    if time.time() - admin_dir.stat().st_mtime > _LONGEST_ADD_S or (admin_dir / "index").exists():
        return False
    return locked is not None or status is not WorkspaceStatus.READY
