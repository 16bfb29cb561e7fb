"""The key that the transfers' questions share."""

import uuid

from stead.actors.keys import Key, KeyType

_READING = KeyType("sending")


def on_its_own(verb: object) -> list[Key]:
    """For a verb that only reads, and so waits for no other."""
    return [_READING(uuid.uuid4())]
