"""One process's screen: an emulator that is fed from the log, in order with resizes, and that answers the program.

It is fed only when somebody looks, when the program asks something, or before the log could drop what it has not seen.
So most terminals hold no emulator most of the time, and a host that needs none never loads the library.
"""

from __future__ import annotations

import logging
import re
import threading
import time
from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.log_reader import read_log
from stead.hostnode.terminals import drawing
from stead.hostnode.terminals.stored import Setting, Snapshot, TerminalFiles
from stead.messages.errors import Unsupported
from stead.messages.sequences import QUESTION, WholeSequences, setting_keyboard, setting_modes
from stead.messages.terminal import Screen, TerminalSize, Viewer

if TYPE_CHECKING:
    from stead.hostnode.terminals.emulator import Emulator

log = logging.getLogger(__name__)

FLOOD_BYTES = 8 * 1024  # a piece of this size is not searched for questions, which would hold up other threads

_SLICE_BYTES = 128 * 1024
_LAG_BYTES, _LAG_WITHOUT_EMULATOR_BYTES = 24 * 1024, 512 * 1024
_SNAPSHOT_EVERY_BYTES = 4 * 2**20
_IDLE_S = 60.0
_MAX_SIZES = 1000
_MAX_SINGLE_ANSWERS = 8


class KeptScreen:
    """Thread-safe. `answer` is given what the terminal replies, and the offset at which the question ended."""

    def __init__(
        self,
        folder: Path,
        size: TerminalSize,
        state: Callable[[], wire.State],
        answer: Callable[[bytes, int | None], None],
        ask_to_redraw: Callable[[TerminalSize], None],
    ) -> None:
        self._folder = folder
        self._first_size = size
        self._state = state
        self._answer = answer
        self._ask_to_redraw = ask_to_redraw
        self._files = TerminalFiles(folder)
        self._lock = threading.RLock()
        self._emulator: Emulator | None = None
        self._offset = self._saved_offset = 0  # of the emulator, and of its snapshot
        self._sizes: list[tuple[int, int, int]] = []  # those that lie ahead of it
        self._used_s = 0.0
        self.settled_offset = 0  # no question that ends by here is to be answered

    @cached_property
    def _setting(self) -> Setting:
        return self._files.read(Setting)

    @property
    def size(self) -> TerminalSize:
        return TerminalSize(*self._setting.sizes[-1][1:]) if self._setting.sizes else self._first_size

    @property
    def is_loaded(self) -> bool:
        return self._emulator is not None

    def keep_up(self, offset: int, *, now: bool) -> None:
        """Called as the log grows."""
        if (now or offset - self._offset > (_LAG_BYTES if self._emulator else _LAG_WITHOUT_EMULATOR_BYTES)) and (
            has_emulator()
        ):
            with self._lock:
                self._catch_up(offset)

    def version(self) -> tuple[int, TerminalSize]:
        with self._lock:
            size = TerminalSize(*self._catch_up().size)
            return self._offset, size

    def read(self, ended: bool, *, styles: bool = True) -> Screen:
        with self._lock:
            return drawing.screen_of(self._catch_up(), self._offset, ended, styles=styles)

    def draw(self, scrollback_bytes: int, ended: bool) -> tuple[bytes, int]:
        """Also returns the offset from which the log goes on."""
        with self._lock:
            emulator = self._catch_up()
            if ended:
                return drawing.draw_last_words(emulator, scrollback_bytes), self._offset
            return drawing.draw(emulator, scrollback_bytes, self._state().other_keys), self._offset

    def resize(self, size: TerminalSize) -> None:
        """Call it before the program is told, so that all that it draws for the new size comes after."""
        with self._lock:
            if size == self.size:
                return
            emulator = self._catch_up() if has_emulator() else None
            self._setting.sizes = [*self._setting.sizes, (self._offset, size.columns, size.rows)][-_MAX_SIZES:]
            self._files.write(self._setting)
            if emulator and (report := emulator.resize(size.columns, size.rows)):
                self._answer(report, None)

    def take_on(self, viewer: Viewer, *, from_start: bool) -> None:
        with self._lock:
            setting = self._setting
            old = (setting.foreground, setting.background, setting.first_row)
            if viewer.foreground is not None and viewer.background is not None:
                setting.foreground, setting.background = viewer.foreground, viewer.background
            if from_start and not self._saved_offset and viewer.cursor_row != setting.first_row:
                setting.first_row = viewer.cursor_row
                self._drop()
            if old != (setting.foreground, setting.background, setting.first_row):
                self._files.write(setting)
            if self._emulator:
                self._emulator.set_default_colours(setting.foreground, setting.background)

    def rest(self, *, now: bool = False) -> None:
        """Gives the emulator's memory back if it has been idle."""
        if self._emulator and (now or time.monotonic() > self._used_s + _IDLE_S):
            with self._lock:
                if self._offset > self._saved_offset + _SLICE_BYTES:
                    self._save()
                self._drop()

    def _drop(self) -> None:
        if self._emulator:
            self._emulator.close()
        self._emulator = None

    def _load(self) -> Emulator:
        require_emulator()
        from stead.hostnode.terminals.emulator import Emulator

        snapshot = self._files.read(Snapshot)
        if snapshot.content and (emulator := Emulator.restore(snapshot.content)):
            self._offset = self._saved_offset = snapshot.offset
        else:
            emulator = Emulator.new(self._first_size.columns, self._first_size.rows)
            emulator.feed(b"\x1b[%dH" % (self._setting.first_row + 1))
            self._offset = self._saved_offset = 0
        emulator.set_default_colours(self._setting.foreground, self._setting.background)
        ahead = [size for size in self._setting.sizes if size[0] >= self._offset]
        at_snapshot = [size for size in ahead if self._offset and size[0] == self._offset]
        self._sizes = at_snapshot[-1:] + ahead[len(at_snapshot) :]
        return emulator

    def _catch_up(self, end: int | None = None) -> Emulator:
        """By default to where the log ends now. It stops short of a sequence that is not yet whole."""
        emulator = self._emulator = self._emulator or self._load()
        self._used_s = time.monotonic()
        whole, has_gap = WholeSequences(), False
        while True:
            while self._sizes and self._sizes[0][0] <= self._offset:
                emulator.resize(*self._sizes.pop(0)[1:])
            position = self._offset + len(whole.held)
            until_resize = self._sizes[0][0] - position if self._sizes else _SLICE_BYTES
            if until_resize <= 0:
                emulator.resize(*self._sizes.pop(0)[1:])
                continue
            if end is not None and position >= end and not self._sizes:
                break
            wanted = _SLICE_BYTES if end is None or self._sizes else end - position
            output = read_log(self._folder, position, min(_SLICE_BYTES, until_resize, wanted))
            end = output.written if end is None else end
            if output.dropped:
                whole, has_gap, self._offset = WholeSequences(), True, output.start
                if clean_start := re.search(rb"\x1b|(?<=\n)", output.data):  # the gap may end inside a sequence
                    self._offset += clean_start.start()
                self._bridge_gap(emulator)
                end = output.written  # the keeper's modes are those of the log's end
            elif output.chunks:
                self._feed(emulator, whole.feed(output.data))
            elif self._sizes:  # the disk lost the end of the log
                emulator.resize(*self._sizes.pop(0)[1:])
            else:
                break
        if has_gap:
            self._end_gap(emulator)
        if has_gap or self._offset > self._saved_offset + _SNAPSHOT_EVERY_BYTES:
            self._save()
        return emulator

    def _feed(self, emulator: Emulator, data: bytes) -> None:
        """Only what the pattern finds is answered, since that is what no attached terminal gets to see."""
        start = min(len(data), max(0, self.settled_offset - self._offset))
        emulator.feed(data[:start])
        questions = re.compile(QUESTION).finditer(data, start)
        if len(data) - start >= FLOOD_BYTES:
            replies = emulator.feed(data[start:])
            answers = [(replies, last.end()) for last in [*questions][-1:]] if replies else []
        else:
            answers = []
            for question in questions:
                emulator.feed(data[start : question.start()])
                if reply := emulator.feed(question[0]):
                    answers.append((reply, question.end()))
                start = question.end()
            emulator.feed(data[start:])
        if len(answers) > _MAX_SINGLE_ANSWERS:
            answers = [(b"".join(reply for reply, _ in answers), answers[-1][1])]
        for reply, end in answers:
            self._answer(reply, self._offset + end)
        self._offset += len(data)
        self.settled_offset = max(self.settled_offset, self._offset)

    def _bridge_gap(self, emulator: Emulator) -> None:
        """The keeper has seen the modes that were set in what is gone."""
        modes = self._state().modes
        wanted = {mode: -mode not in modes for mode in drawing.ON_AT_FIRST}
        wanted |= {mode: mode in modes for mode in (*drawing.ALTERNATE_SCREENS, *drawing.OFF_AT_FIRST)}
        changes = sorted(mode if on else -mode for mode, on in wanted.items() if emulator.has_mode(mode) != on)
        emulator.feed(b"\x18" + setting_modes(changes))

    def _end_gap(self, emulator: Emulator) -> None:
        state, unfinished = self._state(), emulator.unfinished()
        emulator.feed(b"\x18\x1b[<8u\x1b[>4m" + setting_keyboard(state.kitty_flags, state.other_keys) + unfinished)
        self._ask_to_redraw(self.size)

    def _save(self) -> None:
        if self._emulator:
            self._files.write(Snapshot(offset=self._offset, content=self._emulator.snapshot()))
            self._saved_offset = self._offset


@cache
def has_emulator() -> bool:
    try:
        import stead.hostnode.terminals.emulator  # noqa: F401
    except (ImportError, OSError) as error:
        log.warning("Terminals have no screen here: %s", error)
        return False
    return True


def require_emulator(*, load: bool = True) -> None:
    """Without `load` it only looks whether the library is installed, which is quick."""
    if not (has_emulator() if load else find_spec("pyghostty")):
        raise Unsupported(
            "This host cannot keep a screen, because pyghostty does not load there. It has builds for Linux on x86-64 "
            "and Arm, and for Apple silicon.",
            hint="stead logs",
        )
