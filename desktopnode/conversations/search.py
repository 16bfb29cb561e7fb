"""Finds messages by their words. It walks the index in key order, so it costs what it returns and not what matches."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import msgspec

from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.conversations.transcript import KEYS_PER_CONVERSATION, Message, Transcripts, check_limit
from stead.desktopnode.conversations.words import excerpt, match_expression, terms_of


class SearchHit(msgspec.Struct, frozen=True):
    message: Message
    title: str  # its conversation's
    excerpt: str


_BEYOND_ALL_KEYS = 2**63 - 1


class Search:
    def __init__(self, table: ConversationTable, transcripts: Transcripts, query: str, **narrowing: str | None) -> None:
        self._transcripts = transcripts
        self._terms = terms_of(query)
        self._nearest = partial(table.nearest, wanted={column: value for column, value in narrowing.items() if value})

    def page(self, after: SearchHit | None, limit: int) -> list[SearchHit]:
        check_limit(limit)
        below = _BEYOND_ALL_KEYS
        if after:
            below = self._transcripts.extent(after.message.conversation_id)[0] + after.message.number
        return list(islice(self._hits(below, limit), limit)) if self._terms else []

    def _hits(self, below: int, batch: int) -> Iterator[SearchHit]:
        """Leaps over the matches of conversations that are deleted or not asked for."""
        expression = match_expression(self._terms)
        oldest = self._nearest(0, ">=")
        while oldest and (newest := self._nearest(below // KEYS_PER_CONVERSATION, "<=")):
            below = min(below, (newest[0] + 1) * KEYS_PER_CONVERSATION)
            keys = self._transcripts.keys_matching(expression, below, oldest[0] * KEYS_PER_CONVERSATION, batch)
            for below in keys:
                yield from self._hit(below)
            if len(keys) < batch:
                return

    def _hit(self, key: int) -> Iterator[SearchHit]:
        if conversation := self._nearest(key // KEYS_PER_CONVERSATION, "="):
            _, conversation_id, title = conversation
            for message in self._transcripts.between(conversation_id, key, key):
                yield SearchHit(message, title, excerpt(message.text, self._terms))
