"""The messages of conversations, in order. They are numbered from 1 and never change."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from stead._reporting import MAX_MESSAGE_CHARS as MAX_MESSAGE_CHARS
from stead._reporting import check_message
from stead.actors.state.store import Store
from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.conversations.words import spaced
from stead.desktopnode.storage.moments import moment
from stead.messages.errors import InvalidInput, TooLarge

#: Limit: Messages or search hits in one page.
MAX_PAGE = 1_000
# One append holds the desktop file's write lock, and every other writer waits.
#: Limit: Messages in one import, and their size in all.
MAX_BATCH, MAX_BATCH_CHARS = 250_000, 200_000_000
KEYS_PER_CONVERSATION = 2**32

_READ_AT_ONCE = 100


class NewMessage(msgspec.Struct, frozen=True):
    role: str
    text: str
    created_at: datetime | None = None  # now, unless it is imported


class Message(msgspec.Struct, frozen=True):
    conversation_id: str
    number: int
    role: str
    text: str
    created_at: datetime


class Transcripts:
    def __init__(self, store: Store, table: ConversationTable) -> None:
        self._store = store
        self._table = table

    def append(self, conversation_id: str, messages: Iterable[NewMessage | tuple[str, str]]) -> range:
        now = time.time()
        rows = _batch(messages, now)
        with self._store.write():
            base, count = self.extent(conversation_id)
            numbers = range(count + 1, count + 1 + len(rows))
            if rows:
                keyed = [(base + number, *row) for number, row in zip(numbers, rows, strict=True)]
                self._store.change_many("INSERT INTO messages VALUES (?, ?, ?, ?)", keyed)
                self._store.change_many(
                    "INSERT INTO message_words (rowid, text) VALUES (?, ?)", [(row[0], spaced(row[3])) for row in keyed]
                )
                self._table.set(conversation_id, message_count=numbers[-1], updated_at=now)
        return numbers

    def page(self, conversation_id: str, after: int | None, before: int | None, limit: int) -> list[Message]:
        check_limit(limit)
        base, count = self.extent(conversation_id)
        first = 1 if after is None else max(1, after + 1)
        last = count if before is None else min(count, before - 1)
        if first > last:
            return []
        first, last = (max(first, last - limit + 1), last) if after is None else (first, min(last, first + limit - 1))
        return self.between(conversation_id, base + first, base + last)

    def all(self, conversation_id: str, count: int) -> Iterator[Message]:
        for after in range(0, count, _READ_AT_ONCE):
            yield from self.page(conversation_id, after, count + 1, _READ_AT_ONCE)

    def between(self, conversation_id: str, first_key: int, last_key: int) -> list[Message]:
        sql = "SELECT key, role, text, created_at FROM messages WHERE key BETWEEN ? AND ? ORDER BY key"
        return [
            Message(conversation_id, key % KEYS_PER_CONVERSATION, role, text, moment(created_at))
            for key, role, text, created_at in self._store.rows(sql, first_key, last_key)
        ]

    def keys_matching(self, expression: str, below: int, above: int, limit: int) -> list[int]:
        sql = "SELECT rowid FROM message_words (?) WHERE rowid < ? AND rowid > ? ORDER BY rowid DESC LIMIT ?"
        return [key for (key,) in self._store.rows(sql, expression, below, above, limit)]

    def extent(self, conversation_id: str) -> tuple[int, int]:
        """The key before its first message's, and how many it has."""
        number, count = self._table.number_and_length(conversation_id)
        return number * KEYS_PER_CONVERSATION, count


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"A page holds 1 to {MAX_PAGE:,} messages, and not {limit:,}.")


def _batch(messages: Iterable[NewMessage | tuple[str, str]], now: float) -> list[tuple[str, float, str]]:
    rows, size = [], 0
    for message in messages:
        rows.append(row := _checked(message, now))
        size += len(row[2])
        if len(rows) > MAX_BATCH or size > MAX_BATCH_CHARS:
            raise TooLarge(
                f"Up to {MAX_BATCH:,} messages and {MAX_BATCH_CHARS:,} characters can be added at once. Split these."
            )
    return rows


def _checked(given: NewMessage | tuple[str, str], now: float) -> tuple[str, float, str]:
    message = NewMessage(*given) if isinstance(given, tuple) else given
    if not (isinstance(message, NewMessage) and isinstance(message.role, str) and isinstance(message.text, str)):
        raise InvalidInput("A message is a NewMessage or a pair of texts: its role and what it says.")
    check_message(message.role, message.text)
    return message.role, _seconds(message.created_at) if message.created_at else now, message.text


def _seconds(when: datetime) -> float:
    if when.tzinfo is None or not 1970 < when.year < 3000:
        raise InvalidInput(f"A message's time needs a time zone, such as Z, and a year from 1971 to 2999: {when}.")
    return when.timestamp()
