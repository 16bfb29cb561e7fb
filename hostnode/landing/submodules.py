"""The submodules that a landing moves. As with `git merge`, their checkouts are left to the user."""

from stead.hostnode.updating.carrying import GITLINK
from stead.hostnode.updating.worktree import Worktree
from stead.messages.quantities import some_of


def changed_submodules(task: Worktree, old: str, new: str) -> dict[str, str]:
    """Their new commits, by path."""
    if not (task.path / ".gitmodules").is_file():
        return {}
    fields = task.ask("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new).fields
    changes = zip(fields[1::2], map(str.split, fields[::2]), strict=True)
    return {path: commit for path, (_, mode, _, commit, _) in changes if mode == GITLINK}


def submodule_notes(paths: list[str], target: str) -> list[str]:
    advice = f"Run `git submodule update --init` where {target} is checked out, and push their new commits first."
    return [f"Submodules have changed: {some_of(paths)}. {advice}"] if paths else []
