"""Every status set, with the transitions that writers may make and the severity that rollups fold."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Generic, TypeVar

from stead.messages.errors import InvalidTransition

S = TypeVar("S", bound=StrEnum)


class Severity(StrEnum):
    """In rising order."""

    OK = "ok"
    BUSY = "busy"
    WARNING = "warning"
    ERROR = "error"


_RANK = {severity: rank for rank, severity in enumerate(Severity)}


def worst(severities: Iterable[Severity]) -> Severity:
    """Returns the highest of the severities, or OK if there is none."""
    return max(severities, key=_RANK.__getitem__, default=Severity.OK)


class StatusSet(Generic[S]):
    def __init__(self, name: str, table: Mapping[S, tuple[Severity, set[S]]]) -> None:
        self.name = name
        self.table = table

    def move(self, old: S, new: S) -> S:
        """Returns the new status, or raises `InvalidTransition` if the table has no such step."""
        if new != old and new not in self.table[old][1]:
            raise InvalidTransition(f"A {self.name} that is {old} cannot become {new}.")
        return new

    def severity(self, status: S) -> Severity:
        """Returns how much attention the status needs."""
        return self.table[status][0]

    def fold(self, statuses: Iterable[S]) -> Severity:
        """Returns the worst severity among the statuses."""
        return worst(map(self.severity, statuses))


class WorkspaceStatus(StrEnum):
    CREATING = "creating"
    READY = "ready"
    MISSING = "missing"
    BROKEN = "broken"
    CREATE_FAILED = "create_failed"
    DELETING = "deleting"
    DELETE_FAILED = "delete_failed"


UNFINISHED_STATUSES = (WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED)  # its create can be run again
_W = WorkspaceStatus
WORKSPACE_STATUSES = StatusSet(
    "workspace",
    {
        _W.CREATING: (Severity.BUSY, {_W.READY, _W.CREATE_FAILED, _W.DELETING}),
        _W.READY: (Severity.OK, {_W.MISSING, _W.BROKEN, _W.DELETING}),
        _W.MISSING: (Severity.WARNING, {_W.READY, _W.BROKEN, _W.DELETING}),
        _W.BROKEN: (Severity.ERROR, {_W.READY, _W.MISSING, _W.DELETING}),
        _W.CREATE_FAILED: (Severity.ERROR, {_W.CREATING, _W.READY, _W.DELETING}),
        _W.DELETING: (Severity.BUSY, {_W.DELETE_FAILED, _W.READY, _W.MISSING, _W.BROKEN, _W.CREATE_FAILED}),
        _W.DELETE_FAILED: (Severity.ERROR, {_W.DELETING, _W.READY, _W.MISSING, _W.BROKEN, _W.CREATE_FAILED}),
    },
)


class SetupState(StrEnum):
    NONE = "none"  # there is neither a prepare nor a setup script
    NEEDS_TRUST = "needs_trust"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


_S = SetupState
SETUP_STATES = StatusSet(
    "setup",
    {
        _S.NONE: (Severity.OK, {_S.NEEDS_TRUST, _S.RUNNING, _S.DONE, _S.FAILED}),
        _S.NEEDS_TRUST: (Severity.WARNING, {_S.NONE, _S.RUNNING, _S.DONE, _S.FAILED}),
        _S.RUNNING: (Severity.OK, {_S.NONE, _S.DONE, _S.FAILED}),
        _S.DONE: (Severity.OK, {_S.NONE}),
        _S.FAILED: (Severity.ERROR, {_S.NONE, _S.NEEDS_TRUST, _S.RUNNING, _S.DONE}),
    },
)


class ProcessStatus(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    EXITED = "exited"  # by itself, with code 0
    FAILED = "failed"  # by itself with another code, or it could not start
    STOPPED = "stopped"  # on request
    LOST = "lost"  # gone without an exit code, as after a reboot


LIVE_STATUSES = (ProcessStatus.STARTING, ProcessStatus.RUNNING)
_P = ProcessStatus
PROCESS_STATUSES = StatusSet(
    "process",
    {
        _P.STARTING: (Severity.BUSY, {_P.RUNNING, _P.EXITED, _P.FAILED, _P.STOPPED, _P.LOST}),
        _P.RUNNING: (Severity.OK, {_P.EXITED, _P.FAILED, _P.STOPPED, _P.LOST}),
        _P.EXITED: (Severity.OK, set()),
        _P.FAILED: (Severity.WARNING, set()),
        _P.STOPPED: (Severity.OK, set()),
        _P.LOST: (Severity.WARNING, set()),
    },
)


class AttentionState(StrEnum):
    WORKING = "working"  # it wrote lately, or reported so
    QUIET = "quiet"  # no output for a while, and nothing more is known
    WAITING = "waiting"  # it rang the bell, sent a notification, or reported so
    FINISHED = "finished"  # it exited with code 0, or reported so
    FAILED = "failed"  # it exited with another code, could not start, or was lost


_A = AttentionState
ATTENTION_STATES = StatusSet(
    "process's attention",
    {
        _A.WORKING: (Severity.OK, {_A.QUIET, _A.WAITING, _A.FINISHED, _A.FAILED}),
        _A.QUIET: (Severity.OK, {_A.WORKING, _A.WAITING, _A.FINISHED, _A.FAILED}),
        _A.WAITING: (Severity.WARNING, {_A.WORKING, _A.QUIET, _A.FINISHED, _A.FAILED}),
        _A.FINISHED: (Severity.OK, {_A.WORKING, _A.QUIET, _A.WAITING, _A.FAILED}),
        _A.FAILED: (Severity.WARNING, set()),
    },
)


class TaskStatus(StrEnum):
    TODO = "todo"
    IN_PROGRESS = "in_progress"
    REVIEW = "review"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"


_T = TaskStatus
TASK_STATUSES = StatusSet(
    "task",
    {
        _T.TODO: (Severity.OK, {_T.IN_PROGRESS, _T.REVIEW, _T.BLOCKED, _T.DONE, _T.CANCELLED}),
        _T.IN_PROGRESS: (Severity.OK, {_T.TODO, _T.REVIEW, _T.BLOCKED, _T.DONE, _T.CANCELLED}),
        _T.REVIEW: (Severity.OK, {_T.TODO, _T.IN_PROGRESS, _T.BLOCKED, _T.DONE, _T.CANCELLED}),
        _T.BLOCKED: (Severity.WARNING, {_T.TODO, _T.IN_PROGRESS, _T.REVIEW, _T.DONE, _T.CANCELLED}),
        _T.DONE: (Severity.OK, {_T.TODO, _T.IN_PROGRESS, _T.REVIEW}),
        _T.CANCELLED: (Severity.OK, {_T.TODO, _T.IN_PROGRESS}),
    },
)


class RunStatus(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"


_R = RunStatus
RUN_STATUSES = StatusSet(
    "automation run",
    {
        _R.STARTING: (Severity.BUSY, {_R.RUNNING, _R.SUCCEEDED, _R.FAILED}),
        _R.RUNNING: (Severity.BUSY, {_R.SUCCEEDED, _R.FAILED}),
        _R.SUCCEEDED: (Severity.OK, set()),
        _R.FAILED: (Severity.ERROR, set()),
        _R.SKIPPED: (Severity.WARNING, set()),
    },
)


class Presence(StrEnum):
    UNKNOWN = "unknown"  # not asked yet
    REACHABLE = "reachable"
    UNREACHABLE = "unreachable"
    CONFLICT = "conflict"  # two hosts answer to the name
    INCOMPATIBLE = "incompatible"  # another protocol version


_H = Presence
PRESENCES = StatusSet(
    "host",
    {
        _H.UNKNOWN: (Severity.BUSY, {_H.REACHABLE, _H.UNREACHABLE, _H.CONFLICT, _H.INCOMPATIBLE}),
        _H.REACHABLE: (Severity.OK, {_H.UNREACHABLE, _H.CONFLICT, _H.INCOMPATIBLE}),
        _H.UNREACHABLE: (Severity.WARNING, {_H.REACHABLE, _H.CONFLICT, _H.INCOMPATIBLE}),
        _H.CONFLICT: (Severity.ERROR, {_H.REACHABLE, _H.UNREACHABLE, _H.INCOMPATIBLE}),
        _H.INCOMPATIBLE: (Severity.ERROR, {_H.REACHABLE, _H.UNREACHABLE, _H.CONFLICT}),
    },
)

STATUS_SETS = tuple(each for each in globals().values() if isinstance(each, StatusSet))
