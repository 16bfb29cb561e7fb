"""What a process's listener is told, and the reading of its log that finds it."""

import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.processes.log_reader import last_written_at, log_length, read_log
from stead.hostnode.terminals.alerts import AlertScanner
from stead.messages import sequences
from stead.messages.process import Output

_HEARD_FILE = "heard"
_HEARD = struct.Struct("<BQ")
_HEARD_VERSION = 1
# Small enough that no other thread waits long for the interpreter while one is searched.
_SLICE_BYTES = 32 * 1024


class ActivityKind(Enum):
    OUTPUT = "output"
    BELL = "bell"
    NOTIFICATION = "notification"
    INPUT = "input"  # from a person: not a terminal's answer, nor a report of focus or the mouse


class Activity(NamedTuple):
    """Each is told once, in order. A host that starts tells what was written while none ran, and nothing earlier.

    Only a terminal has bells and notifications. A flood is told as one OUTPUT every few milliseconds.
    """

    kind: ActivityKind
    at: float  # for what was written while no host ran, when the log was last written
    offset: int  # how much of the log had been heard by then
    text: str = ""  # of a notification: one printable line of at most 300 characters


class ActivityReader:
    def __init__(
        self, folder: Path, tell: Callable[[Activity], None], on_terminal_output: Callable[[Output], None] | None
    ) -> None:
        self._folder = folder
        self._is_terminal = on_terminal_output is not None
        self._on_terminal_output = on_terminal_output
        self._tell = tell
        self._alerts = AlertScanner()
        self.offset = 0
        self._saved_offset: int | None = None
        self._missed = (0, 0.0)  # where the log ended when this host started, and when it was last written

    def resume(self) -> None:
        """Without a record of what was heard, old bells cannot be told from new ones, and none is told."""
        self.offset = log_length(self._folder)
        self._missed = (self.offset, last_written_at(self._folder) or 0.0)
        with suppress(OSError, struct.error):
            version, offset = _HEARD.unpack((self._folder / _HEARD_FILE).read_bytes())
            self.offset = self._saved_offset = offset if version == _HEARD_VERSION else self.offset

    def read_slice(self) -> bool:
        """Returns whether there is more."""
        output = read_log(self._folder, self.offset, _SLICE_BYTES if self._is_terminal else 0)
        end = output.end if self._is_terminal else output.written
        if end <= self.offset:
            return False
        if output.dropped:
            self._alerts = AlertScanner()
        self.offset = end
        at = self._missed[1] if end <= self._missed[0] else time.time()
        self._tell(Activity(ActivityKind.OUTPUT, at, end))
        if alerts := self._alerts.feed(output.data):
            for alert in reversed([*dict.fromkeys(reversed(alerts))][:8]):
                kind = ActivityKind.BELL if alert.text is None else ActivityKind.NOTIFICATION
                self._tell(Activity(kind, at, end, alert.text or ""))
            self.save()
        if self._on_terminal_output:
            self._on_terminal_output(output)
        return end < output.written

    def hear_input(self, data: bytes) -> None:
        if re.sub(sequences.ANSWER + b"|" + sequences.FOCUS_OR_MOUSE, b"", data) if self._is_terminal else data:
            self._tell(Activity(ActivityKind.INPUT, time.time(), self.offset))

    def save(self) -> None:
        if self._saved_offset != self.offset:
            self._saved_offset = self.offset
            with suppress(OSError):
                descriptor = os.open(self._folder / _HEARD_FILE, os.O_WRONLY | os.O_CREAT, 0o600)
                with open(descriptor, "wb", buffering=0) as file:
                    file.write(_HEARD.pack(_HEARD_VERSION, self.offset))
