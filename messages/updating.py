"""Bringing its base into a task. These are verbs of the workspace kind.

They are no mutations: an update that is refused says so to its caller, and leaves no mark on the workspace.
"""

import msgspec

from stead.messages.kinds import Query, Verb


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
    went_on: bool = False  # from conflicts that had been solved, so nothing newer was brought in


class AskedRefs(msgspec.Struct, frozen=True):
    """What a desktop knows of a task's branch and base without its host's word."""

    branch: str | None = None
    base: str | None = None
    name: str | None = None  # the task's, from which the host made the branch's if none was given
    branch_prefix: str = ""
    reserved: list[str] = []  # names that it was told not to make
    parent_id: str | None = None  # the task whose branch was its base when that task moved


class TaskBranch(msgspec.Struct, frozen=True):
    """A task as its host tells of it, to a repository that may be on another."""

    id: str
    path: str
    branch: str | None
    head: str
    base: str | None  # as on its record
    has_base: bool = False  # its own repository has that ref
    uncommitted_files: int = 0
    summary: str | None = None  # of its own commits' messages, if it has any and that was asked for
    asked: AskedRefs = AskedRefs()  # the desktop puts this in, whatever the host said


class DescribeBranch(Query[TaskBranch], frozen=True):
    """Refuses while its commits are not what they seem, as in the middle of a rebase."""

    verb = "workspace.describe-branch"
    id: str
    with_summary: bool = False


class SentBase(msgspec.Struct, frozen=True):
    """A task's base as a repository on another host has it."""

    tips: dict[str, str]  # by full name: the base, and then its upstream or the branch that follows it
    stands_in: bool  # that repository lacks the base, so these are of its default branch
    identity: dict[str, str]  # git's variables, for a host that has none
    is_unlanded: bool = False  # they stand in for a base that they never merged


class ReadBase(Query[SentBase | None], frozen=True):
    verb = "workspace.read-base"
    repository_id: str
    base: str | None


class FetchBases(Verb[list[str]], frozen=True):
    """Fetches the bases of these worktrees of one repository, each once. Returns a note on each that failed."""

    verb = "workspace.fetch-bases"
    repository_id: str
    workspace_ids: list[str]
    bases: list[str | None] = []  # of tasks on other hosts


class Kept(msgspec.Struct, frozen=True):
    """Paths in conflict, by the side whose version solves it."""

    own: list[str]
    base: list[str]


class Update(Verb[Updated], frozen=True):
    verb = "workspace.update"
    id: str
    name: str  # what the user calls it, for hints
    merge: bool = False
    resolve: bool = False
    sent: SentBase | None = None  # its commits are here already
    onto: str | None = None  # a branch to bring in, in place of its base
    kept: Kept | None = None
