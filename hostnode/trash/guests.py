"""Worktrees of unregistered repositories that lay too deep in a deleted folder for the gate to see.

Their files are in the trash with the rest. A lock keeps their own repository from pruning their index and HEAD.
"""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from stead.hostnode.git.checkout import checkout_at, listed_path, lock_reason
from stead.hostnode.trash.disk import is_within
from stead.hostnode.trash.links import list_at


class Guest(msgspec.Struct, frozen=True):
    folder: str  # relative to the deleted worktree
    admin_dir: str


def foreign_admin_dir(path: Path, folder: Path) -> Path | None:
    """The admin folder of the linked worktree at `path`, if its repository lies outside `folder`."""
    checkout = checkout_at(path)
    if checkout and checkout.is_linked and not is_within(checkout.common_dir, folder):
        return checkout.admin_dir
    return None


def guest_at(path: Path, files: Path, old_path: Path) -> Guest | None:
    admin_dir, folder = foreign_admin_dir(path, files), os.path.relpath(path, files)
    return Guest(folder, str(admin_dir)) if admin_dir and listed_path(admin_dir) == old_path / folder else None


def protect(guests: list[Guest], entry_id: str) -> None:
    for admin_dir in (Path(guest.admin_dir) for guest in guests):
        if admin_dir.is_dir() and lock_reason(admin_dir) is None:
            (admin_dir / "locked").write_text(_reason(entry_id))


def release(guests: list[Guest], entry_id: str, restored_at: Path | None) -> None:
    for guest in guests:
        if lock_reason(admin_dir := Path(guest.admin_dir)) == _reason(entry_id):
            if restored_at:
                list_at(admin_dir, restored_at / guest.folder)
            (admin_dir / "locked").unlink()


def _reason(entry_id: str) -> str:
    return f"in Stead's trash; stead restore {entry_id} brings it back"
