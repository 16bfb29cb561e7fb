"""Worktrees of unregistered repositories that lay too deep in a deleted folder for the gate to see.

Their files are in the trash with the rest. A lock keeps their own repository from pruning their index and HEAD.
"""

import os
from pathlib import Path

from stead.actors.state.paths import is_within
from stead.hostnode.git.checkout import (
    GITDIR,
    checkout_at,
    git_file_for,
    listed_path,
    lock_reason,
    read_pointer,
)
from stead.hostnode.machine.disk import read_if_there, walk
from stead.hostnode.trash.links import overwrite, point_back


def foreign_admin_dir(path: Path, folder: Path) -> Path | None:
    """The admin folder of the linked worktree at `path`, if its repository lies outside `folder`."""
    checkout = checkout_at(path)
    if checkout and checkout.is_linked and not is_within(checkout.common_dir, folder):
        return checkout.admin_dir
    return None


def foreign_worktree_at(path: Path, files: Path, old_path: Path) -> str | None:
    """Its admin folder."""
    was_at = old_path / path.relative_to(files)
    admin_dir = foreign_admin_dir(path, files)
    if not admin_dir and (link := read_if_there(path / ".git").removeprefix(GITDIR).strip()).startswith(b"../"):
        admin_dir = Path(os.path.normpath(was_at / os.fsdecode(link)))  # it led there from the old place
    return str(admin_dir) if admin_dir and listed_path(admin_dir) == was_at else None


def protect(foreign_admins: list[str], entry_id: str) -> None:
    for admin_dir in map(Path, foreign_admins):
        if admin_dir.is_dir() and lock_reason(admin_dir) is None:
            (admin_dir / "locked").write_text(_reason(entry_id))


def release(foreign_admins: list[str], entry_id: str) -> None:
    for admin_dir in map(Path, foreign_admins):
        if lock_reason(admin_dir) == _reason(entry_id):
            (admin_dir / "locked").unlink()


def follow(folder: Path, old_path: Path) -> None:
    """Git links worktrees by absolute paths, which must follow a folder that comes back at another."""
    for file in (
        Path(found) for found in walk(folder) if found.name == ".git" and found.is_file(follow_symlinks=False)
    ):
        if (admin_dir := read_pointer(file, GITDIR)) is None:
            continue
        if is_within(admin_dir, old_path) and (moved := folder / admin_dir.relative_to(old_path)).is_dir():
            overwrite(file, git_file_for(admin_dir := moved))
        if listed_path(admin_dir) == old_path / file.parent.relative_to(folder):
            point_back(admin_dir, file)


def _reason(entry_id: str) -> str:
    return f"in Stead's trash; stead restore {entry_id} brings it back"
