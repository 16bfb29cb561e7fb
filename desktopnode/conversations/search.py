"""Finds messages by their words. It walks the index in key order, so it costs what it returns and not what matches."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import msgspec

from stead.actors.state.store import Store
from stead.desktopnode.conversations.transcript import KEYS_PER_CONVERSATION, Message, Transcripts, check_limit
from stead.desktopnode.conversations.words import excerpt, match_expression, terms_of


class SearchHit(msgspec.Struct, frozen=True):
    message: Message
    title: str  # its conversation's
    excerpt: str


_MATCHES = "SELECT rowid FROM message_words (?) WHERE rowid < ? AND rowid > ? ORDER BY rowid DESC LIMIT ?"
_BEYOND_ALL_KEYS = 2**63 - 1


class Search:
    def __init__(self, store: Store, query: str, conversation_id: str | None, task_id: str | None) -> None:
        self._store = store
        self._transcripts = Transcripts(store)
        self._terms = terms_of(query)
        self._narrowing = {column: value for column, value in (("id", conversation_id), ("task_id", task_id)) if value}
        self._wanted = "".join(f" AND {column} = ?" for column in self._narrowing)

    def page(self, after: SearchHit | None, limit: int) -> list[SearchHit]:
        check_limit(limit)
        below = _BEYOND_ALL_KEYS
        if after:
            below = self._transcripts.extent(after.message.conversation_id)[0] + after.message.number
        return list(islice(self._hits(below, limit), limit)) if self._terms else []

    def _hits(self, below: int, batch: int) -> Iterator[SearchHit]:
        """Leaps over the matches of conversations that are deleted or not asked for."""
        expression = match_expression(self._terms)
        oldest = self._nearest(0, ">=", "ASC")
        while oldest and (newest := self._nearest(below // KEYS_PER_CONVERSATION, "<=", "DESC")):
            below = min(below, (newest[0] + 1) * KEYS_PER_CONVERSATION)
            keys = self._store.rows(_MATCHES, expression, below, oldest[0] * KEYS_PER_CONVERSATION, batch)
            for (below,) in keys:
                yield from self._hit(below)
            if len(keys) < batch:
                return

    def _hit(self, key: int) -> Iterator[SearchHit]:
        if conversation := self._nearest(key // KEYS_PER_CONVERSATION, "=", "ASC"):
            _, conversation_id, title = conversation
            for message in self._transcripts.between(conversation_id, key, key):
                yield SearchHit(message, title, excerpt(message.text, self._terms))

    def _nearest(self, number: int, comparison: str, order: str) -> tuple[int, str, str] | None:
        """The number, id and title of the closest conversation that is searched."""
        rows = self._store.rows(
            f"SELECT number, id, title FROM conversations WHERE number {comparison} ? AND deleted_at IS NULL"
            f"{self._wanted} ORDER BY number {order} LIMIT 1",
            number,
            *self._narrowing.values(),
        )
        return rows[0] if rows else None
