"""Commands and scripts that run in a workspace. Their scope is the kind's name."""

from enum import StrEnum
from typing import Annotated

import msgspec

from stead.messages.attention import AttentionRecord
from stead.messages.forwarding import ListeningPorts
from stead.messages.kinds import Deletion, Kind, Mutation, Query, Repeatable, Verb, verbs_in
from stead.messages.protocol import Token
from stead.messages.status import LIVE_STATUSES, PROCESS_STATUSES, ProcessStatus
from stead.messages.stream import OpenStream
from stead.messages.terminal import TerminalSize

Offset = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
StartOffset = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]  # if negative, from the end

MAX_INPUT_BYTES = 128 * 1024
QUIET_S = 5.0  # a reader who follows a quiet process gets an empty stretch this often


class ProcessRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    workspace_id: str
    name: str
    command: list[str]
    script: str | None
    status: ProcessStatus
    started_at: float
    exit_code: int | None = None  # 128 + n after signal n
    ended_at: float | None = None
    last_output_at: float | None = None
    terminal: bool = False
    problem: str = ""  # why it could not start, or was lost
    agent_of: str | None = None
    attention: AttentionRecord | None = None
    listening_ports: ListeningPorts = ()  # with those of all that it started
    last_unheard: int = 0  # the number of its last message, until a desktop has imported that

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES


class ProcessSpec(msgspec.Struct, frozen=True):
    """A command, or the name of a script. With both, the command is the script's arguments."""

    workspace_id: str
    command: list[str] = []
    script: str | None = None
    name: str | None = None  # by default from the script or the program
    terminal: TerminalSize | None = None  # without one it gets three pipes
    open_input: bool = False  # whether its input pipe stays open for SendInput
    followed: bool = False  # a reader is about to pace it, so no output may be dropped before that reader begins
    agent_of: str | None = None  # the id of the task whose agent it is, which the host only compares


class StartProcess(Mutation[None], frozen=True):
    """Activates the workspace if need be. Unless `skip_setup`, the process stays `starting` until setup is done.

    The process gets the caller's environment, and then `variables`. Neither is stored.
    """

    verb = "process.start"
    leads_background = False
    caller_fields = ("environment",)
    spec: ProcessSpec
    environment: dict[str, str] | None = None
    variables: dict[str, str] = {}
    skip_setup: bool = False


class StartProcessBelow(StartProcess, frozen=True):
    """Starts it in a subfolder of the workspace, or at the root if there is no such folder."""

    verb = "process.start-below"
    subfolder: str = ""


class Chunk(msgspec.Struct, frozen=True, array_like=True):
    data: bytes
    is_stderr: bool = False


class Output(msgspec.Struct, frozen=True):
    """A stretch of a log. Offsets count every byte that the process ever wrote."""

    start: Offset
    chunks: list[Chunk] = []
    dropped: Offset = 0  # bytes just before `start` that were asked for and are no longer kept
    written: Offset = 0  # the length of the whole log at that moment
    ended: bool = False  # the process has ended, and this reaches the end of what it wrote
    exit_code: int | None = None
    modes: list[int] = []  # the private modes in which its terminal differs from a fresh one; negative if off

    @property
    def data(self) -> bytes:
        return b"".join(chunk.data for chunk in self.chunks)

    @property
    def end(self) -> int:
        return self.start + sum(len(chunk.data) for chunk in self.chunks)


class ReadOutput(Query[Output], frozen=True):
    """A negative offset counts from the end. With `wait_s`, an answer that would be empty waits for news.

    With `pace`, the process is held back so that nothing from `offset` on is dropped, while this reader keeps asking.
    """

    verb = "process.read"
    needs_caller = False
    id: str
    offset: StartOffset = 0
    wait_s: Annotated[float, msgspec.Meta(ge=0, le=30)] = 0.0
    pace: bool = False
    max_bytes: Offset = 2**20


class Extent(StrEnum):
    """How much of a log a reader wants."""

    ONE_STRETCH = "one-stretch"
    TO_PRESENT = "to-present"
    TO_END = "to-end"

    def ends_with(self, output: Output, first: Output) -> bool:
        if self is Extent.TO_END:
            return output.ended
        return self is Extent.ONE_STRETCH or output.end >= first.written


class StreamOutput(OpenStream[None], frozen=True):
    """The stream carries one `Output` after another. `pace` holds the log at `offset`, and `ReadOutput` moves that."""

    verb = "process.stream"
    id: str
    extent: Extent
    offset: StartOffset = 0
    pace: bool = False


class SendInput(Repeatable[None], frozen=True):
    """Each writer numbers its sends from 1 and makes one at a time, so a repeat is recognised and left out."""

    verb = "process.input"
    needs_caller = False
    id: str
    writer: Token
    number: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    data: Annotated[bytes, msgspec.Meta(max_length=MAX_INPUT_BYTES)] = b""
    close: bool = False


class Resize(Repeatable[None], frozen=True):
    """Also makes a full-screen program draw itself again."""

    verb = "process.resize"
    needs_caller = False
    id: str
    size: TerminalSize


class Interrupt(Verb[None], frozen=True):
    """Sends SIGINT to the command's process group, as Ctrl-C would."""

    verb = "process.interrupt"
    needs_caller = False
    id: str


class StopProcess(Mutation[None], frozen=True):
    """Sends TERM to it and to all that it started, and KILL to what is left after `grace_s`."""

    verb = "process.stop"
    needs_caller = False
    grace_s: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 5.0


class RemoveProcess(Deletion, frozen=True):
    """Stops it, and drops its log and its record."""

    verb = "process.remove"


PROCESS = Kind("process", ProcessRecord, verbs_in(__name__), PROCESS_STATUSES)
