"""Tells a program that goes on with its work from one that only redraws a spinner, a clock or a cursor."""

import re

_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_TO_A_FIXED_PLACE = re.compile(rb"\x1b(?:\[[0-9;]*[Hfdu]|8)")
_UP = re.compile(rb"\x1b(?:\[([0-9]{0,4})[AF]|M)")
_BACK = re.compile(rb"\r(?![\r\n])|\x08|\x1b(?:\[[0-9;]*[ADFGHfdu`]|[8M])")
_WORD = re.compile(r"[^\W\d_]{3,}|\b\d{1,3}%|\b\d{1,9}/\d{1,9}\b")  # a bare number may be a clock
_VISIBLE = re.compile(rb"[!-~\x80-\xff]")
_MAX_WORDS = 5000
_MAX_ROWS = 200


def lines_added(output: bytes) -> int:
    """How far it moved down the screen. Where it jumps to a fixed place that is not known, and counts as none."""
    if _TO_A_FIXED_PLACE.search(output):
        return 0
    return output.count(b"\n") - sum(int(rows or 1) for rows in _UP.findall(output))


def text_of(output: bytes) -> str:
    """Colours are left out first, since a shimmer moves them through a word."""
    uncoloured = re.sub(rb"\x1b\[[0-9;:]*m", b"", output)
    return _SEQUENCE.sub(b" ", uncoloured).decode(errors="replace")


class Progress:
    def __init__(self, earlier_output: bytes) -> None:
        self._words = _words(earlier_output)
        self._rows_above_lowest = 0
        self._redraws = False

    def is_in(self, output: bytes, *, follows_a_gap: bool = False) -> bool:
        """True for text that is added to what was there, or that replaces it with words not seen before."""
        if follows_a_gap:
            output, self._rows_above_lowest = _from_a_whole_frame(output), 0
        new_words = _words(output) - self._words
        self._words = new_words if len(self._words) > _MAX_WORDS else self._words | new_words
        new_rows = lines_added(output) - self._rows_above_lowest
        self._rows_above_lowest = min(max(0, -new_rows), _MAX_ROWS)
        self._redraws = self._redraws or bool(_BACK.search(output))
        if not _VISIBLE.search(_SEQUENCE.sub(b"", output)):
            return False
        return bool(new_words) or new_rows > 0 or not self._redraws


def _from_a_whole_frame(output: bytes) -> bytes:
    """The rest of a frame would pass for new lines, and the rest of a word for a new word."""
    rest = output[output.find(b"\n") + 1 :]
    start = _UP.search(rest) or _BACK.search(rest)
    return rest[start.start() :] if start else rest


def _words(output: bytes) -> set[str]:
    return set(_WORD.findall(text_of(output)))
