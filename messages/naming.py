"""The names that Stead derives from another: a safe one, a free one, and a short one for an id."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

MIN_ID_PREFIX_CHARS = 4
_MAX_SLUG_BYTES = 60
# A branch of one of these names would be taken for something else, on a file system that ignores case too.
_MISLEADING = re.compile(r"head|[0-9a-f]{40}")


def is_id_prefix(text: str, full_id: str) -> bool:
    return len(text) >= MIN_ID_PREFIX_CHARS and full_id.startswith(text)


def slug(name: str) -> str:
    """Keeps the letters and digits of any script, with their accents."""
    letters = (
        letter if unicodedata.category(letter)[0] in "LNM" and not "\ufe00" <= letter <= "\ufe0f" else " "
        for letter in unicodedata.normalize("NFKC", name[:1000]).lower()
    )
    words = "-".join("".join(letters).split())
    text = words.encode()[:_MAX_SLUG_BYTES].decode(errors="ignore").rstrip("-")
    return f"task-{text}" if _MISLEADING.fullmatch(text) else text or "task"


def numbered(stem: str, suffix: str = "-{}") -> Iterator[str]:
    """The names to try in turn: the stem itself, and then the stem with 2, 3 and so on."""
    yield stem
    yield from (stem + suffix.format(number) for number in itertools.count(2))
