"""Follows the terminal modes that a program sets.

The host has them from its emulator. These serve where it has none, and for output that was dropped while it was away.
"""

_RESET = b"\x1bc"
_LONGEST_SEQUENCE = 64
_MARKERS = (b"?", b">", b"<", b"=")
_ON_AT_FIRST = {7, 25}  # wrapping, and the cursor
_ALTERNATE_SCREENS = {47, 1047, 1049}
_MOUSE_AND_FOCUS = {9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016}
# Also cursor keys, bracketed paste, and reports of the colour scheme.
_FOLLOWED = {1, 2004, 2031} | _ON_AT_FIRST | _ALTERNATE_SCREENS | _MOUSE_AND_FOCUS
_KITTY_DEPTH = 8
_KITTY_FLAGS = 0b11111


class Modes:
    def __init__(self) -> None:
        self._unfinished = b""
        self._reset()

    def feed(self, data: bytes) -> tuple[tuple[int, ...], tuple[int, ...], int]:
        """Returns the modes that differ from a fresh terminal's, kitty's keyboard flags, and modifyOtherKeys.

        A mode that was turned off is negative.
        """
        data, self._unfinished = self._unfinished + data.replace(b"\0", b""), b""
        if _RESET in data:
            self._reset()
            data = data.rpartition(_RESET)[2]
        # With one introducer for all four, a single split finds them in order and passes over colours and motion.
        marked = data
        for marker in _MARKERS:
            if marker in marked:
                marked = marked.replace(b"\x1b[" + marker, b"\0" + marker)
        for piece in marked.split(b"\0")[1:]:
            self._obey(piece[:1], piece[1:_LONGEST_SEQUENCE])
        escape = data.rfind(b"\x1b", -_LONGEST_SEQUENCE)
        if escape >= 0 and not data[escape + 1 :].lstrip(b"[?><=0123456789;"):
            self._unfinished = data[escape:]
        return tuple(sorted(self._changed)), tuple(self._kitty_stack()), self._other_keys

    def _reset(self) -> None:
        self._changed: set[int] = set()
        self._kitty_stacks: tuple[list[int], list[int]] = ([], [])
        self._other_keys = 0

    def _kitty_stack(self) -> list[int]:
        """Each of the two screens has its own."""
        return self._kitty_stacks[bool(self._changed & _ALTERNATE_SCREENS)]

    def _obey(self, marker: bytes, rest: bytes) -> None:
        length = len(rest) - len(rest.lstrip(b"0123456789;"))
        action = marker + rest[length : length + 1]
        numbers = [int(number or 0) for number in rest[:length].split(b";")]
        if action in (b"?h", b"?l"):
            for mode in numbers:
                self._switch(mode, action == b"?h")
        elif action in (b">m", b">n") and numbers[0] in (0, 4):
            self._other_keys = min([*numbers, 0][1], 3)
        elif action in (b">u", b"<u", b"=u"):
            self._change_kitty_flags(marker, numbers[0], [*numbers, 1][1])

    def _switch(self, mode: int, on: bool) -> None:
        if mode in _FOLLOWED:
            self._changed -= _ALTERNATE_SCREENS if mode in _ALTERNATE_SCREENS else {mode, -mode}
            if on != (mode in _ON_AT_FIRST):
                self._changed.add(mode if on else -mode)

    def _change_kitty_flags(self, marker: bytes, number: int, how: int) -> None:
        stack, flags = self._kitty_stack(), number & _KITTY_FLAGS
        if marker == b">":
            stack[:] = [*stack, flags][-_KITTY_DEPTH:]
        elif marker == b"<":
            del stack[-(number or 1) :]
        else:
            old = stack.pop() if stack else 0
            stack.append({2: old | flags, 3: old & ~flags}.get(how, flags))
