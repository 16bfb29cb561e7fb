"""One string would pass for a list of its characters, so a call that takes a list refuses it."""

from collections.abc import Iterable
from typing import TypeVar

from stead.messages.errors import InvalidInput

L = TypeVar("L", bound=Iterable[object] | None)


def require_list(given: L, parameter: str, example: str) -> L:
    if isinstance(given, str):
        raise InvalidInput(f"{parameter} is a list, such as {example}.", hint="")
    return given


def require_command_list(command: Iterable[object]) -> None:
    if isinstance(command, str):
        raise InvalidInput('A command is a list of arguments, such as ["sh", "-c", "make test"].')
