"""Notices, as a log is read, that the program has asked its terminal something, and has its screen answer."""

import re
import time
from pathlib import Path

from stead.hostnode.processes.log_reader import last_written_at, read_log
from stead.hostnode.processes.screen import FLOOD_BYTES, KeptScreen, has_emulator
from stead.messages.process import Output
from stead.messages.sequences import ANSWER, QUESTION, WholeSequences

# A command that was started in the foreground is about to be told the colours of the terminal that it is shown in.
_VIEWER_WAIT_S = 0.5
_FRESH_S = 5.0
_LAST_WORDS_BYTES = 1024


class Questions:
    def __init__(self, screen: KeptScreen, expects_viewer: bool) -> None:
        self._screen = screen
        self._whole = WholeSequences()
        self._heard_offset = 0
        self._is_open = False  # a question may be waiting
        self._is_behind = False
        self._expects_viewer = expects_viewer
        self._asked_s = float("-inf")

    def resume(self, folder: Path) -> None:
        """Of what was asked before this host started, only the last words of a moment ago may still be waiting."""
        self._expects_viewer = False
        last = read_log(folder, -_LAST_WORDS_BYTES, _LAST_WORDS_BYTES)
        self._screen.settled_offset = last.written
        is_fresh = time.time() - (last_written_at(folder) or 0.0) < _FRESH_S
        if is_fresh and (asked := re.search(b"(?:" + QUESTION + rb")+\Z", last.data)):
            self._screen.settled_offset = last.start + asked.start()
            self._heard_offset, self._is_open, self._asked_s = last.end, True, time.monotonic()

    def hear(self, output: Output) -> None:
        if output.dropped:
            self._whole = WholeSequences()
        data = self._whole.feed(output.data)
        self._heard_offset = max(self._heard_offset, output.end - len(self._whole.held))
        if len(data) >= FLOOD_BYTES and self._screen.is_loaded and not self._expects_viewer:
            self._is_open = True  # the emulator finds out sooner than a search would
        elif b"\x1b" in data and re.search(QUESTION, data):
            if not (self._is_open and self._expects_viewer):
                self._asked_s = time.monotonic()
            self._is_open = True
        elif not self._is_open and not output.dropped:
            self._screen.settled_offset = max(self._screen.settled_offset, self._heard_offset)
        self._screen.keep_up(self._heard_offset, now=False)
        self._is_behind = output.end < output.written
        self.answer()

    def welcome_viewer(self) -> None:
        self._expects_viewer = False
        if self._is_open:
            self._screen.keep_up(self._heard_offset, now=True)

    def answer(self) -> float | None:
        """Returns in how many seconds to call it again, if the answer is being held back."""
        if not self._is_open or (self._is_behind and self._screen.is_loaded):  # `keep_up` then soon gets there
            return None
        if self._expects_viewer and (wait_s := self._asked_s + _VIEWER_WAIT_S - time.monotonic()) > 0:
            return wait_s
        self._is_open = self._expects_viewer = False
        self._screen.keep_up(self._heard_offset, now=True)
        return None

    def is_second_answer(self, data: bytes) -> bool:
        """A terminal that is shown the log as it is answers too. Only the clipboard is its own to tell."""
        is_answer = re.fullmatch(b"(?:" + ANSWER + b")+", data) and not data.startswith(b"\x1b]52")
        return bool(is_answer) and time.monotonic() < self._asked_s + _FRESH_S and has_emulator()
