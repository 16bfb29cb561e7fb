"""A command's terminal or pipes, and its start."""

# ruff: noqa: SIM105 (contextlib is slow to import)

import os
import sys
import termios

from .inheriting import Inheritance, inherit

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

_PR_SET_CHILD_SUBREAPER = 36
_IUTF8 = 0x4000


def adopt_orphans() -> bool:
    """Makes this process the parent of every orphan below it."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class Command:
    def __init__(
        self,
        arguments: list[bytes],
        environment: dict[bytes, bytes],
        folder: bytes,
        size: tuple[int, int] | None,
        inheritance: Inheritance,
    ) -> None:
        self._inheritance = inheritance
        self._arguments = arguments
        self._environment = environment
        self._folder = folder
        self.pid = 0
        self.terminal: int | None = None
        self.terminal_path = ""
        if size:
            self.terminal, far_end = os.openpty()
            self.terminal_path = os.ttyname(far_end)
            self.resize(*size)
            flags = termios.tcgetattr(far_end)
            flags[0] |= _IUTF8
            termios.tcsetattr(far_end, termios.TCSANOW, flags)
            self.input, self.stdout, self.stderr = os.dup(self.terminal), self.terminal, None
            self._far_ends = [far_end] * 3
        else:
            (stdin, self.input), (self.stdout, stdout), (stderr_reader, stderr) = os.pipe(), os.pipe(), os.pipe()
            self.stderr = stderr_reader
            self._far_ends = [stdin, stdout, stderr]
        self.outputs = [output for output in (self.stdout, self.stderr) if output is not None]
        for descriptor in (self.input, *self.outputs):
            os.set_blocking(descriptor, False)

    def start(self) -> str:
        """Returns why it could not, if so. It then exits as in a shell, with 126 or 127."""
        problem_reader, problem_writer = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            self._become(problem_writer)
        os.close(problem_writer)
        # macOS drops unread output at the last close of a terminal's far end, and revokes it when the command exits.
        if self.terminal is None or sys.platform != "darwin":
            self.close_far_ends()
        with open(problem_reader, "rb") as problem:
            return problem.read().decode(errors="replace")

    def close_far_ends(self) -> None:
        for descriptor in set(self._far_ends):
            os.close(descriptor)
        self._far_ends = []

    def size(self) -> tuple[int, int] | None:
        return None if self.terminal is None else termios.tcgetwinsize(self.terminal)[::-1]

    def resize(self, columns: int, rows: int) -> None:
        if self.terminal is not None:
            termios.tcsetwinsize(self.terminal, (rows, columns))

    def signal_foreground(self, number: int) -> None:
        try:
            os.killpg(self.pid if self.terminal is None else os.tcgetpgrp(self.terminal) or self.pid, number)
        except OSError:  # it has just ended, or runs as another user
            pass

    def _become(self, problem_writer: int) -> None:
        subject, code = self._folder, 126
        try:
            if self.terminal is None:
                os.setsid()
                for number, descriptor in enumerate(self._far_ends):
                    os.dup2(descriptor, number)
            else:
                os.login_tty(self._far_ends[0])
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_DFL)
            os.chdir(self._folder)
            subject = self._arguments[0]
            inherit(*self._inheritance)
            os.execvpe(subject, self._arguments, self._environment)
        except OSError as error:
            code = 127 if isinstance(error, FileNotFoundError) else 126
            os.write(problem_writer, subject[:300] + f": {error.strerror}".encode())
        finally:
            os._exit(code)
