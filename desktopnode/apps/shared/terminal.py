"""Lends this terminal to a process: keys, size and screen."""

import os
import queue
import re
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stead import DesktopNode, Output, Process, SteadError, TerminalSize
from stead.desktopnode.apps.shared import escapes, relay
from stead.desktopnode.apps.shared.relay import STDIN, STDOUT, write_all

DETACH_KEY = "Ctrl-]"
HISTORY_BYTES = 64 * 1024

# Also as a terminal spells it once a program has asked for richer key codes.
_DETACH = rb"\x1d|\x1b\[93;5(?::1)?u|\x1b\[27;5;93~"
_SIZE_POLL_S = 0.1
_PATIENCE_S = 600.0
_LAST_KEYS_S = 1.0


def has_terminal() -> bool:
    return sys.platform != "win32" and os.isatty(STDIN) and os.isatty(STDOUT) and relay.may_read_input()


def terminal_size() -> TerminalSize:
    try:
        size = os.get_terminal_size(STDOUT)
    except OSError:
        return TerminalSize()
    return TerminalSize(size.columns or 80, size.lines or 24)


def attach(desk: DesktopNode, process: Process, *, from_start: bool = False) -> bool:
    """Returns True once the process has ended, or False when the user detaches. It sets no signal handler.

    A process without a terminal, or a caller without one, is joined by lines instead, and Ctrl-C detaches.
    """
    if process.terminal and has_terminal():
        return _Attachment(desk, process, from_start).run()
    if has_terminal() or not os.isatty(STDIN):
        relay.forward_input(desk, process, close_at_end=False)
    try:
        relay.show_output(desk, process, relay.print_streams, -HISTORY_BYTES, pace=False)
    except KeyboardInterrupt:
        return False
    return True


class _Attachment:
    """Keys and output each have a thread, so that the detach key works whatever the host is doing."""

    def __init__(self, desk: DesktopNode, process: Process, from_start: bool) -> None:
        self._desk = desk
        self._process = process
        self._from_start = from_start
        self._input = desk.processes.input(process.id, patience_s=_PATIENCE_S)
        self._outbox: queue.SimpleQueue[bytes | TerminalSize | None] = queue.SimpleQueue()
        self._screen = threading.Lock()
        self._attached = True
        self._modes: list[int] = []
        self._ended, self._announce_end = os.pipe()
        self._failure: Exception | None = None

    def run(self) -> bool:
        sender = threading.Thread(target=self._send, daemon=True)
        ended = False
        with _raw_terminal():
            try:
                sender.start()
                threading.Thread(target=self._show, daemon=True).start()
                ended = self._read_keys()
            finally:
                self._outbox.put(None)
                os.close(self._ended)
                self._leave_screen(is_tidy=ended and not self._failure)
        if self._failure:
            raise self._failure
        if not ended:
            sender.join(_LAST_KEYS_S)
        return ended

    def _read_keys(self) -> bool:
        size = terminal_size()
        while self._ended not in (ready := select.select([STDIN, self._ended], [], [], _SIZE_POLL_S)[0]):
            if size != (size := terminal_size()):
                self._outbox.put(size)
            if ready:
                data = os.read(STDIN, relay.READ_BYTES)
                keys, *after_detach = re.split(_DETACH, data, maxsplit=1)
                self._outbox.put(keys)
                if after_detach or not data:
                    return False
        return True

    def _send(self) -> None:
        """What is typed during one round trip goes out together in the next."""
        while True:
            items = [self._outbox.get()]
            items += [self._outbox.get() for _ in range(self._outbox.qsize())]
            for size in [item for item in items if isinstance(item, TerminalSize)][-1:]:
                with suppress(SteadError):
                    self._desk.processes.resize(self._process.id, size)
            with suppress(SteadError):  # following the output meets the same trouble, and reports it
                self._input.write(b"".join(item for item in items if isinstance(item, bytes)))
            if None in items:
                return

    def _show(self) -> None:
        try:
            offset = 0 if self._from_start else self._show_history()
            for stretch in self._desk.processes.follow(
                self._process.id, offset, pace=self._from_start, patience_s=_PATIENCE_S, on_outage=self._on_outage
            ):
                gap = f"\r\n[stead: {stretch.dropped:,} bytes are no longer kept]\r\n" if stretch.dropped else ""
                if not self._draw(gap.encode() + stretch.data, stretch):
                    return
        except (SteadError, OSError) as error:
            self._failure = error
        finally:
            os.close(self._announce_end)

    def _show_history(self) -> int:
        first = last = self._desk.processes.read(self._process.id, -HISTORY_BYTES)
        history = first.data
        while last.end < first.written and last.chunks:
            history += (last := self._desk.processes.read(self._process.id, last.end)).data
        if first.start:
            history = escapes.entering(last.modes) + history[history.find(b"\n") + 1 :]
        self._draw(escapes.without_questions(history), last)
        self._outbox.put(terminal_size())
        return last.end

    def _draw(self, data: bytes, stretch: Output | None = None) -> bool:
        with self._screen:
            if self._attached:
                self._modes = stretch.modes if stretch else self._modes
                write_all(STDOUT, data)
            return self._attached

    def _on_outage(self, error: SteadError) -> None:
        self._draw(f"\r\n{relay.outage_notice(self._process)} {DETACH_KEY} detaches.\r\n".encode())

    def _leave_screen(self, *, is_tidy: bool) -> None:
        """A program that has ended has usually put the screen right itself."""
        with self._screen, suppress(OSError):
            self._attached = False
            if self._modes or not is_tidy:
                write_all(STDOUT, escapes.leaving(self._modes))


@contextmanager
def _raw_terminal() -> Iterator[None]:
    import termios
    import tty

    before = termios.tcgetattr(STDIN)
    tty.setraw(STDIN, termios.TCSADRAIN)  # keeps what was typed ahead
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(STDIN, termios.TCSADRAIN, before)
