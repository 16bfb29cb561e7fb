"""Lets a wait deep inside some work, such as for git, learn that the work is no longer wanted."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from stead.messages.errors import Closed

POLL_S = 0.05  # how long a wait may go without a check
_RETRY_S = 0.01

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def raise_if_cancelled() -> None:
    _check.get()()


def happens_within(limit_s: float, attempt: Callable[[], bool]) -> bool:
    """Tries at least once, and until it succeeds, the time is up or the work is cancelled."""
    deadline = time.monotonic() + limit_s
    while not attempt():
        if time.monotonic() >= deadline:
            return False
        raise_if_cancelled()
        time.sleep(_RETRY_S)
    return True


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """On this thread, `check` alone decides. It cancels by raising."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


@contextmanager
def cancelled_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Adds to the reasons that this thread already has."""
    outer_check = _check.get()

    def check() -> None:
        outer_check()
        if condition():
            raise Closed("The work was stopped before it had finished.")

    with checked_by(check):
        yield


def cancelled_after(limit_s: float) -> AbstractContextManager[None]:
    deadline = time.monotonic() + limit_s
    return cancelled_when(lambda: time.monotonic() > deadline)
