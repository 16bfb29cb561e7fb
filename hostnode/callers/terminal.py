"""What a program would inherit in a terminal on this machine, for callers who are on another."""

import logging
import os
import pwd
import re
import select
import shlex
import signal
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from stead.actors.state.inheritance import share_of
from stead.messages.caller import Caller

log = logging.getLogger(__name__)

_GIVEN_TO_A_LOGIN = (
    "HOME",
    "LANG",
    "LC_ALL",
    "SHELL",
    "SSH_AUTH_SOCK",
    "STEAD_HOME",
    "TMPDIR",
    "TZ",
    "XDG_RUNTIME_DIR",
)
_USUAL_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_USUAL_UMASK = 0o022
_BASH_PROFILES = ("~/.bash_profile", "~/.bash_login", "~/.profile")  # it reads the first that exists
_PROFILES = (
    *_BASH_PROFILES,
    *("/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/bashrc", "~/.bashrc", "~/.bashrc.d"),
    *("/etc/zsh", "/etc/zshrc", "~/.zshenv", "~/.zprofile", "~/.zshrc", "~/.zlogin", "~/.config/zsh/.zshrc"),
    *("~/.config/fish/config.fish", "~/.config/fish/conf.d", "~/.config/fish/fish_variables"),
    "~/.nvm/alias/default",
)
# A profile that starts a multiplexer leaves that out when it is inside one. No server can have this socket.
_INSIDE_A_MULTIPLEXER = {"TERM": "screen", "TMUX": f"{os.devnull}/none,0,0", "STY": "none", "ZELLIJ": "0"}
_OF_THAT_TERMINAL = (*_INSIDE_A_MULTIPLEXER, "COLUMNS", "GPG_TTY", "LINES", "SHLVL", "_")
# Every shell reads this alike. The last program stays, so that its limits can be read.
_REPORT = "/usr/bin/env -0 > {pipe}; /bin/sh -c 'echo $$ $(umask) end; read _' > {pipe} < {hold}"
_LAST_LINE = re.compile(rb"\d+ [0-7]+ end\n")
_LIMIT_S = 10.0
_STUCK_S = 4.0
_ANSWER_GAP_S = 0.25
_POLL_S = 0.05
_FRESH_S = 2.0
_END_OF_INPUT = b"\x04"


class Terminal:
    """Opened when first needed, and again after a profile was edited."""

    def __init__(self, check: Callable[[], None] = lambda: None) -> None:
        """`check` ends a wait for the shell by raising."""
        self._check = check
        self._lock = threading.Lock()
        self._captured: tuple[list[int | None], Caller] | None = None
        self._captured_s = 0.0

    def caller(self) -> Caller:
        with self._lock:
            if self._captured is None or self._captured[0] != _profile_versions():
                caller = _capture(self._check)
                self._captured = (_profile_versions(), caller)  # afterwards, since a profile may write one of them
                self._captured_s = time.monotonic()
            return self._captured[1]

    def doubt(self, caller: Caller) -> None:
        """If that is this terminal's, it is opened again: a file that a profile reads may have changed."""
        with self._lock:
            if self._captured and self._captured[1] is caller and time.monotonic() - self._captured_s > _FRESH_S:
                self._captured = None


def _profile_versions() -> list[int | None]:
    return [_modified_at(os.path.expanduser(profile)) for profile in _PROFILES]


def _modified_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


