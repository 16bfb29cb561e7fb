"""Which checkout uses a branch: by being on it, or by a rebase or a bisection that will return to it."""

from pathlib import Path

from stead.hostnode.git.checkout import linked_admin_dirs, listed_path
from stead.hostnode.git.command import git
from stead.hostnode.git.operation_state import OTHER_REBASED_BRANCHES, REBASED_BRANCH_FILES, state_text
from stead.hostnode.git.profiles import PLUMBING
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.by_command import head_target
from stead.hostnode.git.readers.parsing import OBJECT_ID


def branch_of(admin_dir: Path) -> str | None:
    """The branch that a checkout is on, or will return to after its rebase or bisection."""
    return next(iter(_own_branches(admin_dir)), None)


def uses_branch(admin_dir: Path, name: str) -> bool:
    rewritten_too = state_text(admin_dir / OTHER_REBASED_BRANCHES).split("\n")
    return name in _own_branches(admin_dir) or BRANCHES + name in rewritten_too


def holder_of(common_dir: Path, name: str) -> Path | None:
    """The checkout that uses the branch."""
    for admin_dir in (common_dir, *linked_admin_dirs(common_dir)):
        if uses_branch(admin_dir, name):
            if admin_dir != common_dir:
                return listed_path(admin_dir) or admin_dir
            if git(common_dir, "config", "--type=bool", "core.bare", profile=PLUMBING, ok_codes=(0, 1)).text != "true":
                return common_dir.parent
    return None


def _own_branches(admin_dir: Path) -> list[str]:
    refs = [head_target(admin_dir), *(state_text(admin_dir / file) for file in REBASED_BRANCH_FILES)]
    names = [ref.removeprefix(BRANCHES) for ref in refs if ref.startswith(BRANCHES)]
    start = state_text(admin_dir / "BISECT_START")
    return [*names, start] if start and not OBJECT_ID.fullmatch(start) else names
