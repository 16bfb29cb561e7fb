"""Saving, deleting and reviving a branch, with its reflog and settings."""

import itertools
import os
from pathlib import Path

from stead.hostnode.git.checkout import linked_admin_dirs, listed_path
from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.readers.by_command import head_target
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.entry import SavedBranch
from stead.hostnode.trash.reflogs import create_with_reflog, saved_reflog
from stead.hostnode.trash.settings import read_settings, remove_settings, replace_settings
from stead.messages.naming import numbered

HEADS = "refs/heads/"
_REBASED_BRANCH_FILES = ("rebase-merge/head-name", "rebase-apply/head-name")


def branch_of(admin_dir: Path) -> str | None:
    """The branch that a checkout is on, or will return to after its rebase or bisection."""
    return next(iter(_own_branches(admin_dir)), None)


def uses_branch(admin_dir: Path, name: str) -> bool:
    rewritten_too = _text(admin_dir / "rebase-merge/update-refs").split("\n")
    return name in _own_branches(admin_dir) or HEADS + name in rewritten_too


def holder_of(common_dir: Path, name: str) -> Path | None:
    """The checkout that uses the branch."""
    for admin_dir in (common_dir, *linked_admin_dirs(common_dir)):
        if uses_branch(admin_dir, name):
            if admin_dir != common_dir:
                return listed_path(admin_dir) or admin_dir
            if plumb(common_dir, "config", "--type=bool", "core.bare", ok_codes=(0, 1)).text != "true":
                return common_dir.parent
    return None


def tip_of(common_dir: Path, name: str) -> str | None:
    """Unlike `rev-parse`, this reads no revision syntax into the name."""
    return _tips(common_dir, HEADS + name).get(name)


def save_branch(common_dir: Path, name: str, tip: str | None) -> SavedBranch:
    return SavedBranch(name, tip, saved_reflog(common_dir, HEADS + name), read_settings(common_dir, name))


def delete_branch(common_dir: Path, branch: SavedBranch) -> None:
    """Git itself refuses if the tip is another. The user's hooks run, as for any other change to a branch."""
    ref = HEADS + branch.name
    locks = Locks.on(common_dir, ref, "packed-refs")
    git(
        common_dir,
        "update-ref",
        "--no-deref",
        "-d",
        ref,
        branch.tip or "",
        profile=CHANGING_REFS,
        env={"GIT_DIR": "."},
        locks=locks,
    )


def forget_settings(common_dir: Path, branch: SavedBranch) -> None:
    if branch.config:
        remove_settings(common_dir, branch.name)


def revive_branch(common_dir: Path, branch: SavedBranch, *, to_check_out: bool) -> str:
    """Returns the name that now has the saved tip: its own if that is free. No branch is ever moved."""
    tips = _tips(common_dir, HEADS)
    flat = branch.name.replace("/", "-")
    name = next(
        name
        for name in itertools.chain((branch.name, f"{branch.name}-restored"), numbered(f"{flat}-restored"))
        if tips.get(name, branch.tip) == branch.tip
        and not any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in tips)
        and not (to_check_out and holder_of(common_dir, name))
    )
    if name not in tips:
        _create(common_dir, name, branch)
    return name


def switch_name(admin_dir: Path, new: str) -> None:
    """Puts a checkout, and any rebase or bisection in it, on another branch with the same tip."""
    if (old := branch_of(admin_dir)) is None or old == new:
        return
    if head_target(admin_dir) == HEADS + old:
        plumb(admin_dir, "symbolic-ref", "HEAD", HEADS + new)
    for file, prefix in (*((file, HEADS) for file in _REBASED_BRANCH_FILES), ("BISECT_START", "")):
        if _text(admin_dir / file) == prefix + old:
            (admin_dir / file).write_bytes(os.fsencode(f"{prefix}{new}\n"))


def _create(common_dir: Path, name: str, branch: SavedBranch) -> None:
    """The ref comes last, so that a repeat after a crash does the rest again."""
    if branch.config:
        replace_settings(common_dir, name, branch.config)
    if branch.tip:
        create_with_reflog(common_dir, HEADS + name, branch.tip, branch.reflog)


def _own_branches(admin_dir: Path) -> list[str]:
    refs = [head_target(admin_dir), *(_text(admin_dir / file) for file in _REBASED_BRANCH_FILES)]
    names = [ref.removeprefix(HEADS) for ref in refs if ref.startswith(HEADS)]
    start = _text(admin_dir / "BISECT_START")
    began_detached = len(start) in (40, 64) and not start.strip("0123456789abcdef")
    return [*names, start] if start and not began_detached else names


def _tips(common_dir: Path, pattern: str) -> dict[str, str]:
    listing = plumb(common_dir, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", pattern).text
    return {name: tip for name, _, tip in (line.partition(" ") for line in listing.split("\n") if line)}


def _text(file: Path) -> str:
    return os.fsdecode(read_if_there(file).strip())
