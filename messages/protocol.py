"""The envelopes between a desktop and a host. None of them knows a kind: bodies are encoded by their own types."""

from enum import StrEnum
from typing import Annotated, TypeVar

import msgspec

from stead.messages import codec
from stead.messages.caller import Caller, Ceiling
from stead.messages.errors import BadMessage, Failure, OutcomeClass, ProtocolMismatch
from stead.messages.kinds import Query, Verb
from stead.messages.version import PROTOCOL

T = TypeVar("T")

HEARTBEAT_S = 1.0
# A request expires before its sender gives the host up, so nothing starts after a caller was told that it failed.
REQUEST_LEASE_S = 3.5
SILENCE_LIMIT_S = 4.0

# Room for an envelope around a body that is sized to a link's payload limit.
ENVELOPE_BYTES = 1024
MAX_RECORD_BYTES = 256 * 1024

_POSITION_ON_THE_WIRE = "pulse"  # protocol 1's name for it

Token = Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z_.-]*\Z", max_length=64)]
Revision = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class RecordedOutcome(msgspec.Struct, frozen=True):
    """How the last verb on a resource failed."""

    verb: str
    failure: Failure
    at: float
    attempt: str = ""  # the tombstone's attempt that it answers, so that an old outcome cannot cancel a Retry

    @property
    def is_terminal(self) -> bool:
        return self.failure.class_ is OutcomeClass.TERMINAL


class Record(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str
    kind: str
    scope: str  # what the host must have looked at before this record's absence means anything
    body: bytes
    outcome: bytes | None = None


class RecordChanges(msgspec.Struct, frozen=True):
    """A delta from the revision `since`, or with `since` None a snapshot."""

    since: Revision | None
    revision: Revision
    records: list[Record] = []
    removed: list[str] = []
    looked: list[str] = []  # the scopes that this run has come to know in full
    released: list[str] = []  # those that it has let go of


class HostPosition(msgspec.Struct, frozen=True):
    """Who a host is and how far it has come. Everything that a host sends carries one."""

    registry_id: Token
    epoch: Token
    revision: Revision
    clock_s: float


class Event(msgspec.Struct, frozen=True):
    """A heartbeat, which may carry a delta or be the last one."""

    position: HostPosition = msgspec.field(name=_POSITION_ON_THE_WIRE)
    changes: RecordChanges | None = None
    goodbye: bool = False


class Request(msgspec.Struct, frozen=True):
    id: Token
    verb: str
    body: bytes
    # These are on the host's clock: when the caller first asked, and the latest start that it accepts.
    epoch: str = ""
    first_asked_s: float = 0.0
    deadline_s: float = 0.0
    attempt: Token = ""
    caller: Caller | None = None


class ReplyState(StrEnum):
    DONE = "done"
    FAILED = "failed"
    RUNNING = "running"
    DROPPED = "dropped"  # late, or for another epoch


class Reply(msgspec.Struct, frozen=True):
    request_id: str
    position: HostPosition = msgspec.field(name=_POSITION_ON_THE_WIRE)
    state: ReplyState
    body: bytes = b""
    failure: Failure | None = None
    stage: str = ""

    def __post_init__(self) -> None:
        if self.failure is None and self.state is ReplyState.FAILED:
            raise ValueError("A failed reply names no failure")


class HostInfo(msgspec.Struct, frozen=True):
    version: str
    kinds: list[str] = []
    ceiling: Ceiling | None = None
    is_uninstalled: bool = False  # its Python is gone, so it can keep no command
    is_busy: bool = False  # stopping it now would cut off a change

    @property
    def acts_as_caller(self) -> bool:
        """False for 0.1, which reads no request's caller and starts every command at the root."""
        return self.ceiling is not None


class Hello(Query[HostInfo], frozen=True):
    """The one verb that needs no epoch or deadline: its reply gives both.

    With a caller, it tells that this desktop stays open.
    """

    verb = "hello"
    needs_caller = False


class Page(msgspec.Struct, frozen=True):
    """One part of a transfer. The parts together are consistent as of one revision."""

    transfer: str
    count: int
    changes: RecordChanges


class Fetch(Query[Page], frozen=True):
    """Without `transfer`, begins one: what changed after `since`, or everything if the host cannot tell."""

    verb = "fetch"
    needs_caller = False
    since: Revision | None = None
    transfer: str = ""
    index: int = 0


class Refresh(Verb[None], frozen=True):
    """Answered once the registry holds every earlier change on disk."""

    verb = "refresh"


class Withdraw(Verb[None], frozen=True):
    """Refuses that attempt for the rest of this run, and is answered once no deletion of the resource is under way.

    Another process may have read a tombstone just before it was withdrawn, and only the host can close that race.
    """

    verb = "withdraw"
    needs_caller = False
    id: str
    attempt: Token


_PREFIX = b"S" + bytes([PROTOCOL])


def pack(message: Request | Reply | Event) -> bytes:
    """The version leads, outside the encoding, so that any two versions can tell each other apart."""
    return _PREFIX + codec.encode(message)


def unpack(frame: bytes, as_type: type[T]) -> T:
    if frame[:2] == _PREFIX:
        return codec.decode(frame[2:], as_type)
    if frame[:1] == b"S" and len(frame) > 1:
        older = "this machine" if frame[1] > PROTOCOL else "the other machine"
        raise ProtocolMismatch(
            f"The other node speaks protocol {frame[1]} and this one {PROTOCOL}. Upgrade Stead on {older}."
        )
    raise BadMessage("That is not a Stead message.")
