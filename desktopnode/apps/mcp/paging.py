"""Cursors, and cuts that fall between characters. A cursor holds all of its state, so it outlives the server."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from stead import InvalidInput

T = TypeVar("T")

PAGE_BYTES = 24_000  # clients cut off, or refuse, results that are much larger
KEY, OBJECT, NUMBER = "[0-9A-Za-z.+-]+", "[0-9a-f]{40}(?:[0-9a-f]{24})?", "[0-9]{1,15}"  # the parts of a cursor


class Cursors:
    """Those of one listing. A sum tells a cursor of another listing, or one that was copied wrongly."""

    def __init__(self, *listing: object) -> None:
        self._listing = ascii(listing)

    def write(self, *parts: object) -> str:
        body = "_".join(map(str, parts))
        return f"{body}_{zlib.crc32(f'{self._listing}{body!a}'.encode()):08x}"

    def read(self, cursor: str, *patterns: str) -> list[str]:
        """It has a part for each pattern. Anyone can work out the sum, so that proves nothing of their shape."""
        parts = cursor.split("_")[:-1]
        if self.write(*parts) != cursor or not re.fullmatch("_".join(patterns), "_".join(parts)):
            raise foreign_cursor()
        return parts


def foreign_cursor() -> InvalidInput:
    return InvalidInput(
        "That cursor is not from this tool with these arguments.",
        hint="Pass next_cursor unchanged, with the same other arguments, or leave it out to start again.",
    )


def page_after(
    keyed: Iterable[tuple[str, T]], cursors: Cursors, cursor: str | None, size_of: Callable[[T], int]
) -> tuple[list[T], str | None]:
    """By keys that never change, so that what comes or goes between pages shifts nothing."""
    last = cursors.read(cursor, KEY)[0] if cursor else ""
    page: list[T] = []
    room = PAGE_BYTES
    for key, item in sorted((each for each in keyed if each[0] > last), key=lambda each: each[0]):
        if (room := room - size_of(item)) < 0 and page:
            return page, cursors.write(last)
        page.append(item)
        last = key
    return page, None


def take(chunks: Iterator[bytes], skip: int = 0) -> tuple[bytes, bool]:
    """A page's bytes, and whether more follow."""
    data = b""
    for chunk in chunks:
        data, skip = data + chunk[skip:], max(0, skip - len(chunk))
        if len(data) > PAGE_BYTES:
            return data[:PAGE_BYTES], True
    return data, False


def to_last_line(data: bytes) -> bytes:
    """Or, within a long line, to its last whole character."""
    end = data.rfind(b"\n") + 1
    return data[:end] if end > len(data) // 2 else to_last_character(data)


def to_last_character(data: bytes) -> bytes:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-3:])
    return data[: len(data) - len(decoder.getstate()[0])]


def from_first_character(data: bytes) -> bytes:
    return data[:3].lstrip(bytes(range(0x80, 0xC0))) + data[3:]
