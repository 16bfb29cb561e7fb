"""A conversation as text for people, or as JSON Lines that can be appended to another."""

from collections.abc import Iterable, Iterator

import msgspec

from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.conversations.transcript import Message, NewMessage


def markdown(conversation: Conversation, messages: Iterable[Message]) -> Iterator[str]:
    yield f"# {' '.join(conversation.title.split())}\n"
    for message in messages:
        yield f"\n## {message.role}, {message.created_at:%Y-%m-%d %H:%M:%S} UTC\n\n{message.text}\n"


def json_lines(conversation: Conversation, messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        yield f"{msgspec.json.encode(NewMessage(message.role, message.text, message.created_at)).decode()}\n"


FORMATS = {"markdown": markdown, "jsonl": json_lines}
