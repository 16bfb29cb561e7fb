"""Bringing its base into a task. These are verbs of the workspace kind.

They are no mutations: an update that is refused says so to its caller, and leaves no mark on the workspace.
"""

import msgspec

from stead.messages.kinds import Verb


class Updated(msgspec.Struct, frozen=True):
    workspace_id: str
    base: str  # the branch that was brought in, such as origin/main
    old_head: str
    head: str
    commits: int = 0  # of the base, which it lacked
    checkpoint: str | None = None  # the way back; None if it was up to date
    conflicts: list[str] = []  # the first of the paths that were left to be solved in the worktree
    next_steps: list[str] = []  # how to go on from those conflicts, and how to go back
    notes: list[str] = []


class FetchBases(Verb[list[str]], frozen=True):
    """Fetches the bases of these worktrees of one repository, each once. Returns a note on each that failed."""

    verb = "workspace.fetch-bases"
    repository_id: str
    workspace_ids: list[str]


class Update(Verb[Updated], frozen=True):
    verb = "workspace.update"
    id: str
    name: str  # what the user calls it, for hints
    merge: bool = False
    resolve: bool = False
