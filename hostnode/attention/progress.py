"""Tells a program that goes on with its work from one that only redraws a spinner, a clock or a cursor."""

import re

_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_TO_A_FIXED_PLACE = re.compile(rb"\x1b(?:\[[0-9;]*[Hfdu]|8)")
_UP = re.compile(rb"\x1b(?:\[([0-9]{0,4})[AF]|M)")
_BACK = re.compile(rb"\r(?!\r*\n)|\x08|\x1b(?:\[[0-9;]*[ADFGHfdu`]|[8M])")
_WORD = re.compile(r"[^\W\d_]{3,}")
_VISIBLE = re.compile(rb"[!-~\x80-\xff]")
_MAX_WORDS = 5000


def lines_added(output: bytes) -> int:
    """How far it moved down the screen. Where it jumps to a fixed place that is not known, and counts as none."""
    if _TO_A_FIXED_PLACE.search(output):
        return 0
    return output.count(b"\n") - sum(int(rows or 1) for rows in _UP.findall(output))


class Progress:
    def __init__(self, earlier_output: bytes) -> None:
        self._words = _words(earlier_output)

    def is_in(self, output: bytes) -> bool:
        """True for text that is added to what was there, or that replaces it with words not seen before."""
        new_words = _words(output) - self._words
        self._words = new_words if len(self._words) > _MAX_WORDS else self._words | new_words
        if not _VISIBLE.search(_SEQUENCE.sub(b"", output)):
            return False
        return bool(new_words) or lines_added(output) > 0 or not _BACK.search(output)


def _words(output: bytes) -> set[str]:
    """Colours are left out first, since a shimmer moves them through a word."""
    uncoloured = re.sub(rb"\x1b\[[0-9;:]*m", b"", output)
    return set(_WORD.findall(_SEQUENCE.sub(b" ", uncoloured).decode(errors="replace")))
