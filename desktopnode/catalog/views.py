"""The frozen structs that callers get for a workspace. They encode to the command's JSON."""

from __future__ import annotations

from datetime import datetime

import msgspec

from stead.desktopnode.storage.moments import moment
from stead.messages.attention import NEEDS_A_PERSON
from stead.messages.errors import OutcomeClass
from stead.messages.hints import from_host
from stead.messages.protocol import RecordedOutcome
from stead.messages.review import Conflict
from stead.messages.status import LIVE_STATUSES, AttentionState, ProcessStatus, SetupState, Severity, WorkspaceStatus
from stead.messages.workspace import GitState, Origin, WorkspaceKind


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    verb: str
    stage: str
    class_: OutcomeClass = msgspec.field(name="class")
    message: str
    at: datetime
    code: str
    hint: str

    @classmethod
    def of(cls, recorded: RecordedOutcome | None, host: str) -> Outcome | None:
        if recorded is None:
            return None
        failure = recorded.failure
        return cls(
            verb=recorded.verb.rpartition(".")[2],
            stage=failure.stage,
            class_=failure.class_,
            message=failure.message,
            at=moment(recorded.at),
            code=failure.code,
            hint=from_host(host, failure.hint),
        )


class TaskRef(msgspec.Struct, frozen=True):
    id: str
    name: str


class Attention(msgspec.Struct, frozen=True):
    """While its host is unreachable, this is only the last that was known."""

    state: AttentionState
    since: datetime
    message: str
    process_id: str

    @property
    def needs_person(self) -> bool:
        return self.state in NEEDS_A_PERSON


class ProcessSummary(msgspec.Struct, frozen=True):
    id: str
    name: str
    status: ProcessStatus
    exit_code: int | None
    last_output_at: datetime | None
    agent_of: str | None = None  # a task's id
    attention: Attention | None = None
    listening_ports: tuple[int, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES


class Workspace(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str  # its task's, also while that is being deleted; else its branch or folder
    host: str
    reachable: bool
    observed_at: datetime | None
    kind: WorkspaceKind
    path: str
    status: WorkspaceStatus
    severity: Severity
    active: bool  # it has running processes
    project: str | None
    project_id: str | None
    tasks: tuple[TaskRef, ...]
    git: GitState | None  # None when unknown
    outcome: Outcome | None
    origin: Origin
    repository_id: str | None
    base: str | None
    own_branch: str | None
    stage: str
    locked: str | None
    problem: str
    port: int | None
    setup: SetupState
    processes: tuple[ProcessSummary, ...]
    attention: Attention | None = None
    delete_pending: bool  # this desktop holds a tombstone for it
    start_notes: tuple[str, ...] | None = None  # how its start may not be what was meant; None where nobody looked
    conflicts: tuple[Conflict, ...] | None = None  # with its base and with other tasks; None when unknown
    listening_ports: tuple[int, ...] = ()  # those of its processes that the host's loopback reaches
    review_problem: str = ""  # why `conflicts` or `git.total` is unknown, or the total is short
    checkpoint_problem: str = ""  # why checkpoints fail, or leave out a crowd of files
