"""The keys that work holds while it runs. Each has a rank, and all work takes its keys in rising order."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    SCOPE = 0  # a resource that others belong to
    RESOURCE = 1
    PART = 2  # something inside a resource, or a job that belongs to none


class Key(NamedTuple):
    rank: Rank
    actor: str  # keys that name one actor are one lock, whatever their ranks


class KeyType(NamedTuple):
    """Call it for a key: `INPUT(process_id)`. Keys of different purposes never share an actor."""

    purpose: str
    rank: Rank = Rank.PART

    def __call__(self, subject: object = "") -> Key:
        """Returns the key of this purpose for the subject."""
        return Key(self.rank, f"{self.purpose} {subject}" if subject != "" else self.purpose)


# One purpose, since a resource can be its own scope and is then still one resource.
SCOPE = KeyType("resource", Rank.SCOPE)
RESOURCE = KeyType("resource", Rank.RESOURCE)


def ranks_of(keys: Iterable[Key | str]) -> dict[str, Rank]:
    """The actors to hold, each once and with its lowest rank. Plain text is a resource's id."""
    ranked = sorted((RESOURCE(key) if isinstance(key, str) else key for key in keys), reverse=True)
    return {key.actor: key.rank for key in ranked}


class LockingOrder:
    """One order for all the work that is under way. Not thread-safe.

    One job may name a resource as a scope and another as plain text, so an actor keeps the rank that it has until no
    job that waits for several keys names it.
    """

    def __init__(self) -> None:
        self._ranks: dict[str, Rank] = {}
        self._jobs: Counter[str] = Counter()

    def admit(self, ranks: dict[str, Rank]) -> list[str]:
        self._jobs.update(ranks.keys())
        return sorted(ranks, key=lambda actor: (self._ranks.setdefault(actor, ranks[actor]), actor))

    def release(self, actors: Iterable[str]) -> None:
        for actor in actors:
            self._jobs[actor] -= 1
            if not self._jobs[actor]:
                del self._jobs[actor], self._ranks[actor]
