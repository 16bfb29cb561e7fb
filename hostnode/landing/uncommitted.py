"""What a task holds beside its HEAD: its own work, and what a check left there."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.readers.parsing import parse_status
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.trash.unsaved import WorkFiles, may_overlook_files
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import UncommittedWork
from stead.messages.hints import quoted
from stead.messages.process import ProcessRecord
from stead.messages.quantities import some_of

_EDITS = ("status", "--porcelain", "--untracked-files=no")
_CLOCK_STEP_S = 0.02  # files are dated by a coarser clock, which lags


class Uncommitted(NamedTuple):
    tracked: list[str] = []
    untracked: list[str] = []
    leftovers: dict[str, int] = {}  # untracked too, with when each last changed
    is_disturbed: bool = False  # a tracked file changed while the check ran

    @property
    def work(self) -> list[str]:
        return sorted({*self.tracked, *self.untracked})


def is_seen_clean(catalog: Catalog, task: Worktree) -> bool:
    """As the observer has it, which costs little. It may miss a write that raised no event."""
    catalog.observer.look_now(task.id)
    state = catalog.record(task.id).git
    return state is not None and state.head == task.head and not (state.dirty or state.untracked_files)


def find_uncommitted(task: Worktree, known: Mapping[str, int], check: ProcessRecord | None) -> Uncommitted:
    """A leftover is one that is `known`, or that appeared while `check` ran. Once it is edited, it is work."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked")
    status = parse_status(git(task.path, "status", *options, lane=Lane.OBSERVE).stdout)
    paths = [*status.tracked, *status.untracked] if known or check else []
    times = {path: found.st_ctime_ns for path in paths if (found := stat_if_there(task.path / path))}
    during = {path for path, time_ns in times.items() if check and _was_running(check, time_ns / 1e9)}
    leftovers = {
        path: times[path] for path in status.untracked if path in during or known.get(path, -1) == times.get(path)
    }
    untracked = [path for path in status.untracked if path not in leftovers]
    return Uncommitted([*status.tracked], untracked, leftovers, not during.isdisjoint(status.tracked))


def require_no_hidden_edits(task: Worktree) -> None:
    """The check would see them, and the target would not get them."""
    admin_dir = task.checkout.admin_dir
    if may_overlook_files(admin_dir, len(task.head) // 2) and (
        edited := WorkFiles(task.path, admin_dir).overlooked_edits()
    ):
        raise UncommittedWork(
            "The check would see edits that do not land, since git was told to overlook them: "
            f"{some_of(sorted(edited))}.",
            hint=task.hint("ls-files -v"),
        )


def require_clean_submodules(task: Worktree, found: Uncommitted) -> None:
    """No commit in the task can take their changes in."""
    for path in found.tracked:
        if os.path.lexists(task.path / path / ".git") and git(task.path / path, *_EDITS, lane=Lane.OBSERVE).stdout:
            raise UncommittedWork(
                f"The submodule {path} has changes that are not committed in it.",
                hint=f"git -C {quoted(task.path / path)} status",
            )


def _was_running(check: ProcessRecord, at: float) -> bool:
    return check.started_at - _CLOCK_STEP_S <= at and (check.is_live or at <= (check.ended_at or check.started_at))
