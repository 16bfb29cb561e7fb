"""Terminal escape sequences in output that is shown again later, when they must not act as they did the first time."""

import re

# The patterns are compiled when first used, since most commands that load this never use them.
_STRING = rb"[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)"
_ALL_BUT_COLOUR = rb"\x1b(?!\[[0-9;:]*[mK])(?:\[[0-?]*[ -/]*[@-~]|" + _STRING + rb"|[ -/]*[0-~]|)"
# These begin a sequence with no ESC, or switch the character set.
_OTHER_CONTROLS = rb"\xc2[\x80-\x9f]|[\x0e\x0f]"
_UNFINISHED = rb"(?:\r|\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b\n]*\x1b?|[ -/]*))\Z"
_LONGEST_SEQUENCE = 4096


def without_unfinished(data: bytes) -> bytes:
    """Less the sequence, or the line's end, that later output would complete."""
    unfinished = re.compile(_UNFINISHED).search(data, max(0, len(data) - _LONGEST_SEQUENCE))
    return data[: unfinished.start()] if unfinished else data


def plain_text(data: bytes) -> str:
    data = re.sub(rb"\x1b\[[0-9;:]*[mK]", b"", re.sub(_ALL_BUT_COLOUR, b"", data))
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", re.sub(r"\r+\n?", "\n", data.decode(errors="replace")))


class LogFilter:
    """A terminal gets colours and no other sequence. A pipe gets the bytes, less the CRs that a terminal added."""

    def __init__(self, *, from_terminal: bool, to_terminal: bool) -> None:
        self._from_terminal = from_terminal
        self._to_terminal = to_terminal
        self._held = b""

    def feed(self, data: bytes, *, is_last: bool) -> bytes:
        if not (self._from_terminal or self._to_terminal):
            return data
        data, self._held = self._held + data, b""
        if not is_last:
            end = len(without_unfinished(data))
            data, self._held = data[:end], data[end:]
        if self._to_terminal:
            data = re.sub(_ALL_BUT_COLOUR, b"", data)
            if data.endswith(b"\xc2") and not is_last:
                data, self._held = data[:-1], data[-1:] + self._held
            return re.sub(_OTHER_CONTROLS, "\ufffd".encode(), data)
        return data.replace(b"\r\n", b"\n")