def _before_login() -> dict[str, str]:
    """The rest of the host node's own environment is that of whoever started it, and stays with it."""
    environment = {"HOME": os.path.expanduser("~"), "PATH": _USUAL_PATH, "SHELL": "/bin/sh"}
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid())
        environment |= {"USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell or "/bin/sh"}
    return environment | {name: os.environ[name] for name in _GIVEN_TO_A_LOGIN if os.environ.get(name)}


def _capture(check: Callable[[], None]) -> Caller:
    environment = _before_login()
    for is_interactive in (True, False):
        try:
            if caller := _ask_shell(environment, is_interactive, check):
                return caller
        except OSError as error:
            log.warning("The shell %s cannot start: %s", environment["SHELL"], error.strerror)
            break
        log.warning("The profile of %s did not finish, so commands get less of it", environment["SHELL"])
    return Caller(environment, _USUAL_UMASK)


def _ask_shell(environment: dict[str, str], is_interactive: bool, check: Callable[[], None]) -> Caller | None:
    shell = environment["SHELL"]
    with ExitStack() as stack:
        # Named pipes: a profile may print anything and close any descriptor, and a file would store secrets.
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        pipe, _ = (_open_pipe(stack, f"{folder}/{name}") for name in ("pipe", "hold"))
        command = report = _REPORT.format(pipe=f"{folder}/pipe", hold=f"{folder}/hold")
        if is_interactive and Path(shell).name == "bash" and not _profile_reads_bashrc():
            command = f"exec {shlex.join([shell, '-i', '-c', report])}"
        keyboard, far_end = os.openpty()
        stack.callback(os.close, keyboard)
        stack.callback(os.close, far_end)
        os.set_blocking(keyboard, False)
        stream = far_end if is_interactive else subprocess.DEVNULL
        login = subprocess.Popen(
            [f"-{Path(shell).name}", *(["-i"] if is_interactive else []), "-c", command],
            executable=shell,
            stdin=stream,
            stdout=stream,
            stderr=stream,
            env=environment | _INSIDE_A_MULTIPLEXER,
            cwd=environment["HOME"] if os.path.isdir(environment["HOME"]) else "/",
            umask=_USUAL_UMASK,
            start_new_session=True,
        )
        stack.callback(_end, login)
        reported = _await_report(login, pipe, keyboard, report, check)
        return _parse(reported) if reported else None


def _open_pipe(stack: ExitStack, path: str) -> int:
    os.mkfifo(path, 0o600)
    stack.callback(os.close, descriptor := os.open(path, os.O_RDWR | os.O_NONBLOCK))
    return descriptor


def _profile_reads_bashrc() -> bool:
    for profile in _BASH_PROFILES:
        with suppress(OSError):
            lines = Path(profile).expanduser().read_bytes().splitlines()
            return any(b"bashrc" in line.partition(b"#")[0] for line in lines)
    return False


def _await_report(
    login: subprocess.Popen[bytes], pipe: int, keyboard: int, report: str, check: Callable[[], None]
) -> bytes | None:
    reported = b""
    began = answered = time.monotonic()
    while not _LAST_LINE.fullmatch(reported.rpartition(b"\0")[2]):
        check()
        if login.poll() is not None or (now := time.monotonic()) - began > _LIMIT_S:
            return None
        for descriptor in (pipe, keyboard):
            with suppress(BlockingIOError):
                data = os.read(descriptor, 2**16)
                reported += data if descriptor == pipe else b""
        if now - answered > _ANSWER_GAP_S and not reported:
            answered = now
            _answer(keyboard, report)
            if now - began > _STUCK_S:
                _end_stuck_programs(login.pid)
        _pause_for(pipe, keyboard)
    return reported


def _pause_for(pipe: int, keyboard: int) -> None:
    poll = select.poll()
    for descriptor in (pipe, keyboard):
        poll.register(descriptor, select.POLLIN)
    poll.poll(_POLL_S * 1000)


def _answer(keyboard: int, report: str) -> None:
    """A question gets no answer. A line editor is another shell that the profile has started, so that is asked."""
    reads_lines = termios.tcgetattr(keyboard)[3] & termios.ICANON
    with suppress(BlockingIOError):
        os.write(keyboard, _END_OF_INPUT if reads_lines else f" {report}\n".encode())


def _end_stuck_programs(shell_pid: int) -> None:
    """The profile then goes on, with what it has set so far."""
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(shell_pid).children():
            if time.time() - child.create_time() > _STUCK_S:
                for process in (*child.children(recursive=True), child):
                    process.kill()


def _parse(reported: bytes) -> Caller:
    *entries, last_line = os.fsdecode(reported).split("\0")
    pid, umask, _ = last_line.split()
    pairs = (entry.partition("=") for entry in entries)
    environment = {name: value for name, _, value in pairs if name and name not in _OF_THAT_TERMINAL}
    return Caller(environment, int(umask, 8), share_of(int(pid)))


def _end(login: subprocess.Popen[bytes]) -> None:
    """KILL, so that it saves no history and runs no logout file. An agent that it started has its own session."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(login.pid, signal.SIGKILL)
    login.wait()
