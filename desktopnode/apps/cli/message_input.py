"""Reads messages from standard input, and never more of one than could be stored."""

from collections.abc import Iterator
from functools import partial

import msgspec

from stead import MAX_MESSAGE_CHARS, InvalidInput, NewMessage, TooLarge
from stead._reporting import standard_input

_MAX_LINE_CHARS = 13 * MAX_MESSAGE_CHARS  # JSON may spell one character with twelve
_HINT = "stead conversation import --help"


def read_json_lines() -> Iterator[NewMessage]:
    decoder = msgspec.json.Decoder(NewMessage)
    with standard_input() as stream:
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
