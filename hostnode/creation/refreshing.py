"""Brings this repository's copy of a remote's branch up to date, once for a burst of creates."""

import time
from collections.abc import Callable
from typing import NamedTuple

from stead.actors.keys import KeyType
from stead.messages.errors import GitFailed, TimedOut

FETCH_KEY = KeyType("fetch")  # two fetches of one ref would fight over its lock
# Apart from the key for fetching what is lacking, which may take half an hour.
BASE_REFRESH_KEY = KeyType("refresh base")

_REMEMBERED_S = 3600.0


class Followed(NamedTuple):
    remote: str
    source: str  # the full name of a ref there
    copy: str  # and of the ref that follows it here


class _Attempt(NamedTuple):
    began_s: float
    ended_s: float
    failure: GitFailed | TimedOut | None


class Refreshes:
    """One repository's. Whoever calls holds that repository's key for refreshing."""

    def __init__(self) -> None:
        self._attempts: dict[Followed, _Attempt] = {}

    def refresh(self, wanted: Followed, asked_s: float, fetch: Callable[[], object]) -> GitFailed | TimedOut | None:
        """Returns why the copy may be older than the request, which came at `asked_s` on the monotonic clock."""
        self._attempts = {key: old for key, old in self._attempts.items() if old.ended_s > asked_s - _REMEMBERED_S}
        for other, attempt in self._attempts.items():
            # A fetch that was already under way may have missed a push that came just before this request.
            if other == wanted and attempt.began_s >= asked_s:
                return attempt.failure
            if other.remote == wanted.remote and isinstance(attempt.failure, TimedOut) and attempt.ended_s >= asked_s:
                return attempt.failure
        began_s, failure = time.monotonic(), None
        try:
            fetch()
        except (GitFailed, TimedOut) as error:
            failure = error
        self._attempts[wanted] = _Attempt(began_s, time.monotonic(), failure)
        return failure
