"""What the looks at a checkout have found, path by path, for a reader that follows at its own pace."""

import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.observation.scope import ROOT
from stead.hostnode.observation.working_tree import Footing
from stead.messages.errors import GitFailed, NotReady

_MAX_TOUCHED_PATHS = 20_000


class Findings(NamedTuple):
    """None of it changes afterwards."""

    checkout: Checkout
    branch: str | None
    footing: Footing
    changed: Collection[str]  # the tracked paths that differ from the index
    untracked: Collection[str]  # a nested repository ends with a slash
    ignored: Collection[str]


class Feed:
    """It outlasts a move of its checkout."""

    def __init__(self) -> None:
        self.on_news: Callable[[], None] = lambda: None  # called on the observer's threads, so it must not wait
        self._lock = threading.Lock()
        self._findings: Findings | None = None
        self._problem = ""
        self._touched = {ROOT}

    @property
    def has_looked(self) -> bool:
        return bool(self._findings or self._problem)

    @property
    def untracked_count(self) -> int:
        return len(findings.untracked) if (findings := self._findings) else 0

    def take(self) -> tuple[Findings, set[str]]:
        """The latest, and the paths at or below which anything may have been written since the last call."""
        with self._lock:
            if self._problem:
                raise GitFailed(self._problem)
            if self._findings is None:
                raise NotReady("The host has not been able to look at this worktree yet.")
            touched, self._touched = self._touched, set()
            return self._findings, touched

    def put_back(self, touched: set[str]) -> None:
        with self._lock:
            self._note(touched)

    def publish(self, findings: Findings, touched: set[str], *, is_recount: bool) -> None:
        """A recount follows a move of other refs, such as the base. It is no news unless it has found more."""
        with self._lock:
            is_news = not is_recount or touched or findings != self._findings
            self._findings, self._problem = findings, ""
            self._note(touched)
        if is_news:
            self.on_news()

    def fail(self, problem: str) -> None:
        with self._lock:
            self._findings, self._problem = None, problem
        self.on_news()

    def _note(self, touched: set[str]) -> None:
        self._touched |= touched
        if len(self._touched) > _MAX_TOUCHED_PATHS:
            self._touched = {ROOT}
