"""Handles the verbs about a process's terminal."""

import os
import struct
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from stead.actors.keys import KeyType
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.log_reader import log_length
from stead.hostnode.processes.screen import KeptScreen, require_emulator
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.runtime.definition import Call, HostContext, Then, handles
from stead.messages.errors import InvalidInput, NotFound
from stead.messages.hints import pasteable
from stead.messages.process import Resize
from stead.messages.terminal import Attach, Drawing, Keyboard, ReadKeyboard, ReadScreen, Screen, TerminalSize

_SCREEN_KEY = KeyType("screen")
_KEYBOARD_KEY = KeyType("keyboard")
_SCROLLBACK_BYTES = 2**19
_LONGEST_LINE = 4095 if sys.platform == "linux" else 1023


class TerminalVerbs:
    def __init__(self, host: HostContext, table: ProcessTable) -> None:
        self._host = host
        self._table = table

    @handles(ReadScreen, lambda verb: [_SCREEN_KEY(verb.id)])
    def _read_screen(self, verb: ReadScreen, call: Call) -> Screen | Then[Screen] | Future[Then[Screen]]:
        process = self._table.get(verb.id)

        def read() -> Screen:
            with _using(process) as (screen, ended):
                return screen.read(ended, styles=verb.styles)

        if verb.wait_s:
            with _using(process) as (screen, ended):
                written = log_length(process.folder.path)
                if not ended and screen.version() == (verb.offset, verb.size):
                    return process.after_news(written, verb.wait_s, Then([_SCREEN_KEY(verb.id)], read))
        return read()

    @handles(Attach, lambda verb: [_SCREEN_KEY(verb.id)])
    def _attach(self, verb: Attach, call: Call) -> Drawing:
        process = self._table.get(verb.id)
        with _using(process) as (screen, ended):
            if verb.viewer and not ended:
                screen.take_on(verb.viewer, from_start=verb.from_start)
                if verb.viewer.size != screen.size:
                    _resize(process, verb.viewer.size)
                process.welcome_viewer()
                if not verb.from_start:
                    process.channel.send(wire.CONTINUE)
            if verb.from_start:
                require_emulator(load=False)
                return Drawing(self._host.streams.offer(b"", call), 0)
            data, offset = screen.draw(_SCROLLBACK_BYTES if verb.viewer else 0, ended)
        return Drawing(self._host.streams.offer(data, call), offset)

    @handles(Resize, lambda verb: [_SCREEN_KEY(verb.id)])
    def _resize(self, verb: Resize, call: Call) -> None:
        if (process := self._table.get(verb.id)).screen and process.record.is_live:
            with _using(process):
                _resize(process, verb.size)

    @handles(ReadKeyboard, lambda verb: [_KEYBOARD_KEY(verb.id)])
    def _read_keyboard(self, verb: ReadKeyboard, call: Call) -> Keyboard:
        process = self._table.get(verb.id)
        state, is_live = process.state, process.record.is_live
        unread, longest_line, is_hidden = _look_at_input(state.terminal_path) if is_live else (0, None, False)
        return Keyboard(
            list(state.modes),
            list(state.kitty_flags),
            state.other_keys,
            unread,
            longest_line,
            is_hidden=is_hidden,
            is_closed=not is_live or not (process.screen or process.spec.open_input),
        )


@contextmanager
def _using(process: TrackedProcess) -> Iterator[tuple[KeptScreen, bool]]:
    """Also gives whether it had ended before the log was read."""
    name, ended = process.record.name, not process.record.is_live
    if process.screen is None:
        raise InvalidInput(f"{name} has pipes, and so no screen.", hint=pasteable("stead logs", process.id[:8]))
    process.note_read()
    try:
        yield process.screen, ended
    except FileNotFoundError:
        raise NotFound(f"The process {name} was removed.", hint="stead ps") from None
    finally:
        if not process.record.is_live:  # no thread follows it any more, to do this later
            process.screen.rest(now=True)


def _resize(process: TrackedProcess, size: TerminalSize) -> None:
    assert process.screen
    process.screen.resize(size)
    process.channel.send(wire.RESIZE, size.columns, size.rows)
    process.wake_readers()


def _look_at_input(terminal_path: str) -> tuple[int, int | None, bool]:
    """How much the program has yet to read, the longest line that the system would take, and if it hides that."""
    import fcntl
    import termios

    with suppress(OSError, termios.error):
        descriptor = os.open(terminal_path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            (unread,) = struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
            modes = termios.tcgetattr(descriptor)[3] & (termios.ICANON | termios.ECHO)
            return unread, _LONGEST_LINE if modes & termios.ICANON else None, modes == termios.ICANON
        finally:
            os.close(descriptor)
    return 0, None, False
