"""Writes a bounded log as a few segment files, each named for the absolute offset at which it begins.

Beside a segment lies the list of offsets in it at which the output switches between stdout and stderr.
"""

import os
import sys
import time

SEGMENT_SUFFIX = ".log"
SWITCHES_SUFFIX = ".switches"
SWITCH_BYTES = 4
SEGMENT_BYTES = 4 * 2**20
MAX_SEGMENTS = 4
HOLD_S = 20.0
AHEAD_BYTES = 64 * 1024
AHEAD_S = 2.0  # a host that says nothing for so long is not waited for


class LogWriter:
    """Writes in the current folder."""

    def __init__(self) -> None:
        self.written = 0
        self._starts: list[int] = []
        self._files: dict[str, int] = {}
        self._room = 0
        self._in_stderr = False
        self._held_offset = 0
        self._held_until = 0.0
        self._heard_offset = 0
        self._heard_until = 0.0

    def note_heard(self, offset: int) -> None:
        self._heard_offset, self._heard_until = offset, time.monotonic() + AHEAD_S

    def ahead_until(self) -> float | None:
        """Until when to wait for the host, as a program waits for any terminal that is slower than it."""
        is_ahead = self.written - self._heard_offset > AHEAD_BYTES
        return self._heard_until if is_ahead and time.monotonic() < self._heard_until else None

    def hold(self, offset: int) -> None:
        self._held_offset, self._held_until = offset, time.monotonic() + HOLD_S

    def full_until(self) -> float | None:
        """When the hold runs out, if more output would now push out what a reader still needs."""
        at_bound = self._room <= 0 and len(self._starts) >= MAX_SEGMENTS
        return self._held_until if at_bound and self._is_held(self._starts[1 - MAX_SEGMENTS]) else None

    def append(self, data: bytes, is_stderr: bool) -> None:
        """What the disk refuses becomes a gap between segments, which readers report. The command goes on."""
        try:
            if self._room <= 0:
                self._begin_segment()
            if is_stderr != self._in_stderr:
                self._write(SWITCHES_SUFFIX, (self.written - self._starts[-1]).to_bytes(SWITCH_BYTES, sys.byteorder))
                self._in_stderr = is_stderr
            self._write(SEGMENT_SUFFIX, data)
        except OSError:
            self._room = 0
        self.written += len(data)

    def _is_held(self, end: int) -> bool:
        return self._held_offset < end and time.monotonic() < self._held_until

    def _begin_segment(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])
        while len(self._starts) >= MAX_SEGMENTS and not self._is_held(self._starts[1]):
            oldest = self._starts.pop(0)
            for name in (f"{oldest}{SEGMENT_SUFFIX}", f"{oldest}{SWITCHES_SUFFIX}"):
                if os.path.exists(name):
                    os.unlink(name)
        self._starts.append(self.written)
        self._room, self._in_stderr = SEGMENT_BYTES, False

    def _write(self, suffix: str, data: bytes) -> None:
        if suffix not in self._files:
            self._files[suffix] = os.open(f"{self._starts[-1]}{suffix}", os.O_WRONLY | os.O_CREAT, 0o600)
        self._room -= len(data)
        while data:
            data = data[os.write(self._files[suffix], data) :]
