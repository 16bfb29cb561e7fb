"""The submodules that a landing moves. As with `git merge`, their checkouts are left to the user."""

from stead.hostnode.creation.submodules import declared
from stead.hostnode.git.tree_changes import changes_between
from stead.hostnode.machine.disk import exists
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import UncommittedWork
from stead.messages.quantities import some_of


def changed_submodules(task: Worktree, old: str, new: str) -> dict[str, str]:
    """Their new commits, by path."""
    if not (task.path / ".gitmodules").is_file():
        return {}
    changes = changes_between(task.path, old, new)
    return {path: change.new.oid for path, change in changes.items() if change.new.is_submodule}


def require_no_nested_repository(task: Worktree, onto: str) -> None:
    """Git commits one as the id of its HEAD, so its files and commits would go with the task."""
    added = [
        path
        for path, (old, new) in changes_between(task.path, onto, task.head).items()
        if new.is_submodule and not old.is_submodule and exists(task.path / path / ".git")
    ]
    if added and (nested := sorted(set(added).difference(declared(task.path).values()))):
        raise UncommittedWork(
            f"{nested[0]} is a repository of its own and no submodule, so none of its files would land. "
            "Make it a submodule, or keep it out of the task's commits and ignore it, or move its .git away."
        )


def submodule_notes(paths: list[str], target: str) -> list[str]:
    advice = f"Run `git submodule update --init` where {target} is checked out, and push their new commits first."
    return [f"Submodules have changed: {some_of(paths)}. {advice}"] if paths else []
