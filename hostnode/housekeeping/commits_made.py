"""History cannot tell a branch that was merged from one that never began, so this asks the reflogs."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from stead.hostnode.git.command import Lane, ask_git
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.reflog import WALK_REFLOGS

# The reflog messages of commands that make a commit. A fast-forward or a reset only moves to somebody's.
_MAKES_A_COMMIT = re.compile(
    r"(stead )?commit|cherry-pick|revert|am:|[^:]*\((pick|continue|squash|fixup|reword|edit)\):"
)
_NEWEST_OF_A_REFLOG = 200


def commits_made(common_dir: Path, branches: Mapping[Path, str | None]) -> dict[Path, list[str]]:
    """In each checkout or on its branch, oldest first, by one git. Both are by the checkout's admin folder."""
    logs = {
        admin_dir: [*([BRANCHES + branch] if branch else ()), _head_of(admin_dir, common_dir)]
        for admin_dir, branch in branches.items()
    }
    asked = os.fsencode("".join(f"{ref}\n" for ref in {ref for refs in logs.values() for ref in refs}))
    walk = (*WALK_REFLOGS, "-z", "--format=%H %gD %gs", "--stdin", "--")
    newest_first = defaultdict(list)
    for entry in ask_git(common_dir, *walk, stdin=asked, lane=Lane.OBSERVE).fields if asked else ():
        commit, selector, message = entry.split(" ", 2)
        if _MAKES_A_COMMIT.match(message):
            newest_first[selector.rpartition("@{")[0]].append(commit)
    return {
        admin_dir: [*dict.fromkeys(each for ref in refs for each in reversed(newest_first[ref][:_NEWEST_OF_A_REFLOG]))]
        for admin_dir, refs in logs.items()
    }


def _head_of(admin_dir: Path, common_dir: Path) -> str:
    return "HEAD" if admin_dir == common_dir else f"worktrees/{admin_dir.name}/HEAD"
