"""The one place that starts git: capped, with no prompts, a cleaned environment and no upward search."""

import fcntl
import math
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, auto
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from stead.hostnode.git.locks import Locks, noted
from stead.hostnode.git.profiles import ASKING, ORDINARY, Profile
from stead.hostnode.runtime.cancellation import POLL_S, raise_if_cancelled
from stead.messages.errors import DiskFull, GitFailed, SteadError, TimedOut, Unsupported


class Lane(Enum):
    """Each has its own cap, so that slow work never holds up quick work."""

    QUICK = auto()
    OBSERVE = auto()  # takes no lock and never rewrites the index
    SLOW = auto()  # checkouts
    EXTERNAL = auto()  # fetches and hooks, which take as long as a network or a script does
    BACKGROUND = auto()  # at low priority


_CORES = os.cpu_count() or 1
_CAPS = {
    Lane.QUICK: threading.Semaphore(max(4, _CORES)),
    Lane.OBSERVE: threading.Semaphore(max(3, min(8, _CORES))),
    Lane.SLOW: threading.Semaphore(max(4, _CORES)),
    Lane.EXTERNAL: threading.Semaphore(max(8, _CORES)),
    Lane.BACKGROUND: threading.Semaphore(2),
}

# The rest of GIT_* points git at a repository, an index or a pathspec style: whoever started the host had its own.
_KEPT_PREFIXES = (
    "GIT_ALLOW_PROTOCOL",
    "GIT_ATTR_NOSYSTEM",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
)
# What finds git's settings is always the host's, so that every git here agrees with those that observe.
_FINDS_SETTINGS = re.compile(r"HOME|XDG_CONFIG_HOME|GIT_(ATTR_.*|CONFIG_.*|EXEC_PATH)")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LANGUAGE": "en",
}
# A file system monitor would be a daemon started on the user's behalf, and may lag behind the disk.
_OBSERVING = ("--no-optional-locks", "-c", "diff.autoRefreshIndex=false", "-c", "core.fsmonitor=false")
_LOWEST_PRIORITY = 19
_GRACE_S = 5.0
_CHILDREN_GRACE_S = 0.5
# These commands end by themselves unless they hang, and cancelled work needs them to take back what it began.
_UNCANCELLED_FOR_S = {Lane.QUICK: 2.0, Lane.SLOW: 2.0}


class _Caller(NamedTuple):
    environment: Mapping[str, str] | None
    umask: int | None


_HOST_ITSELF = _Caller(None, None)
_caller = ContextVar("caller", default=_HOST_ITSELF)


class GitResult(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.stdout).split("\0")[:-1]


def git(
    root: Path,
    *args: str | Path,
    profile: Profile = ORDINARY,
    lane: Lane = Lane.QUICK,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok_codes: Sequence[int] | None = (0,),
    timeout_s: float | None = None,
    pass_fds: Sequence[int] = (),
    locks: Locks | None = None,
) -> GitResult:
    """Runs git in exactly `root`, a checkout's top folder or an admin folder. With `ok_codes` None, any code will do.

    Users' text belongs after `--` or `--end-of-options`, or on standard input. `locks` are the shared lock files
    that it may take, so that they can be cleared if it dies with the host. If this thread's work is cancelled, git
    is ended with its children.
    """
    environment = {**_clean_environment(), **_confined_to(root), **profile.environment, **(env or {})}
    options = [*(_OBSERVING if lane is Lane.OBSERVE else ()), *(w for each in profile.settings for w in ("-c", each))]
    command = [_executable(os.environ.get("PATH")), "-C", root, *options, *args]
    timeout_s = timeout_s or profile.timeout_s
    uncancelled_for_s = _UNCANCELLED_FOR_S.get(lane, 0.0) if profile.is_cancellable else math.inf
    umask = _caller.get().umask
    with (
        _turn_in(lane, uncancelled_for_s),
        noted(locks) as note,
        _scratch_file(stdin) as source,
        _scratch_file() as stdout,
        _scratch_file() as stderr,
    ):
        process = subprocess.Popen(
            command,
            stdin=source,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            pass_fds=(*pass_fds, *note),
            umask=-1 if umask is None else umask & 0o077,
            start_new_session=True,  # without a terminal, ssh cannot ask for a password either
        )
        try:
            if lane is Lane.BACKGROUND:
                _lower_priority(process.pid)
            if not _wait(partial(_ends_within, process), uncancelled_for_s, timeout_s):
                raise TimedOut(f"git {_subcommand(args)} did not finish in {timeout_s:g} s.")
        finally:
            if process.returncode is None:
                _end(process)
        result = GitResult(process.returncode, _written_to(stdout), _written_to(stderr))
    if ok_codes is not None and result.code not in ok_codes:
        raise failure(args, result)
    return result


