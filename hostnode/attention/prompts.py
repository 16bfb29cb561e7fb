"""Finds the question that a program which is silent, or has rung its bell, has left on its screen.

It is a guess, so it never makes a process `waiting`. No other line is taken, since a log may hold secrets, and what is
found here is stored by every desktop.
"""

import re
from collections.abc import Sequence

from stead.hostnode.terminals.alerts import MAX_TEXT_CHARS
from stead.messages.hints import UNPRINTABLE

_LAST_LINES = 12
_FRAME = " │┃║"
_QUESTION_MARK = re.compile(r"[?？]")  # noqa: RUF001
_PROMPT = re.compile(
    r"[\w\s)\]'\"`][?？]$|\? ?[(\[][^(\[]*[)\]]:?$|\by(?:es)?/no?\b\S*$"  # noqa: RUF001
    r"|\bpass(?:word|phrase)\b[^:]*:$|^press (?:enter|return|any key)\b",
    re.IGNORECASE,
)
# Without the number it could be a line of input, below a question that was answered.
_MENU_POINTER = re.compile(r"[>❯›▶●] \d+[.)] ")  # noqa: RUF001


def as_one_line(text: str) -> str:
    """With nothing that could steer a terminal."""
    return " ".join(UNPRINTABLE.sub(" ", text).split())


def may_ask(output: str) -> bool:
    """Whether the screen is worth a look, which costs an emulator."""
    return bool(_QUESTION_MARK.search(output) or question_in(output.splitlines()))


def question_in(lines: Sequence[str], *, has_called: bool = False) -> str:
    """The last line if it asks something, or else the question above a numbered menu.

    A program that `has_called` for a person does wait, so an empty line of input below its question is passed over.
    """
    worded = (as_one_line(line).strip(_FRAME)[-MAX_TEXT_CHARS:] for line in reversed(lines))
    if has_called:
        worded = (line for line in worded if any(map(str.isalnum, line)))
    is_above_menu = False
    for number, line in zip(range(_LAST_LINES), filter(None, worded), strict=False):
        if _MENU_POINTER.match(line):
            is_above_menu = True
        elif (number == 0 or is_above_menu) and _PROMPT.search(line):
            return line
    return ""
