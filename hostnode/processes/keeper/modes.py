"""Follows the terminal modes that a program sets, so that a terminal that attaches later can be put in them."""

_INTRODUCER = b"\x1b[?"
_LONGEST_SEQUENCE = 48
_CURSOR_VISIBLE = 25
# Cursor keys, the cursor, the alternate screen, the mouse, focus reports and bracketed paste.
_FOLLOWED = {b"%d" % mode for mode in (1, _CURSOR_VISIBLE, 47, 1047, 1049, 1000, 1002, 1003, 1004, 1006, 2004)}


class Modes:
    def __init__(self) -> None:
        self._changed: set[int] = set()
        self._unfinished = b""

    def feed(self, data: bytes) -> tuple[int, ...]:
        """Returns the modes that differ from a fresh terminal's. One that was turned off is negative."""
        data = self._unfinished + data
        for piece in data.split(_INTRODUCER)[1:]:
            head = piece[:_LONGEST_SEQUENCE]
            length = len(head) - len(head.lstrip(b"0123456789;"))
            if (action := head[length : length + 1]) in (b"h", b"l"):
                for number in _FOLLOWED.intersection(head[:length].split(b";")):
                    self._switch(int(number), action == b"h")
        escape = data.rfind(b"\x1b", -_LONGEST_SEQUENCE)
        self._unfinished = data[escape:] if escape >= 0 else b""
        return tuple(sorted(self._changed))

    def _switch(self, mode: int, on: bool) -> None:
        self._changed -= {mode, -mode}
        if on != (mode == _CURSOR_VISIBLE):
            self._changed.add(mode if on else -mode)
