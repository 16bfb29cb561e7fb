"""Saving, deleting and reviving a branch, with its reflog and settings."""

import itertools
import os
from pathlib import Path

from stead.hostnode.git.branch_use import branch_of, holder_of
from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.operation_state import REBASED_BRANCH_FILES, state_text
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.by_command import head_target
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.entry import SavedBranch
from stead.hostnode.trash.reflogs import create_with_reflog, saved_reflog
from stead.hostnode.trash.settings import read_settings, remove_settings, replace_settings
from stead.messages.naming import numbered


def tip_of(common_dir: Path, name: str) -> str | None:
    """Unlike `rev-parse`, this reads no revision syntax into the name."""
    return _tips(common_dir, BRANCHES + name).get(name)


def save_branch(common_dir: Path, name: str, tip: str | None) -> SavedBranch:
    return SavedBranch(name, tip, saved_reflog(common_dir, BRANCHES + name), read_settings(common_dir, name))


def delete_branch(common_dir: Path, branch: SavedBranch) -> None:
    """Git itself refuses if the tip is another. The user's hooks run, as for any other change to a branch."""
    ref = BRANCHES + branch.name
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
    tips = _tips(common_dir, BRANCHES)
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
    if head_target(admin_dir) == BRANCHES + old:
        plumb(admin_dir, "symbolic-ref", "HEAD", BRANCHES + new)
    for file, prefix in (*((file, BRANCHES) for file in REBASED_BRANCH_FILES), ("BISECT_START", "")):
        if state_text(admin_dir / file) == prefix + old:
            (admin_dir / file).write_bytes(os.fsencode(f"{prefix}{new}\n"))


def _create(common_dir: Path, name: str, branch: SavedBranch) -> None:
    """The ref comes last, so that a repeat after a crash does the rest again."""
    if branch.config:
        replace_settings(common_dir, name, branch.config)
    if branch.tip:
        create_with_reflog(common_dir, BRANCHES + name, branch.tip, branch.reflog)


def _tips(common_dir: Path, pattern: str) -> dict[str, str]:
    listing = plumb(common_dir, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", pattern).text
    return {name: tip for name, _, tip in (line.partition(" ") for line in listing.split("\n") if line)}