ask_git = partial(git, profile=ASKING)


@contextmanager
def on_behalf_of(environment: Mapping[str, str] | None, umask: int | None) -> Iterator[None]:
    """Git on this thread runs as a caller's own would: a host outlives the ssh agent and PATH that it began with."""
    token = _caller.set(_Caller(environment, umask))
    try:
        yield
    finally:
        _caller.reset(token)


def failure(args: Sequence[str | Path], result: GitResult) -> SteadError:
    words = (result.stderr.strip() or result.stdout.strip()).decode(errors="replace") or f"exit code {result.code}"
    error_type = DiskFull if "No space left on device" in words or "Disk quota exceeded" in words else GitFailed
    return error_type(f"git {_subcommand(args)} failed: {words}")


def settings_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Unlike `-c`, this takes a key that holds an equals sign, and keeps values out of the process list."""
    environment = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment


def _scratch_file(content: bytes = b"") -> IO[bytes]:
    """Not a pipe: a daemon that a hook or ssh leaves behind would hold that open, and die if it were closed."""
    file = open(os.memfd_create("git"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    return file


def _written_to(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


@contextmanager
def _turn_in(lane: Lane, uncancelled_for_s: float) -> Iterator[None]:
    """Others' commands that hang may fill the lane."""
    _wait(lambda wait_s: _CAPS[lane].acquire(timeout=wait_s), uncancelled_for_s)
    try:
        yield
    finally:
        _CAPS[lane].release()


def _wait(happens_within: Callable[[float], bool], uncancelled_for_s: float, timeout_s: float | None = None) -> bool:
    began = time.monotonic()
    while not happens_within(POLL_S):
        waited_s = time.monotonic() - began
        if waited_s > uncancelled_for_s:
            raise_if_cancelled()
        if waited_s > (timeout_s or math.inf):
            return False
    return True


def _ends_within(process: subprocess.Popen[bytes], timeout_s: float) -> bool:
    if hasattr(os, "pidfd_open"):
        # Given a time limit, `Popen.wait` sleeps between looks, which would double the time of a quick command.
        with suppress(OSError), open(os.pidfd_open(process.pid), "rb", buffering=0) as handle:
            poll = select.poll()
            poll.register(handle, select.POLLIN)
            poll.poll(timeout_s * 1000)
            timeout_s = 0
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return False
    return True


def _lower_priority(pid: int) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PGRP, pid, _LOWEST_PRIORITY)
        # Linux shares time between sessions first, and a nice value counts only within one.
        Path(f"/proc/{pid}/autogroup").write_text(str(_LOWEST_PRIORITY))


def _end(process: subprocess.Popen[bytes]) -> None:
    """TERM comes first, so that git removes its lock files."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        if _ends_within(process, _GRACE_S):
            deadline = time.monotonic() + _CHILDREN_GRACE_S
            while time.monotonic() < deadline:
                os.killpg(process.pid, 0)  # raises once the last child has gone
                time.sleep(POLL_S / 10)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _clean_environment() -> dict[str, str]:
    source: Mapping[str, str] = os.environ
    if (callers := _caller.get().environment) is not None:
        source = {name: value for name, value in callers.items() if not _FINDS_SETTINGS.fullmatch(name)} | {
            name: value for name, value in os.environ.items() if _FINDS_SETTINGS.fullmatch(name)
        }
    kept = {
        name: value
        for name, value in source.items()
        if name != "STEAD_NATS_URL" and (not name.startswith("GIT_") or name.startswith(_KEPT_PREFIXES))
    }
    return kept | _NO_PROMPTS


def _confined_to(root: Path) -> dict[str, str]:
    # A ceiling keeps git's own checks, such as safe.directory, but its list cannot hold a path with a colon.
    if os.pathsep not in str(root.parent):
        return {"GIT_CEILING_DIRECTORIES": str(root.parent)}
    return {"GIT_DIR": "." if (root / "HEAD").is_file() and not os.path.lexists(root / ".git") else ".git"}


@cache
def _executable(search_path: str | None) -> str:
    if found := shutil.which("git", path=search_path):
        return found
    raise Unsupported("git is not installed on this host, or is not on its PATH.")


def _subcommand(args: Sequence[str | Path]) -> str:
    return next((word for word in map(str, args) if not word.startswith("-") and "=" not in word), "")
