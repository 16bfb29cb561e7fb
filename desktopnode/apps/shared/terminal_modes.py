"""Follows what a program changes in the user's terminal, so that all of it can be put back."""

import re

_CHANGE = (
    rb"\x1b(?:\[(?:\?[\d;]+[hl]|[<>=][\d;]*u|>4(?:;\d*)?m|(?:4|20)[hl]|[\d;]*r|\d* q)"
    rb"|\](?:[024]|1[0-2]|22|9;4);|\]8;[^;\x07\x1b]*;[^\x07\x1b]?|[=>c]|\([0AB])"
)
_ON_AT_FIRST = (b"7", b"25")
_ALTERNATE_SCREENS = (b"47", b"1047", b"1049")
# Whether these are on at first is the user's own setting, which is not known.
_LEFT_ALONE = (b"8", b"12", b"1007", b"1034", b"1035", b"1036", b"1039", b"1048", b"")
_PUSH_TITLE, _POP_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
_STRINGS = {b"0": _POP_TITLE, b"2": _POP_TITLE, b"22": b"\x1b]22;\x1b\\", b"9;4": b"\x1b]9;4;0\x1b\\"}
_STRINGS |= {number: b"\x1b]1%02d\x1b\\" % int(number) for number in (b"4", b"10", b"11", b"12")}
_END_OF_LINK = b"\x1b]8;;\x1b\\"
_WHOLE_SCREEN = b"\x1b7\x1b[r\x1b8"


class Restorer:
    def __init__(self) -> None:
        self._undoing: dict[bytes, bool] = {}  # each sequence that undoes something, and whether it is needed
        self._alternate = b""
        self._kitty = [_KittyStack(), _KittyStack()]  # of the main and the alternate screen

    def follow(self, data: bytes) -> bytes:
        """Takes whole sequences, and returns what to write for them."""
        had_title = _POP_TITLE in self._undoing
        for change in re.findall(_CHANGE, data):
            self._note(change[1:])
        return _PUSH_TITLE + data if _POP_TITLE in self._undoing and not had_title else data

    def undo(self) -> bytes:
        main, alternate = self._kitty
        leaving = alternate.undo() + b"\x1b[?%bl" % self._alternate if self._alternate else b""
        undoing = [sequence for sequence, is_needed in self._undoing.items() if is_needed]
        return b"".join([leaving, main.undo(), *undoing])

    def _note(self, change: bytes) -> None:
        inside, last = change[1:-1], change[-1:]
        if change == b"c":
            self._alternate, self._kitty = b"", [_KittyStack(), _KittyStack()]
        elif change in (b"=", b">"):
            self._undoing[b"\x1b>"] = change == b"="
        elif change.startswith(b"("):
            self._undoing[b"\x1b(B"] = last != b"B"
        elif change.startswith(b"]8;"):
            self._undoing[_END_OF_LINK] = not change.endswith(b";")
        elif change.startswith(b"]"):
            self._undoing[_STRINGS[inside]] = True
        elif inside.startswith(b"?"):
            for mode in inside[1:].split(b";"):
                self._note_mode(mode, last == b"h")
        elif last == b"u":
            self._kitty[bool(self._alternate)].note(inside)
        elif last == b"m":
            self._undoing[b"\x1b[>4m"] = inside != b">4"
        elif last == b"r":
            self._undoing[_WHOLE_SCREEN] = bool(inside)
        elif last == b"q":
            self._undoing[b"\x1b[0 q"] = inside not in (b" ", b"0 ")
        else:
            self._undoing[b"\x1b[%bl" % inside] = last == b"h"

    def _note_mode(self, mode: bytes, on: bool) -> None:
        if mode in _ALTERNATE_SCREENS:
            self._alternate = mode if on else b""
        elif mode in _ON_AT_FIRST:
            self._undoing[b"\x1b[?%bh" % mode] = not on
        elif mode not in _LEFT_ALONE and len(mode) <= 4:
            self._undoing[b"\x1b[?%bl" % mode] = on


class _KittyStack:
    def __init__(self) -> None:
        self._depth = 0
        self._is_base_changed = False

    def note(self, command: bytes) -> None:
        if command.startswith(b">"):
            self._depth += 1
        elif command.startswith(b"<"):
            self._depth = max(0, self._depth - (int(command[1:6].partition(b";")[0] or 1) or 1))
        elif not self._depth:
            self._is_base_changed = True

    def undo(self) -> bytes:
        return (b"\x1b[<%du" % self._depth if self._depth else b"") + b"\x1b[=0u" * self._is_base_changed
