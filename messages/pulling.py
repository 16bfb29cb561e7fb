"""Bringing a task's branch into another machine's repository. This is a verb of the process kind, as landing is."""

import msgspec

from stead.messages.kinds import Verb
from stead.messages.updating import TaskBranch


class Pulled(msgspec.Struct, frozen=True):
    workspace_id: str
    branch: str  # on this machine
    commit: str  # the task's HEAD
    before: str | None  # the branch's tip; None if this made it
    head: str  # and its tip afterwards, which is not `commit` if it had all of that and more
    replaced: bool = False  # what an earlier pull put there, and the task has rewritten since
    uncommitted_files: int = 0  # these stayed on the host
    notes: list[str] = []


class TakeBranch(Verb[Pulled], frozen=True):
    """The task's commits are in this repository already."""

    verb = "landing.take-branch"
    repository_id: str
    owner_id: str
    name: str  # the task's
    task: TaskBranch
    branch: str | None = None  # a name that the user chose
