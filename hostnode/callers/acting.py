"""On whose behalf this thread works. Whatever starts a program, or reads git's settings, asks here."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import msgspec

from stead.hostnode.callers.terminal import Terminal
from stead.messages.caller import Caller

CallerSource = Callable[[], Caller]  # asked only when needed, because opening a terminal takes a while

_HOST_ITSELF = Caller()
_source: ContextVar[CallerSource | None] = ContextVar("caller", default=None)


class Callers:
    """One host's. Work that nobody waits for follows the latest, so what it finds agrees with their git."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self._latest: CallerSource = lambda: _HOST_ITSELF

    def admit(self, caller: Caller, *, is_remote: bool) -> CallerSource:
        if caller.environment is not None:
            self._latest = lambda: caller
            return self._latest
        if is_remote:
            self._latest = self.terminal.caller
            return self._latest
        return lambda: caller

    def in_background(self) -> Caller:
        """Without their limits, which were set for their own work."""
        return msgspec.structs.replace(self._latest(), share=None)


@contextmanager
def acting_for(source: CallerSource) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


def caller_source() -> CallerSource | None:
    return _source.get()


def current_caller() -> Caller:
    return source() if (source := _source.get()) else _HOST_ITSELF


def callers_environment() -> Mapping[str, str]:
    environment = current_caller().environment
    return os.environ if environment is None else environment


def callers_umask() -> int:
    """As `Popen` takes it. The host must be able to read and move what is made, so the owner keeps every right."""
    umask = current_caller().umask
    return -1 if umask is None else umask & 0o077


def masked(mode: int) -> int:
    """The rights that a copy gets."""
    return mode & 0o777 & ~max(callers_umask(), 0)


def expand_home(path: str) -> str:
    if path.partition("/")[0] == "~" and (home := callers_environment().get("HOME")):
        return home.rstrip("/") + path[1:] or "/"
    return os.path.expanduser(path)


def make_folders(path: Path) -> None:
    """By a program, since all threads share one umask, and a chmod afterwards would undo a default ACL."""
    if not path.is_dir():
        command = [shutil.which("mkdir", path=os.defpath) or "mkdir", "-p", "--", str(path)]
        made = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, umask=callers_umask())
        if made.returncode:
            path.mkdir(parents=True, exist_ok=True)  # fails too, with the cause as an OSError
