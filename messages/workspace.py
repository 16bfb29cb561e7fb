"""Workspaces: repositories, their worktrees, and plain folders.

A repository's scope is its own id, which its worktrees and branches share. A plain folder's is its own id.
"""

from enum import StrEnum
from typing import Annotated

import msgspec

from stead.messages.kinds import Deletion, Kind, Mutation, Verb, verbs_in
from stead.messages.review import Conflict, DiffTotal
from stead.messages.starting import Start
from stead.messages.status import WORKSPACE_STATUSES, SetupState, WorkspaceStatus
from stead.messages.stream import MAX_INLINE_BYTES, Upload


class WorkspaceKind(StrEnum):
    REPOSITORY = "repository"
    WORKTREE = "worktree"
    DIRECTORY = "directory"


class Origin(StrEnum):
    MADE = "made"  # by Stead; the only kind that a cascade takes
    REGISTERED = "registered"
    ADOPTED = "adopted"  # found in a registered repository; its record goes when it does


class GitState(msgspec.Struct, frozen=True):
    #: None when HEAD is detached, unless an operation will return to a branch.
    branch: str | None
    #: None before the first commit. During an operation it need not be the branch's tip.
    head: str | None
    #: Whether there are changed or untracked files. Ignored files do not count.
    dirty: bool = False
    #: The sum of `git diff --numstat --find-renames HEAD`, plus every line of each untracked file. Binary files have no
    #: lines, nor have tracked ones over 16 MiB or untracked ones over 64 MiB.
    lines_added: int = 0
    #: The other sum of that diff.
    lines_removed: int = 0
    #: From `git rev-list --count --left-right HEAD...BASE`. BASE is the first that exists of the worktree's base, the
    #: branch's upstream, the default branch on its remote, and the default branch here.
    ahead: int = 0
    #: The other count of that command.
    behind: int = 0
    #: `git rev-list --count HEAD --not --remotes`. A branch that a desktop sent to the host is not pushed.
    unpushed: int = 0
    #: The tracked paths in `git status --no-renames`. Two that `git diff --find-renames HEAD` pairs count once.
    changed_files: int = 0
    #: The untracked entries in `git status --untracked-files=all`. A nested repository is one entry.
    untracked_files: int = 0
    #: The commits that no ref holds but the worktree's own branch. The stash and Stead's own refs do not count.
    unique_commits: int = 0
    #: What git has begun and not finished: rebase, merge, cherry-pick, revert, am or bisect.
    operation: str | None = None
    #: The paths with a conflict.
    unmerged_files: int = 0
    #: All that has changed since the fork point, as `stead diff` shows it. None when unknown.
    total: DiffTotal | None = None

    def commits_lost(self, deleted: "FrozenBranch | None") -> int:
        """If its worktree goes, together with that branch."""
        return self.unique_commits if self.branch in (None, deleted and deleted.name) else 0


class CopySource(msgspec.Struct, frozen=True):
    workspace_id: str
    checkpoint: str | None = None  # an id, a label or an age; by default its state now


class WorktreeSpec(msgspec.Struct, frozen=True):
    repository_id: str
    name: str  # any text; the host derives a safe and free folder from it, and a branch unless one is given
    branch: str | None = None  # exactly this one: an existing local or remote branch, else a new one
    base: str | None = None  # where a new branch starts; by default HEAD
    parent_folder: str | None = None  # by default under the host's state folder
    from_id: str | None = None  # the worktree whose HEAD is meant; by default the repository's own
    from_default_branch: bool = False  # without a base: the default branch as its remote has it, in place of HEAD
    copy_of: CopySource | None = None  # sent only in a `CreateCopy`
    branch_prefix: str = ""  # of a branch that the host derives


def ref_part(base: str) -> str:
    """`main` of `main~2`."""
    return base.partition("~")[0].partition("^")[0]


class CreatePlan(msgspec.Struct, frozen=True):
    """What the host made of a spec. It is saved before the disk is touched, and dropped once the worktree is ready."""

    branch: str
    commit: str
    start: str | None = None  # what git makes the branch from; None if it was there before
    track: bool = False
    outside: str | None = None  # the source of its code, if that is not one of the project's own branches
    copied: CopySource | None = None  # with the checkpoint's id, so that a replay copies the same one


class Activation(msgspec.Struct, frozen=True):
    activated: bool = False
    port: int | None = None
    setup: SetupState = SetupState.NONE
    problem: str = ""  # why setup failed, or what is wrong with the settings file
    teardown_needs_trust: bool | None = None
    teardown_problem: str | None = None  # how the last teardown failed, or why it was skipped

    def __post_init__(self) -> None:
        if self.teardown_needs_trust is None:  # 0.1.0 stored only this sentence
            msgspec.structs.force_setattr(self, "teardown_needs_trust", "teardown script is skipped" in self.problem)
        if self.teardown_problem is None:  # and this one only as the problem
            stored = self.problem if self.problem.startswith("teardown ") else ""
            msgspec.structs.force_setattr(self, "teardown_problem", stored)


class WorkspaceRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: WorkspaceKind
    path: str
    status: WorkspaceStatus
    origin: Origin
    repository_id: str | None = None  # a repository's own id; None for a plain folder
    git: GitState | None = None  # None when unknown
    base: str | None = None  # the full ref name or the commit that it was made from
    spec: WorktreeSpec | None = None
    own_branch: str | None = None  # the branch that it was made with
    stage: str = ""  # of the verb that is under way
    locked: str | None = None  # git's lock, with its reason
    problem: str = ""  # why it is broken or missing, or `git` is unknown
    activation: Activation | None = None
    plan: CreatePlan | None = None  # only while its create is unfinished
    start_notes: list[str] | None = None  # how its start may not be what was meant; None where nobody looked
    conflicts: tuple[Conflict, ...] | None = None  # None when unknown; they mean nothing while `git` is
    review_problem: str = ""  # why `conflicts` or `git.total` is unknown, or the total is short
    task_ids: list[str] = []  # as desktops have told, and only where Stead did not make it
    checkpoint_problem: str = ""  # why checkpoints fail, or leave out a crowd of files


class Registered(msgspec.Struct, frozen=True):
    id: str  # of the workspace that holds the path
    repository_id: str | None


class Register(Verb[Registered], frozen=True):
    """Registers the repository, worktree or plain folder that holds `path`; `~` is the host's home.

    With `known_id`, the desktop is registering anew what a lost or older registry once held. That id is then
    listed in any case: as a missing `known_kind` if the path is gone or holds something else.
    """

    verb = "workspace.register"
    path: str
    require_git: bool = False
    known_id: str | None = None
    known_kind: WorkspaceKind = WorkspaceKind.REPOSITORY
    keep_listed: bool = True  # without it, a worktree made by hand stays adopted, and its record goes when it does
    worktree_folder: str | None = None  # only checked: it must be a path on this host
    wait: bool = True  # for the first look at its files


class CreateWorktree(Mutation[None], frozen=True):
    """A refusal before anything is made leaves no record. A later failure leaves one that is `create_failed`.

    The reserved branches have tombstones waiting for them, so a derived name must avoid them.
    """

    verb = "workspace.create"
    caller_fields = ("environment", "umask")
    spec: WorktreeSpec
    reserved_branches: list[str] = []
    activate: bool = True
    environment: dict[str, str] | None = None  # the caller's, for git and setup; never stored or logged
    umask: int | None = None  # the caller's
    fetch: bool = True  # without it, no remote is asked anything
    callers_tips: dict[str, str] = {}  # of the branches that the spec means, as the caller's own machine has them
    callers_notes: list[str] = []  # which become start notes


class CreateCopy(CreateWorktree, frozen=True):
    """For a spec with `copy_of`, which an older host would skip."""

    verb = "workspace.create-copy"


class CreateFromSent(CreateWorktree, frozen=True, kw_only=True):
    """For a start that the desktop's machine has found, and whose commits it has sent."""

    verb = "workspace.create-from-sent"
    start: Start


class CreateFromParcel(CreateWorktree, frozen=True):
    """For a spec whose `copy_of` is on another host. The repository must have the commits that the parcel builds on."""

    verb = "workspace.create-from-parcel"
    parcel: Annotated[bytes, msgspec.Meta(max_length=MAX_INLINE_BYTES)] | Upload = b""
    task_id: str | None = None  # of the task that moves here, with its branch and history. Without one it is a copy
    copies_base: bool = False  # where the repository's own is behind. Never on the desktop's machine


class FrozenBranch(msgspec.Struct, frozen=True):
    name: str
    tip: str


class MovedAway(msgspec.Struct, frozen=True):
    """Why a worktree goes: its task is elsewhere."""

    task_id: str
    checkpoint: str | None = None  # what the task took along. The trash notes all that was written after it


class DeleteWorktree(Deletion, frozen=True):
    verb = "workspace.delete"
    repository_id: str
    branch: FrozenBranch | None = None  # deleted too, unless it has moved or is no longer its own
    name: str = ""  # what the user called it, for the trash
    head: str | None = None  # as last seen, which shows that a branch that was renamed has not moved
    moved: MovedAway | None = None  # then a branch that is older than the task stays


class Unregister(Deletion, frozen=True):
    """Forgets a repository, with the records in its scope, or a plain folder. Never touches the disk."""

    verb = "workspace.unregister"


WORKSPACE = Kind("workspace", WorkspaceRecord, verbs_in(__name__), WORKSPACE_STATUSES)
