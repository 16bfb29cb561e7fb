"""What attention keeps in a process's folder, and the reports that the process leaves there."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from stead._reporting import FORMAT_VERSION, MAX_TEXT_CHARS, REPORTS_FOLDER, STATE_REPORT
from stead.actors.state.home import write_atomically
from stead.hostnode.attention.judging import Claim
from stead.hostnode.processes.versioned import read_versioned

T = TypeVar("T")

_MEMORY_FILE = "attention"
_MEMORY_VERSION = 1
_MAX_FILE_BYTES = 16 * 1024


class StateReport(msgspec.Struct, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=0, le=2**33)]
    state: Literal["working", "waiting", "finished"]
    text: Annotated[str, msgspec.Meta(max_length=MAX_TEXT_CHARS)] = ""


class Memory(msgspec.Struct, frozen=True):
    claim: Claim | None = None
    offset: int = 0  # in the log, when the claim was last made
    report_at: float = 0.0  # of the last report that was heard
    version: int = _MEMORY_VERSION


class AttentionFiles:
    def __init__(self, folder: Path) -> None:
        self._memory = folder / _MEMORY_FILE
        self._report = folder / REPORTS_FOLDER / STATE_REPORT
        self._is_newer = False

    def report(self) -> StateReport | None:
        version, report = _read(self._report, StateReport)
        return report if version == FORMAT_VERSION else None

    def recall(self) -> Memory:
        version, memory = _read(self._memory, Memory)
        self._is_newer = version > _MEMORY_VERSION
        return memory if memory and not self._is_newer else Memory()

    def remember(self, memory: Memory) -> None:
        """Not durably: a power cut ends the process too."""
        if not self._is_newer:
            with suppress(OSError):  # on a full disk it is only forgotten by the next host
                write_atomically(self._memory, msgspec.json.encode(memory), durable=False)


def _read(path: Path, as_type: type[T]) -> tuple[int, T | None]:
    try:
        return read_versioned(path, as_type, _MAX_FILE_BYTES)
    except OSError:
        return 0, None
