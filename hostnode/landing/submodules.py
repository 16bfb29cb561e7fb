"""The submodules that a landing moves. As with `git merge`, their checkouts are left to the user."""

from stead.hostnode.git.tree_changes import changes_between
from stead.hostnode.updating.worktree import Worktree
from stead.messages.quantities import some_of


def changed_submodules(task: Worktree, old: str, new: str) -> dict[str, str]:
    """Their new commits, by path."""
    if not (task.path / ".gitmodules").is_file():
        return {}
    changes = changes_between(task.path, old, new)
    return {path: change.new.oid for path, change in changes.items() if change.new.is_submodule}


def submodule_notes(paths: list[str], target: str) -> list[str]:
    advice = f"Run `git submodule update --init` where {target} is checked out, and push their new commits first."
    return [f"Submodules have changed: {some_of(paths)}. {advice}"] if paths else []
