"""The submodules that a landing moves. As with `git merge`, their checkouts are left to the user."""

from stead.hostnode.updating.carrying import GITLINK
from stead.hostnode.updating.worktree import Worktree
from stead.messages.quantities import some_of


def changed_submodules(task: Worktree, old: str, new: str) -> list[str]:
    if not (task.path / ".gitmodules").is_file():
        return []
    fields = task.ask("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new).fields
    return [path for change, path in zip(fields[::2], fields[1::2], strict=True) if change.split()[1] == GITLINK]


def submodule_notes(paths: list[str], target: str) -> list[str]:
    advice = f"Run `git submodule update --init` where {target} is checked out, and push their new commits first."
    return [f"Submodules have changed: {some_of(paths)}. {advice}"] if paths else []
