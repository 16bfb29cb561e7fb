"""Error codes, their form on the wire, and the exceptions that callers catch."""

from __future__ import annotations

import errno
from enum import StrEnum
from typing import ClassVar

import msgspec


class OutcomeClass(StrEnum):
    TRANSIENT = "transient"
    TERMINAL = "terminal"  # waiting cannot help


class Failure(msgspec.Struct, frozen=True):
    # Text and not an enum, so that a newer host's codes still arrive.
    code: str
    message: str
    hint: str = ""
    class_: OutcomeClass = msgspec.field(default=OutcomeClass.TERMINAL, name="class")
    stage: str = ""


class SteadError(Exception):
    """Stead itself failed in a way that it did not expect."""

    code: str = "internal"
    class_: OutcomeClass = OutcomeClass.TERMINAL
    hint: str = "stead doctor"  # empty where no command would help
    by_code: ClassVar[dict[str, type[SteadError]]] = {}

    def __init__(
        self, message: str, *, hint: str | None = None, class_: OutcomeClass | None = None, stage: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.stage = stage
        if hint is not None:
            self.hint = hint
        if class_ is not None:
            self.class_ = class_

    def __init_subclass__(cls) -> None:
        SteadError.by_code.setdefault(cls.code, cls)

    def to_failure(self) -> Failure:
        """Returns the error as it is sent and stored."""
        return Failure(self.code, _shortened(self.message), self.hint, self.class_, self.stage)

    @staticmethod
    def from_failure(failure: Failure) -> SteadError:
        error_type = SteadError.by_code.get(failure.code, SteadError)
        error = error_type(failure.message, hint=failure.hint, class_=failure.class_, stage=failure.stage)
        error.code = failure.code
        return error

    @staticmethod
    def wrap(error: BaseException) -> SteadError:
        """Gives any exception a code and a class. One that nobody foresaw may pass, so it is transient."""
        if isinstance(error, SteadError):
            return error
        if isinstance(error, OSError) and error.errno == errno.ENOLCK:
            return DiskError(
                f"The file system refuses locks ({error.strerror}), as NFS may. STEAD_HOME and repositories need one "
                "that has them.",
                hint="",
            )
        if isinstance(error, OSError):
            return (DiskFull if error.errno in (errno.ENOSPC, errno.EDQUOT) else DiskError)(str(error))
        return SteadError(f"{type(error).__name__}: {error}", class_=OutcomeClass.TRANSIENT)


_MAX_MESSAGE_CHARS = 4000


def _shortened(message: str) -> str:
    """Keeps both ends: a failing hook may print without limit, and its cause is usually last."""
    each_end = _MAX_MESSAGE_CHARS // 2
    return message if len(message) <= _MAX_MESSAGE_CHARS else f"{message[:each_end]}\n[...]\n{message[-each_end:]}"


class HostUnreachable(SteadError):
    """The request was not sent, and nothing will run later."""

    code = "host-unreachable"
    class_ = OutcomeClass.TRANSIENT
    hint = "stead host ls"


class OutcomeUnknown(SteadError):
    """The request was sent and the host stopped answering, so it may have run."""

    code = "outcome-unknown"
    class_ = OutcomeClass.TRANSIENT
    hint = "stead sync"


class HostConflict(HostUnreachable):
    """Two hosts answer to one name, so the request was not sent."""

    code = "host-conflict"


class ProtocolMismatch(HostUnreachable):
    """The two nodes speak different protocol versions."""

    code = "protocol-mismatch"


class HostRunning(SteadError):
    """Another host node already serves this state folder."""

    code = "host-running"
    hint = "stead host stop"


class BadMessage(SteadError):
    """A message could not be decoded."""

    code = "bad-message"


class Unsupported(SteadError):
    """The host or this system does not offer what was asked."""

    code = "unsupported"
    hint = ""


class Busy(SteadError):
    """Too much is already waiting; later may work."""

    code = "busy"
    class_ = OutcomeClass.TRANSIENT
    hint = ""


class TimedOut(SteadError):
    """A wait ended before its condition held."""

    code = "timed-out"
    class_ = OutcomeClass.TRANSIENT
    hint = ""


class Closed(SteadError):
    """The node was closed."""

    code = "closed"
    class_ = OutcomeClass.TRANSIENT
    hint = ""


class InvalidInput(SteadError):
    """An argument cannot be used as given."""

    code = "invalid-input"
    hint = "stead --help"


class TooLarge(InvalidInput):
    """Input is past a stated limit."""

    code = "too-large"


class InvalidTransition(SteadError):
    """The status table does not allow that change."""

    code = "invalid-transition"
    hint = ""


class InvalidDefinition(SteadError):
    """A kind's definition is incomplete, or repeats another."""

    code = "invalid-definition"
    hint = ""


class NotFound(SteadError):
    """Nothing has that name or id."""

    code = "not-found"
    hint = "stead ls"


class UnknownHost(NotFound):
    """No host has that name."""

    code = "unknown-host"
    hint = "stead host ls"


class UnknownPath(NotFound):
    """There is no such folder, or it is not a repository where one is needed."""

    code = "unknown-path"


class UnknownRef(NotFound):
    """The repository has no such branch, tag or commit."""

    code = "unknown-ref"
    hint = "git branch --all"


class Ambiguous(SteadError):
    """The name fits several things; the message lists them."""

    code = "ambiguous"
    hint = "stead ls"


class NameTaken(SteadError):
    """That name is already in use."""

    code = "name-taken"
    hint = "stead ls"


class PathTaken(SteadError):
    """Something else is at the wanted path."""

    code = "path-taken"
    hint = ""


class PortTaken(SteadError):
    """The wanted port of this machine is in use, or needs privileges."""

    code = "port-taken"
    hint = ""


class NotListening(SteadError):
    """Nothing on the host listens on that port, or the task has no port to forward."""

    code = "not-listening"
    hint = "stead ps"


class BranchInUse(SteadError):
    """The branch is checked out in another worktree."""

    code = "branch-in-use"
    hint = "stead ls"


class BranchClash(SteadError):
    """The branch cannot exist beside another, or exists and differs from the base that was asked for."""

    code = "branch-clash"
    hint = "stead branch ls"


class BranchMoved(SteadError):
    """The branch's tip is no longer the one that the delete froze, or that the landing left."""

    code = "branch-moved"
    hint = "stead branch ls"


class SpecMismatch(SteadError):
    """That id was created with another spec."""

    code = "spec-mismatch"
    hint = "stead ls"


class Deleted(SteadError):
    """That id was deleted, and stays so."""

    code = "deleted"
    hint = "stead trash"


class DeletePending(SteadError):
    """A tombstone holds the wanted path, branch or resource."""

    code = "delete-pending"
    hint = "stead ls"


class Locked(SteadError):
    """Git has the worktree locked."""

    code = "locked"
    hint = ""


class RemovalRefused(SteadError):
    """The removal gate could not verify the target, or it holds another worktree."""

    code = "removal-refused"
    hint = ""


class NotReady(SteadError):
    """The workspace is missing, broken, or still being made or deleted."""

    code = "not-ready"
    hint = "stead ls"


class MergeConflict(SteadError):
    """A task's work conflicts with its base, so nothing was changed; the message lists the files."""

    code = "merge-conflict"
    hint = ""


class GitFailed(SteadError):
    """A git command failed; the message has its words."""

    code = "git-failed"
    hint = ""


class NothingToLand(SteadError):
    """The task has no work that its target lacks."""

    code = "nothing-to-land"
    hint = ""


class UncommittedWork(SteadError):
    """The task has work that is not committed; the message lists the files."""

    code = "uncommitted-work"
    hint = ""


class CheckFailed(SteadError):
    """The repository's check has not passed, so nothing landed."""

    code = "check-failed"
    hint = "stead ps"


class InTheWay(SteadError):
    """The target's checkout has uncommitted or ignored files that would be overwritten."""

    code = "in-the-way"
    hint = ""


class NeedsConfirmation(SteadError):
    """The command would ask first, and there is no terminal."""

    code = "needs-confirmation"
    hint = ""


class NotAllowed(SteadError):
    """An agent asked for what is not its to change, or for what only a person may do."""

    code = "not-allowed"
    hint = ""


class TooMany(SteadError):
    """An agent has started as many sub-tasks as it may."""

    code = "too-many"
    hint = "stead ls"


class NeedsTrust(SteadError):
    """The repository's scripts await approval."""

    code = "needs-trust"
    hint = "stead trust"


class BadSettings(SteadError):
    """A settings file is wrong; the message has the file, the place and the cause."""

    code = "bad-settings"
    hint = ""


class ProcessFailed(SteadError):
    """A command or script could not start, or setup failed."""

    code = "process-failed"
    hint = "stead ps"


class BrokerError(SteadError):
    """The broker is not set up, refused the login, or cannot be run."""

    code = "broker-error"
    hint = ""


class InsecureBroker(BrokerError):
    """The broker lets anyone in, or the connection would be plain text beyond loopback."""

    code = "insecure-broker"


class DiskError(SteadError):
    """The operating system refused a file operation."""

    code = "disk-error"
    class_ = OutcomeClass.TRANSIENT


class DiskFull(DiskError):
    """There is no space left."""

    code = "disk-full"
    hint = "stead du"


class StoreCorrupt(SteadError):
    """A stored file is damaged or is not Stead's. It was left untouched."""

    code = "store-corrupt"
    hint = ""


class StoreTooNew(SteadError):
    """A stored file was written by a newer Stead. It was left untouched."""

    code = "store-too-new"
    hint = ""
