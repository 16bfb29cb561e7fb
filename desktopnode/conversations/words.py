"""What counts as a word, the same for the search index and for what is looked up in it."""

import re

from stead.messages.errors import TooLarge

#: Limit: A search of conversations.
MAX_QUERY_CHARS = 1_000

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each character is one and a word is a phrase.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_EXCERPT_BEFORE, _EXCERPT_CHARS = 40, 160


def spaced(text: str) -> str:
    return text if text.isascii() else re.sub(_UNSPACED, r" \g<0> ", text)


def terms_of(query: str) -> list[str]:
    if len(query) > MAX_QUERY_CHARS:
        raise TooLarge(f"A search may have {MAX_QUERY_CHARS:,} characters, and this has {len(query):,}.")
    terms = query.replace("\0", " ").split()
    return [term for term in dict.fromkeys(terms) if any(map(str.isalnum, term))]


def match_expression(terms: list[str]) -> str:
    """Inside double quotes FTS5 gives no character a meaning, except a doubled quote."""
    return " ".join('"{}"'.format(spaced(term).replace('"', '""')) for term in terms)


def excerpt(text: str, terms: list[str]) -> str:
    """One line of the text, from just before the first term."""
    found = re.search(re.escape(re.split(r"[\W_]+", re.sub(r"^[\W_]+", "", terms[0]))[0]), text, re.IGNORECASE)
    start = max(0, found.start() - _EXCERPT_BEFORE) if found else 0
    end = start + _EXCERPT_CHARS
    return f"{'…' if start else ''}{' '.join(text[start:end].split())}{'…' if end < len(text) else ''}"
