"""Questions about workspaces that change nothing, and whose answers are too costly to keep in the mirror."""

import msgspec

from stead.messages.kinds import Query
from stead.messages.status import Severity

NO_OWN_COMMITS = "it has no commits of its own"


class DiskUse(msgspec.Struct, frozen=True):
    total_bytes: int
    ignored_bytes: int = 0


class MeasureWorkspace(Query[DiskUse], frozen=True):
    """Leaves out other workspaces that lie inside it, so that sums count nothing twice."""

    verb = "workspace.measure"
    id: str


class MeasureWorkspaces(Query[dict[str, DiskUse]], frozen=True):
    """As `MeasureWorkspace` does each, by id. One that cannot be measured is left out."""

    verb = "workspace.measure-many"
    ids: list[str]


class MeasureSpares(Query[DiskUse], frozen=True):
    verb = "workspace.measure-spares"


class LandedVerdict(msgspec.Struct, frozen=True):
    has_landed: bool
    reason: str
    head: str | None = None  # the commit that this is about
    branch: str | None = None  # the branch that this is about
    is_untouched: bool = False  # it is idle, and no commit was ever made in it
    is_own_branch: bool | None = None  # so it may go too; 0.1.0 does not tell


class CheckLanded(Query[LandedVerdict], frozen=True):
    """Whether the worktree is idle and its commits have reached a main line. Any doubt is a no."""

    verb = "workspace.landed"
    id: str


class FindUnworked(Query[list[str]], frozen=True):
    """Those of one repository's worktrees in which no commit was made, so that nothing of theirs can have landed."""

    verb = "workspace.unworked"
    repository_id: str
    ids: list[str]


class Finding(msgspec.Struct, frozen=True):
    check: str
    severity: Severity
    message: str
    fix: str = ""
    host: str | None = None


class CheckHealth(Query[list[Finding]], frozen=True):
    verb = "workspace.health"
