"""How a command that an entity keeps for later is checked and stored."""

import os
from collections.abc import Sequence

from stead.messages import codec
from stead.messages.errors import InvalidInput, TooLarge
from stead.messages.lists import require_command_list

#: Limit: The command of a conversation or an automation.
MAX_COMMAND_CHARS = 40_000  # within what a host accepts, whatever the characters


def encode_command(command: Sequence[str], *, required: bool = False) -> bytes:
    require_command_list(command)
    arguments = [os.fsdecode(argument) for argument in command]
    if arguments[:1] == [""] or (required and not arguments) or any("\0" in argument for argument in arguments):
        raise InvalidInput("A command needs a program's name, and cannot hold a NUL.")
    if (size := sum(len(argument) + 2 for argument in arguments)) > MAX_COMMAND_CHARS:
        raise TooLarge(f"A command may have {MAX_COMMAND_CHARS:,} characters, and this has {size:,}.")
    return codec.encode(arguments)


def decode_command(encoded: bytes) -> tuple[str, ...]:
    return codec.decode(encoded, tuple[str, ...])
