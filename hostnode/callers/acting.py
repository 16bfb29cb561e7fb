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
_LEAD_S = 10.0  # an open desktop calls more often than this
_source: ContextVar[CallerSource | None] = ContextVar("caller", default=None)


class Callers:
    """One host's. Work that nobody waits for follows one of them, so that what it finds agrees with their git.

    That is the latest who looked at or changed a repository, and a little later a desktop that has stayed open.
    """

    def __init__(self, terminal: Terminal, now: Callable[[], float]) -> None:
        self.terminal = terminal
        self._now = now
        self._leader: CallerSource = lambda: _HOST_ITSELF
        self._leads_until_s = float("-inf")
        self._staying: Caller | None = None

    def admit(self, caller: Caller, *, is_remote: bool, leads: bool) -> CallerSource:
        is_described = caller.environment is not None
        source = self.terminal.caller if is_remote and not is_described else lambda: caller
        if leads and (is_described or is_remote):
            self._leader, self._leads_until_s, self._staying = source, self._now() + _LEAD_S, None
        return source

    def note_staying(self, caller: Caller) -> None:
        """Of several, one keeps the lead, since each change of git's rules costs a look at every worktree."""
        if caller == self._staying or self._now() > self._leads_until_s:
            self.admit(caller, is_remote=False, leads=True)
            self._staying = caller

    def in_background(self) -> Caller:
        """Without their limits, which were set for their own work."""
        return msgspec.structs.replace(self._leader(), share=None)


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
