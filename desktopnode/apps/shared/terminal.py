"""Lends this terminal to a process: keys, size and screen."""

import os
import queue
import select
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stead import DesktopNode, InvalidInput, Process, SteadError, TerminalSize, Viewer
from stead.desktopnode.apps.shared import relay
from stead.desktopnode.apps.shared.keyboard import DETACH_KEY as DETACH_KEY
from stead.desktopnode.apps.shared.keyboard import QUESTIONS, KeyReader
from stead.desktopnode.apps.shared.relay import STDIN, STDOUT, write_all
from stead.desktopnode.apps.shared.terminal_modes import Restorer

HISTORY_BYTES = 64 * 1024

_ANSWER_WAIT_S = 0.2
_PLAIN_AGAIN = b"\x18\x0f\x1b[m"  # ends any sequence, and resets the character set and the colours
_SIZE_POLL_S = 0.1
_PATIENCE_S = 600.0
_LAST_KEYS_S = 1.0
_COLOUR_WAIT_S = 1.0  # an answer that came later would be taken for keys

_writing = threading.Lock()


def has_terminal() -> bool:
    return sys.platform != "win32" and os.isatty(STDIN) and os.isatty(STDOUT) and relay.may_read_input()


def described() -> dict[str, str]:
    """The variables that tell a process what kind of terminal this is."""
    return {key: os.environ[key] for key in ("TERM", "COLORTERM") if key in os.environ}


def terminal_size() -> TerminalSize:
    try:
        size = os.get_terminal_size(STDOUT)
    except OSError:
        return TerminalSize()
    return TerminalSize(size.columns or 80, size.lines or 24)


def background_colour() -> int | None:
    """As 0xRRGGBB, if the terminal tells. It is not asked when keys were typed ahead, which asking would swallow."""
    if not has_terminal():
        return None
    keys, deadline = KeyReader(), time.monotonic() + _COLOUR_WAIT_S
    with _raw_terminal():
        if select.select([STDIN], [], [], 0)[0]:
            return None
        write_all(STDOUT, QUESTIONS)
        while keys.awaits_answers and (left_s := deadline - time.monotonic()) > 0:
            if select.select([STDIN], [], [], left_s)[0]:
                keys.feed(os.read(STDIN, relay.READ_BYTES))
    return keys.viewer(terminal_size()).background


def interject(sequence: bytes) -> None:
    """Writes between two stretches of an attached process's output, each of which holds whole sequences."""
    with _writing, suppress(OSError):
        write_all(STDOUT, sequence)


def attach(desk: DesktopNode, process: Process, *, from_start: bool = False) -> bool:
    """Returns True once the process has ended, or False when the user detaches. It sets no signal handler.

    A process without a terminal, or a caller without one, is joined by lines instead, and Ctrl-C detaches.
    """
    if process.id == os.environ.get("STEAD_PROCESS_ID"):
        raise InvalidInput(
            f"This runs inside {process.name}, which would be shown its own output without end.", hint=""
        )
    if process.terminal and has_terminal():
        return _Attachment(desk, process, from_start).run()
    if has_terminal() or not os.isatty(STDIN):
        relay.forward_input(desk, process, close_at_end=False)
    try:
        relay.show_output(desk, process, relay.FilteredPrinter(), -HISTORY_BYTES, pace=False)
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
        self._attached = True
        self._keys = KeyReader()
        self._restorer = Restorer()
        self._was_away = False
        self._ended, self._announce_end = os.pipe()
        self._failure: Exception | None = None

    def run(self) -> bool:
        sender = threading.Thread(target=self._send, daemon=True)
        ended = False
        with _raw_terminal():
            try:
                sender.start()
                viewer = self._ask_terminal()
                threading.Thread(target=self._show, args=[viewer], daemon=True).start()
                ended = self._read_keys(viewer.size)
            finally:
                self._outbox.put(None)
                os.close(self._ended)
                self._leave_screen(is_tidy=ended and not self._failure)
        if self._failure:
            raise self._failure
        if not ended:
            sender.join(_LAST_KEYS_S)
        return ended

    def _ask_terminal(self) -> Viewer:
        """The host answers the program's questions, and should say what this terminal would."""
        write_all(STDOUT, QUESTIONS)
        deadline = time.monotonic() + _ANSWER_WAIT_S
        while self._keys.awaits_answers and select.select([STDIN], [], [], max(0, deadline - time.monotonic()))[0]:
            if not self._pass_keys_on() or time.monotonic() > deadline:
                break
        return self._keys.viewer(terminal_size())

    def _read_keys(self, size: TerminalSize) -> bool:
        while not self._keys.detached:
            if self._ended in (ready := select.select([STDIN, self._ended], [], [], _SIZE_POLL_S)[0]):
                return True
            if size != (size := terminal_size()):
                self._outbox.put(size)
            if ready:
                self._pass_keys_on()
            elif held := self._keys.give_up_waiting():
                self._outbox.put(held)
        return False

    def _pass_keys_on(self) -> bool:
        """False once the user has detached, or the terminal is gone."""
        if not (data := os.read(STDIN, relay.READ_BYTES)):
            self._keys.detached = True
        elif keys := self._keys.feed(data):
            self._outbox.put(keys)
        return not self._keys.detached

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

    def _show(self, viewer: Viewer) -> None:
        try:
            for output in self._desk.terminals.attach(
                self._process.id, viewer, from_start=self._from_start, patience_s=_PATIENCE_S, on_outage=self._on_outage
            ):
                if not self._draw(output.data, output.starts_over):
                    return
                if self._was_away:  # a resize may have been lost
                    self._was_away = False
                    if viewer.size != (size := terminal_size()):
                        self._outbox.put(size)
        except (SteadError, OSError) as error:
            self._failure = error
        finally:
            os.close(self._announce_end)

    def _draw(self, data: bytes, starts_over: bool = False) -> bool:
        with _writing:
            if self._attached:
                if starts_over:
                    write_all(STDOUT, _PLAIN_AGAIN + self._restorer.undo() + b"\x1b[H\x1b[2J")
                    self._restorer = Restorer()
                write_all(STDOUT, self._restorer.follow(data))
            return self._attached

    def _on_outage(self, error: SteadError) -> None:
        self._was_away = True
        self._draw(f"\r\n{relay.outage_notice(self._process)} {DETACH_KEY} detaches.\r\n".encode())

    def _leave_screen(self, *, is_tidy: bool) -> None:
        """A program that has ended has usually put the screen right itself."""
        with _writing, suppress(OSError):
            self._attached = False
            undoing = self._restorer.undo()
            write_all(STDOUT, undoing if is_tidy else _PLAIN_AGAIN + undoing + b"\x1b[J")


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
