"""Terminal escape sequences in output that is shown again later, when they must not act as they did the first time."""

import re

# The patterns are compiled when first used, since most commands that load this never use them.
_STRING = rb"[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)"
_ALL_BUT_COLOUR = rb"\x1b(?!\[[0-9;:]*[mK])(?:\[[0-?]*[ -/]*[@-~]|" + _STRING + rb"|[ -/]*[0-~]|)"
# These begin a sequence with no ESC, or switch the character set.
_OTHER_CONTROLS = rb"\xc2[\x80-\x9f]|[\x0e\x0f]"
_UNFINISHED = rb"(?:\r|\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b\n]*\x1b?|[ -/]*))\Z"
_LONGEST_SEQUENCE = 4096


class LogFilter:
    """A terminal gets colours and no other sequence. A pipe gets the bytes, less the CRs that a terminal added."""

    def __init__(self, *, from_terminal: bool, to_terminal: bool) -> None:
        self._from_terminal = from_terminal
        self._to_terminal = to_terminal
        self._held = b""

    def feed(self, data: bytes, *, is_last: bool) -> bytes:
        data, self._held = self._held + data, b""
        if not is_last and (unfinished := re.compile(_UNFINISHED).search(data, max(0, len(data) - _LONGEST_SEQUENCE))):
            data, self._held = data[: unfinished.start()], unfinished[0]
        if self._to_terminal:
            data = re.sub(_ALL_BUT_COLOUR, b"", data)
            if data.endswith(b"\xc2") and not is_last:
                data, self._held = data[:-1], data[-1:] + self._held
            return re.sub(_OTHER_CONTROLS, "\ufffd".encode(), data)
        return data.replace(b"\r\n", b"\n") if self._from_terminal else data
