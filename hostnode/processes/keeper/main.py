"""The keeper's loop. It runs in the process's folder, with the listening socket as its standard input."""

# ruff: noqa: SIM105 (contextlib is slow to import)

import os
import select
import sys
import time

from . import wire
from .command import Command, adopt_orphans
from .connection import HostSocket
from .inheriting import NOTHING
from .input import Input
from .log import LogWriter
from .modes import Modes

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

_READ_BYTES = 2**16
_LARGEST_PIPE_BYTES = 2**20
# A child of the command, such as a `tee`, may still be passing on its last words.
_LAST_WORDS_S = 0.25
_REDRAW_S = 0.05
_NEVER_STARTED = 125
# Ctrl-Z, however it is spelled. No shell stands behind the command to bring it back, so the keeper does.
_SUSPEND_KEYS = (b"\x1a", b"\x1b[122;", b"\x1b[122:", b"\x1b[27;5;122~")
_SUSPENDED_S = 0.5


def main(process_id: str) -> None:
    if os.fork():  # so that it is no child of the host, whatever happens to that
        os._exit(0)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    host = HostSocket(os.dup(0))
    os.dup2(1, 0)
    host.accept()
    messages: list[wire.Message] = []
    while host.descriptor is not None and not messages:
        messages = host.receive()
    if messages:
        Keeper(host, process_id, messages[0]).run(messages[1:])
    os._exit(0)


