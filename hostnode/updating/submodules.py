"""Submodules follow the base, so that none is left looking like a change of the task's that takes it back."""

from collections.abc import Mapping

from stead.hostnode.creation.submodules import fetch_from_model, populate_submodules
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.readers.by_command import head_target
from stead.hostnode.git.tree_changes import Change
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import GitFailed, TimedOut


def follow_submodules(worktree: Worktree, model: Checkout, changes: Mapping[str, Change]) -> list[str]:
    """`model` is the repository's own checkout. Returns a note on each that stays behind."""
    notes = []
    for path, (old, new) in changes.items():
        if not new.is_submodule:
            continue
        inner = checkout_at(worktree.path / path)
        if inner and head_target(inner.admin_dir):
            notes.append(f"The submodule {path} is on a branch, so it stays where it is. The base has {new.oid[:12]}.")
        elif inner or not old.is_submodule:
            try:
                if inner:  # which refuses to overwrite work there
                    fetch_from_model(model, worktree.checkout, path, new.oid)
                    worktree.git(
                        "submodule", "--quiet", "update", "--checkout", "--recursive", "--", f":(literal){path}"
                    )
                else:
                    populate_submodules(model, worktree.checkout, worktree.guard, only=[path])
            except (GitFailed, TimedOut) as failure:
                notes.append(f"The submodule {path} could not be brought to {new.oid[:12]}. {failure.message}")
    return notes
