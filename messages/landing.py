"""Landing a task on a branch, and taking that back. These are verbs of the process kind, since a check is a process.

They are no mutations: a landing that is refused says so to its caller, and leaves no mark on the workspace.
"""

from enum import StrEnum

import msgspec

from stead.messages.activation import Script
from stead.messages.kinds import Query, Verb
from stead.messages.updating import TaskBranch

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


class Target(msgspec.Struct, frozen=True):
    branch: str
    tip: str
    onto: str  # the tip, or a later commit of its upstream that the task builds on
    notes: list[str] = []


class Rules(msgspec.Struct, frozen=True):
    check: str | None = None
    strategy: LandStrategy | None = None


class Aim(msgspec.Struct, frozen=True):
    """What a repository asks of a task on another host that is to land in it."""

    target: Target
    rules: Rules
    landed: LandingRecord | None  # that task's last landing there
    identity: dict[str, str]  # git's variables, for a host that has none
    signs: bool  # its user signs commits


class LandingSpec(msgspec.Struct, frozen=True):
    owner_id: str
    into: str | None = None
    strategy: LandStrategy | None = None  # by default the repository's
    aim: Aim | None = None  # if the target is on another host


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
    changes_submodules: bool = False


class PrepareLanding(Verb[Candidate], frozen=True):
    """Rebases, squashes or merges in the task's worktree, so that the target can be fast-forwarded to it."""

    verb = "landing.prepare"
    id: str
    spec: LandingSpec
    name: str  # the message of a commit, where none is given
    message: str | None = None
    commit: bool = False
    agreed_files: list[str] = []  # without `commit`, these alone may be committed
    agreed_unlisted: int = 0  # and as many others as their list had no room for
    will_go: bool = False  # it is to be deleted, so without a check it need not be prepared for its new files


class KeepTask(Verb[list[str]], frozen=True):
    """For one that was prepared with `will_go`, and stays after all. Returns notes."""

    verb = "landing.keep"
    id: str


class StartCheck(Verb[str | None], frozen=True):
    """Returns the id of the process that checks `head`, which may be an earlier one. None if the task has changed."""

    verb = "landing.check"
    leads_background = False
    id: str
    head: str


class Ready(msgspec.Struct, frozen=True):
    """A task's host has found nothing against this landing, whose target is on another."""

    landing: LandingRecord
    tree: str
    check: str | None  # the text that passed for that tree


class MoveResult(msgspec.Struct, frozen=True):
    landed: LandingRecord | None = None
    task_changed: bool = False  # since it was prepared. With none of these three, the target has moved
    ready: Ready | None = None


class MoveTarget(Verb[MoveResult], frozen=True):
    """Refuses unless this host has itself seen the check pass for the tree of `head`."""

    verb = "landing.move"
    id: str
    head: str
    task_statuses: dict[str, str] = {}


class TakeAim(Query[Aim], frozen=True):
    """For the target's host, which has the task's commits already."""

    verb = "landing.aim"
    repository_id: str
    spec: LandingSpec
    task: TaskBranch


class SignCommits(Verb[str], frozen=True):
    """For the target's host. Returns the head of signed copies of the commits after `onto`, and changes no ref."""

    verb = "landing.sign"
    repository_id: str
    onto: str
    head: str


class AdoptSigned(Verb[None], frozen=True):
    """Puts a prepared task on those copies, unless it has left `head`."""

    verb = "landing.adopt-signed"
    id: str
    head: str
    signed: str


class AcceptLanding(Verb[MoveResult], frozen=True):
    """For the target's host. Refuses a head that does not build on the target, or whose tree is not the checked one."""

    verb = "landing.accept"
    repository_id: str
    aim: Aim
    ready: Ready


class NoteLanded(Verb[bool], frozen=True):
    """Tells the task's host where the target is now. Returns whether the task has changed since."""

    verb = "landing.note"
    id: str
    target: str
    head: str


class ConcludeLanding(Verb[list[str]], frozen=True):
    """For the target's host. Runs the post-merge hook if a kill kept the landing from that, and returns notes."""

    verb = "landing.conclude"
    repository_id: str
    owner_id: str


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
    landing: LandingRecord | None = None  # one that another host remembers, and must forget afterwards


class ForgetLanding(Verb[None], frozen=True):
    """Only one that was taken back."""

    verb = "landing.forget"
    owner_id: str
