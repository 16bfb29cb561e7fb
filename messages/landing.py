"""Landing a task on a branch, and taking that back. These are verbs of the process kind, since a check is a process.

They are no mutations: a landing that is refused says so to its caller, and leaves no mark on the workspace.
"""

from enum import StrEnum

import msgspec

from stead.messages.activation import Script
from stead.messages.kinds import Query, Verb

MAX_LISTED_FILES = 500


class LandStrategy(StrEnum):
    REBASE = "rebase"
    SQUASH = "squash"
    MERGE = "merge"


class LandingRecord(msgspec.Struct, frozen=True):
    """One move of a target. `owner_id` is its task's id, which outlasts a restore, or else its workspace's."""

    owner_id: str
    name: str
    workspace_id: str
    repository_id: str
    target: str
    before: str  # the target's tip
    onto: str  # what the work was put on: `before`, or a later commit of the target's upstream
    head: str  # the tip of both the target and the task afterwards
    start: str  # the task's HEAD before it was rebased, squashed or merged
    branch: str | None  # the task's
    strategy: LandStrategy
    commits: int
    was_checked: bool
    at: float
    task_statuses: dict[str, str] = {}  # by id, as they were
    left_behind: list[str] = []  # untracked files that appeared during the check
    notes: list[str] = []
    is_undone: bool = False  # the target is back, and the task is not yet


class LandingPlan(msgspec.Struct, frozen=True):
    target: str
    strategy: LandStrategy
    check: Script | None
    uncommitted: list[str]  # the first MAX_LISTED_FILES
    uncommitted_count: int


class LandingSpec(msgspec.Struct, frozen=True):
    owner_id: str
    into: str | None = None
    strategy: LandStrategy | None = None  # by default the repository's


class PlanLanding(Query[LandingPlan], frozen=True):
    """Raises what would refuse the landing at once."""

    verb = "landing.plan"
    id: str
    spec: LandingSpec


class Candidate(msgspec.Struct, frozen=True):
    """A task that is ready for its check, or one that has landed already."""

    head: str
    needs_check: bool = False
    landed: LandingRecord | None = None


class PrepareLanding(Verb[Candidate], frozen=True):
    """Rebases, squashes or merges in the task's worktree, so that the target can be fast-forwarded to it."""

    verb = "landing.prepare"
    id: str
    spec: LandingSpec
    name: str  # the message of a commit, where none is given
    message: str | None = None
    commit: bool = False
    agreed_files: list[str] = []  # without `commit`, these alone may be committed


class StartCheck(Verb[str | None], frozen=True):
    """Returns the id of the process that checks `head`, which may be an earlier one. None if the task has changed."""

    verb = "landing.check"
    leads_background = False
    id: str
    head: str


class MoveResult(msgspec.Struct, frozen=True):
    landed: LandingRecord | None = None
    task_changed: bool = False  # since it was prepared. With neither this nor a landing, the target has moved


class MoveTarget(Verb[MoveResult], frozen=True):
    """Refuses unless this host has itself seen the check pass for the tree of `head`."""

    verb = "landing.move"
    id: str
    head: str
    task_statuses: dict[str, str] = {}


class FindLanding(Query[LandingRecord | None], frozen=True):
    verb = "landing.find"
    repository_id: str
    owner_ids: list[str]


class MoveTargetBack(Verb[None], frozen=True):
    verb = "landing.move-back"
    owner_id: str


class FinishUnlanding(Verb[list[str]], frozen=True):
    """Gives the task its own commits back and forgets the landing. Returns notes."""

    verb = "landing.finish-unlanding"
    id: str
    owner_id: str
