"""What a task holds beside its HEAD: its own work, and what a check left there."""

from collections.abc import Mapping
from typing import NamedTuple

from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.readers.parsing import parse_status
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.process import ProcessRecord

_CLOCK_STEP_S = 0.02  # files are dated by a coarser clock, which lags


class Uncommitted(NamedTuple):
    tracked: list[str] = []
    untracked: list[str] = []
    leftovers: dict[str, int] = {}  # untracked too, with when each last changed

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
    leftovers = {}
    for path in status.untracked if known or check else ():
        if found := stat_if_there(task.path / path):
            is_of_check = check and check.started_at - _CLOCK_STEP_S <= found.st_ctime <= _end_of(check)
            if is_of_check or known.get(path) == found.st_ctime_ns:
                leftovers[path] = found.st_ctime_ns
    return Uncommitted([*status.tracked], [path for path in status.untracked if path not in leftovers], leftovers)


def _end_of(check: ProcessRecord) -> float:
    return float("inf") if check.is_live else check.ended_at or check.started_at