class Keeper:
    def __init__(self, host: HostSocket, process_id: str, launch: wire.Message) -> None:
        _, arguments, environment, folder, size, open_input, self._followed, self._waits, *added = launch
        inheritance = added[0] if added else NOTHING  # a host that runs on through an upgrade starts this keeper too
        self._host = host
        wire.set_inherited_mark(process_id)
        self._adopts_orphans = adopt_orphans()
        self._command = Command(arguments, environment, folder, size, inheritance)
        self._input = Input(self._command.input, is_terminal=bool(size))
        self._log = LogWriter()
        self._modes = Modes()
        self._state = wire.State({"keeper_pid": os.getpid(), "terminal_path": self._command.terminal_path})
        self._state_file = os.open(wire.STATE_FILE, os.O_WRONLY)
        self._child_news = _pipe_for_child_signals()
        self._watched_offset: int | None = None
        self._exit: tuple[int, float] | None = None  # the code, and when to stop waiting for more output
        self._redraw: tuple[tuple[int, int], float] | None = None
        self._continue_at: float | None = None
        self._has_children = False
        if not open_input and not size:
            self._input.close()

    def run(self, messages: list[wire.Message]) -> None:
        self._state.save(self._state_file)
        _sync_data(self._state_file)  # not even a power cut may lead a replay to run the command twice
        if self._waits:
            self._report()
        else:
            self._start()
        self._obey(messages)
        while self._state.exit_code is None or self._has_children or self._command.outputs:
            self._step()
        self._state.left_nothing = self._adopts_orphans
        self._report()

    def _step(self) -> None:
        self._input.flush()
        for _ in range(self._input.take_answers()):
            self._host.send(wire.ACCEPTED)
        if self._watched_offset is not None and self._log.written > self._watched_offset:
            self._watched_offset = None
            self._host.send(wire.GREW)
        ready = self._wait()
        if self._host.descriptor in ready:
            self._obey(self._host.receive())
        elif self._host.listener in ready:
            self._host.accept()
            self._input.forget_answers()
            self._report()
        for output in [output for output in self._command.outputs if output in ready]:
            self._copy(output)
        if self._child_news in ready:
            self._reap()
        self._do_what_is_due()

    def _wait(self) -> list[int]:
        full_until = self._log.full_until() or (None if self._host.descriptor is None else self._log.ahead_until())
        readers = [self._host.listener, self._child_news, *(() if full_until else self._command.outputs)]
        if self._host.descriptor is not None:
            readers.append(self._host.descriptor)
        times = (full_until, self._exit and self._exit[1], self._redraw and self._redraw[1], self._continue_at)
        due = [at for at in times if at]
        timeout_s = max(0.0, min(due) - time.monotonic()) if due else None
        return select.select(readers, [self._input.descriptor] if self._input.backlog else [], [], timeout_s)[0]

    def _do_what_is_due(self) -> None:
        if self._continue_at and time.monotonic() >= self._continue_at:
            self._continue_at = None
            self._obey([(wire.CONTINUE,)])
        if self._redraw and time.monotonic() >= self._redraw[1]:
            self._command.resize(*self._redraw[0])
            self._redraw = None
        if self._exit and (not self._command.outputs or time.monotonic() >= self._exit[1]):
            for output in list(self._command.outputs):
                limit = self._log.written + _LARGEST_PIPE_BYTES
                while self._log.written < limit and self._copy(output):
                    pass
            self._end(self._exit[0])

    def _obey(self, messages: list[wire.Message]) -> None:
        for name, *arguments in messages:
            is_waiting = not self._state.started and self._state.exit_code is None
            match name:
                case wire.INPUT:
                    self._input.add(*arguments)
                    if self._command.terminal is not None and any(key in arguments[2] for key in _SUSPEND_KEYS):
                        self._continue_at = time.monotonic() + _SUSPENDED_S
                case wire.WATCH:
                    self._watched_offset = arguments[0]
                case wire.HEARD:
                    self._log.note_heard(arguments[0])
                case wire.HOLD:
                    self._log.hold(arguments[0])
                case wire.RESIZE:
                    self._resize(*arguments)
                case wire.GO if is_waiting:
                    self._start()
                case wire.CANCEL if is_waiting:
                    self._state.problem = arguments[0][:300]
                    self._end(_NEVER_STARTED)
                case wire.STOPPING | wire.INTERRUPT if is_waiting:
                    self._state.stopped = True
                    self._end(128 + (signal.SIGTERM if name == wire.STOPPING else signal.SIGINT))
                case wire.STOPPING if self._is_running():
                    self._state.stopped = True
                case wire.INTERRUPT if self._is_running():
                    self._command.signal_foreground(signal.SIGINT)
                case wire.CONTINUE if self._is_running():
                    self._command.signal_foreground(signal.SIGCONT)

    def _is_running(self) -> bool:
        """The command has not been reaped, so its pid is still its own."""
        return self._state.started and self._state.exit_code is None and not self._exit

    def _start(self) -> None:
        if self._followed:
            self._log.hold(0)
        self._state.began_at = time.time()
        try:
            self._state.problem = self._command.start()
        except OSError as error:
            self._state.problem = f"No process can be started: {error.strerror}"
            self._end(_NEVER_STARTED)
            return
        self._state.started = self._has_children = True
        self._state.command_pid = self._command.pid
        if not self._state.problem:
            self._report()

    def _resize(self, columns: int, rows: int) -> None:
        """Programs draw themselves again only for a size that differs, so the same size is left for a moment."""
        self._redraw = None
        if self._command.size() == (columns, rows):
            self._redraw = ((columns, rows), time.monotonic() + _REDRAW_S)
            columns = columns - 1 or 2
        self._command.resize(columns, rows)

    def _copy(self, output: int) -> bool:
        try:
            data = os.read(output, _READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # how a terminal says that nobody has it open
            data = b""
        if not data:
            self._command.outputs.remove(output)
            return False
        self._log.append(data, output == self._command.stderr)
        if output == self._command.terminal:
            state, modes = self._state, self._modes.feed(data)
            if modes != (state.modes, state.kitty_flags, state.other_keys):
                state.modes, state.kitty_flags, state.other_keys = modes
                self._report()
        return True

    def _reap(self) -> None:
        os.read(self._child_news, _READ_BYTES)
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._command.pid and self._is_running():
                    code = os.waitstatus_to_exitcode(child[1])
                    self._exit = (code if code >= 0 else 128 - code, time.monotonic() + _LAST_WORDS_S)
        except ChildProcessError:
            self._has_children = False

    def _end(self, exit_code: int) -> None:
        self._exit = None
        self._command.close_far_ends()
        self._state.exit_code, self._state.ended_at, self._state.end_offset = exit_code, time.time(), self._log.written
        self._report()

    def _report(self) -> None:
        try:
            self._state.save(self._state_file)
        except OSError:  # a connected host still learns of it
            pass
        self._host.send(wire.STATE, vars(self._state))


def _sync_data(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # `fsync` leaves it in the drive's own cache
        except OSError:
            os.fsync(descriptor)
    else:
        os.fdatasync(descriptor)


def _pipe_for_child_signals() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    return reader
