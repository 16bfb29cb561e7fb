"""Keeps hooks from running: those in files, and those that settings define from git 2.54 on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stead.hostnode.machine.disk import stat_if_there

# All that writing refs, an index or files can set off.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "pre-auto-gc")
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", *(f"hook.{e}.enabled=false" for e in _EVENTS))
_WITHOUT_SWITCH_FOR_EVENTS = "git version 2.54."
_FALSE = "STEAD_FALSE"

ENVIRONMENT = {_FALSE: "false"}

_versions: dict[tuple[str, float | None], str] = {}
_throughout = ContextVar("hookless throughout", default=False)


@contextmanager
def throughout(wanted: bool) -> Iterator[None]:
    """For every git that this thread starts meanwhile, whatever its profile."""
    token = _throughout.set(wanted)
    try:
        yield
    finally:
        _throughout.reset(token)


def is_imposed() -> bool:
    return _throughout.get()


def options(executable: str, ask: Callable[..., str]) -> list[str]:
    """They need `ENVIRONMENT`. `ask` runs that git where the options will apply."""
    words = [word for setting in _SETTINGS for word in ("-c", setting)]
    if _version(executable, ask).startswith(_WITHOUT_SWITCH_FOR_EVENTS):
        keys = ask("config", "--null", "--name-only", "--get-regexp", r"^hook\..*\.event$").split("\0")[:-1]
        # Unlike -c, this takes a name that holds an equals sign.
        words += [f"--config-env={key.removesuffix('.event')}.enabled={_FALSE}" for key in dict.fromkeys(keys)]
    return words


def _version(executable: str, ask: Callable[..., str]) -> str:
    found = stat_if_there(executable, follow_symlinks=True)
    key = executable, found.st_ctime if found else None
    if not _versions.get(key):
        _versions[key] = ask("version")
    return _versions[key]
