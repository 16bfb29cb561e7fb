"""The keys that work holds while it runs. Each has a rank, and all work takes its keys in rising order."""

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
        return Key(self.rank, f"{self.purpose} {subject}" if subject != "" else self.purpose)


# One purpose, since a resource can be its own scope and is then still one resource.
SCOPE = KeyType("resource", Rank.SCOPE)
RESOURCE = KeyType("resource", Rank.RESOURCE)


def locking_order(keys: Iterable[Key | str]) -> list[str]:
    """The actors to hold, each once. Plain text is a resource's id."""
    return list(dict.fromkeys(key.actor for key in sorted(RESOURCE(k) if isinstance(k, str) else k for k in keys)))
