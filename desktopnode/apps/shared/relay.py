"""Joins this command's standard streams to a process, as pipes or as JSON Lines."""

import codecs
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from stead import DesktopNode, Output, Process, SteadError
from stead.desktopnode.apps.shared import output
from stead.desktopnode.apps.shared.escapes import LogFilter

Printer = Callable[[Output], None]

STDIN, STDOUT, STDERR = range(3)
READ_BYTES = 2**17

_TERMINAL_POLL_S = 0.1


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:  # another program that shares it has made it non-blocking
            select.select([], [descriptor], [])


def mention_gap(stretch: Output) -> None:
    if stretch.dropped:
        output.say(f"[stead: {stretch.dropped:,} bytes before offset {stretch.start} are no longer kept]")


def print_streams(stretch: Output) -> None:
    mention_gap(stretch)
    for chunk in stretch.chunks:
        write_all(STDERR if chunk.is_stderr else STDOUT, chunk.data)


class FilteredPrinter:
    """For output that may be old, and must not set the clipboard or ask the terminal something a second time."""

    def __init__(self) -> None:
        self._filters = {each: LogFilter(from_terminal=False, to_terminal=os.isatty(each)) for each in (STDOUT, STDERR)}

    def __call__(self, stretch: Output) -> None:
        mention_gap(stretch)
        for chunk in stretch.chunks:
            self._print(STDERR if chunk.is_stderr else STDOUT, chunk.data)
        if stretch.ended:
            for descriptor in self._filters:
                self._print(descriptor, b"")

    def _print(self, descriptor: int, data: bytes) -> None:
        write_all(descriptor, self._filters[descriptor].feed(data, is_last=not data))


class JsonPrinter:
    """Each line has the offset to resume from. A byte that is not UTF-8 becomes a surrogate escape."""

    def __init__(self) -> None:
        new_decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {stream: new_decoder("surrogateescape") for stream in ("stdout", "stderr")}

    def __call__(self, stretch: Output) -> None:
        offset = stretch.start
        if stretch.dropped:
            output.print_json({"dropped": stretch.dropped, "next_offset": offset})
        for chunk in stretch.chunks:
            offset += len(chunk.data)
            self._print("stderr" if chunk.is_stderr else "stdout", chunk.data, offset)
        if stretch.ended:
            for stream in self._decoders:
                self._print(stream, b"", offset)

    def _print(self, stream: str, data: bytes, next_offset: int) -> None:
        if text := self._decoders[stream].decode(data, final=not data):
            output.print_json({"stream": stream, "text": text, "next_offset": next_offset})


def show_output(desk: DesktopNode, process: Process, printer: Printer, offset: int, *, pace: bool) -> int | None:
    """Returns its exit code."""
    exit_code = None
    for stretch in desk.processes.follow(
        process.id, offset, pace=pace, on_outage=lambda _: output.say(outage_notice(process))
    ):
        printer(stretch)
        exit_code = stretch.exit_code
    return exit_code


def may_read_input() -> bool:
    """Reading the terminal would suspend a job that runs in the background."""
    try:
        return sys.platform == "win32" or not os.isatty(STDIN) or os.tcgetpgrp(STDIN) == os.getpgrp()
    except OSError:
        return True


def forward_input(desk: DesktopNode, process: Process, *, close_at_end: bool) -> None:
    """In the background, for as long as this command runs."""
    writer = desk.processes.input(process.id)

    def forward() -> None:
        with suppress(SteadError):  # following the output meets the same trouble, and reports it
            while data := _read_input():
                writer.write(data)
            if close_at_end:
                writer.close()

    threading.Thread(target=forward, daemon=True).start()


@contextmanager
def forwarding_interrupts(desk: DesktopNode, process: Process) -> Iterator[None]:
    """The first Ctrl-C goes to the process. Another raises KeyboardInterrupt, as does one that cannot be delivered."""

    def deliver() -> None:
        try:
            desk.processes.interrupt(process.id)
        except SteadError:
            signal.raise_signal(signal.SIGINT)

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=deliver, daemon=True).start()

    previous = signal.getsignal(signal.SIGINT)
    if previous is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _read_input() -> bytes:
    while True:
        try:
            if sys.platform != "win32" and os.isatty(STDIN):
                _wait_for_own_line()
            return os.read(STDIN, READ_BYTES)
        except BlockingIOError:
            select.select([STDIN], [], [])
        except OSError:
            return b""


def _wait_for_own_line() -> None:
    """A pager further down the pipeline takes the terminal out of line mode, and the keys are then meant for it."""
    import termios

    with suppress(termios.error):
        while select.select([STDIN], [], []) and not (
            may_read_input() and termios.tcgetattr(STDIN)[3] & termios.ICANON
        ):
            time.sleep(_TERMINAL_POLL_S)


def outage_notice(process: Process) -> str:
    """Not the error's own words, which doubt a request that is safe to repeat."""
    return f"[stead: Host {process.host} does not answer. Waiting for it to come back.]"
