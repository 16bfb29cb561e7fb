"""Reads messages from standard input, and never more of one than could be stored."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

import msgspec

from stead import MAX_MESSAGE_CHARS, InvalidInput, NewMessage, TooLarge

_MAX_LINE_CHARS = 13 * MAX_MESSAGE_CHARS  # JSON may spell one character with twelve
_HINT = "stead conversation import --help"


def read_text(hint: str = "stead conversation append --help") -> str:
    with _standard_input() as stream:
        text = stream.read(MAX_MESSAGE_CHARS + 2).removesuffix("\n")
    if not text:
        raise InvalidInput("There is no text: give it as an argument or on standard input.", hint=hint)
    return text


def read_json_lines() -> Iterator[NewMessage]:
    decoder = msgspec.json.Decoder(NewMessage)
    with _standard_input() as stream:
        for number, line in enumerate(iter(partial(stream.readline, _MAX_LINE_CHARS), ""), start=1):
            if len(line) == _MAX_LINE_CHARS:
                raise TooLarge(
                    f"Line {number} is too long for a message of {MAX_MESSAGE_CHARS:,} characters.", hint=_HINT
                )
            try:
                if line.strip():
                    yield decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InvalidInput(f"Line {number} is not a message, so none was added: {error}.", hint=_HINT) from None


@contextmanager
def _standard_input() -> Iterator[TextIO]:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InvalidInput(f"Standard input is not UTF-8 text: {error.reason}.", hint="iconv -t UTF-8") from None
