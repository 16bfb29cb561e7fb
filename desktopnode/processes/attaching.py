"""What a terminal that attaches to a process is sent: the host's drawing of the screen, and then the log."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

import msgspec

from stead.desktopnode.hosts.patience import OnOutage, Patience
from stead.desktopnode.hosts.streams import read_whole
from stead.desktopnode.processes.streams import read_output
from stead.messages.errors import SteadError, Unsupported
from stead.messages.process import Extent, ReadOutput, Resize
from stead.messages.sequences import QUESTION, WholeSequences, setting_keyboard, setting_modes
from stead.messages.terminal import Attach, ReadKeyboard, Viewer

_HISTORY_BYTES = 64 * 1024
_MAX_BEHIND_BYTES = 2**20
# These would act outside the screen a second time.
_SIDE_EFFECTS = rb"\x1b[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)|\x07|\x1b\[[0-9;]*t|\x1b\[[<>=][0-9;]*u"


class TerminalOutput(msgspec.Struct, frozen=True):
    """Bytes to write to an attached terminal."""

    data: bytes
    starts_over: bool = False  # they expect a cleared screen, in a fresh terminal's modes


class Attachment:
    def __init__(self, process_id: str, patience: Callable[[OnOutage], Patience], on_outage: OnOutage | None) -> None:
        self._id = process_id
        self._on_outage = on_outage
        self._patience = patience(self._note_outage)
        self._was_away = False
        self._has_screen = True  # the host has one, and so it is the host that answers the program's questions

    def run(self, viewer: Viewer, from_start: bool) -> Iterator[TerminalOutput]:
        try:
            data, offset = self._draw(Attach(self._id, viewer, from_start))
        except Unsupported:
            self._has_screen = False
            data, offset = (b"", 0) if from_start else self._replay(viewer)
        yield TerminalOutput(data)
        while (yield from self._follow(offset, pace=from_start)):
            data, offset = self._draw(Attach(self._id))
            yield TerminalOutput(data, starts_over=True)

    def _follow(self, offset: int, pace: bool) -> Generator[TerminalOutput, None, bool]:
        """Returns True if it is better to draw the screen anew than to go on."""
        whole, self._was_away = WholeSequences(), False
        for stretch in read_output(self._patience, self._id, offset, Extent.TO_END, pace):
            behind = stretch.written - stretch.end
            if self._has_screen and (stretch.dropped or (not pace and behind > _MAX_BEHIND_BYTES)):
                return True
            gap = f"\r\n[stead: {stretch.dropped:,} bytes are no longer kept]\r\n" if stretch.dropped else ""
            data = whole.feed(stretch.data)
            yield TerminalOutput(gap.encode() + (re.sub(QUESTION, b"", data) if self._has_screen else data))
            if self._has_screen and self._was_away and not behind and not stretch.ended:
                return True
        return False

    def _draw(self, verb: Attach) -> tuple[bytes, int]:
        drawing = self._patience.call(verb)
        return read_whole(self._patience, drawing.content), drawing.offset

    def _replay(self, viewer: Viewer) -> tuple[bytes, int]:
        """For a host with no screen: the modes and the end of the log, after which the program is asked to draw."""
        first = last = self._patience.call(ReadOutput(self._id, -_HISTORY_BYTES))
        history = first.data
        while last.end < first.written and last.data and len(history) < _HISTORY_BYTES:
            history += (last := self._patience.call(ReadOutput(self._id, last.end))).data
        if first.start:
            history = setting_modes(last.modes) + history[history.find(b"\n") + 1 :]
        history = re.sub(QUESTION + b"|" + _SIDE_EFFECTS, b"", history)
        with suppress(Unsupported):
            keyboard = self._patience.call(ReadKeyboard(self._id))
            history += setting_keyboard(keyboard.kitty_flags, keyboard.other_keys)
        self._patience.call(Resize(self._id, viewer.size))
        return history, last.end

    def _note_outage(self, error: SteadError) -> None:
        if self._on_outage:
            self._was_away = True  # it may write over the screen
            self._on_outage(error)
