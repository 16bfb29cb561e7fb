"""Running git for an answer, with nothing changed and nothing fetched."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

from stead.hostnode.git.command import GitResult, Lane, git

_ENVIRONMENT = {
    "GIT_LITERAL_PATHSPECS": "1",
    # A partial clone fetches what it lacks. Older versions of git know only the second way to forbid that.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
_TIMEOUT_S = 300.0

# Set by a thread whose questions may be abandoned, so that a filter that hangs cannot hold up a shutdown.
should_abandon: ContextVar[Callable[[], bool] | None] = ContextVar("should_abandon", default=None)


def ask_git(
    root: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok_codes: Sequence[int] = (0,),
    lane: Lane = Lane.QUICK,
) -> GitResult:
    environment = {**_ENVIRONMENT, **(env or {})}
    return git(
        root,
        *args,
        lane=lane,
        stdin=stdin,
        env=environment,
        ok_codes=ok_codes,
        timeout_s=_TIMEOUT_S,
        should_stop=should_abandon.get(),
    )
