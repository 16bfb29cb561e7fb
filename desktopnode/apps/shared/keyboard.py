"""Reads what the user's terminal sends while it is attached: keys, the detach key, and answers about itself."""

import re

from stead import TerminalSize, Viewer

DETACH_KEY = "Ctrl-]"
# Colours and the cursor's place. Every terminal answers the last question, so that answer ends them all.
QUESTIONS = b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[6n\x1b[c"

_CTRL = rb"(?:5|69|133|197)"  # alone, and with Caps Lock or Num Lock
_DETACH = b"|".join(
    [
        rb"\x1d",
        # Kitty's, pressed or repeated: the key itself, or the one that lies in its place in another layout.
        rb"\x1b\[(?:93(?::\d*){0,2}|\d{3,}:\d*:93);" + _CTRL + rb"(?::[12])?(?:;[\d:]*)?u",
        rb"\x1b\[27;" + _CTRL + rb";93~",  # xterm's modifyOtherKeys
        rb"\x1b\[\d*;\d*;29;1(?:;\d*){0,2}_",  # Windows Terminal's
    ]
)
_ANSWER = (
    rb"\x1b\](?P<which>1[01]);rgba?:(?P<colour>[0-9a-fA-F/]+)(?:\x07|\x1b\\)"
    rb"|\x1b\[(?P<row>\d{1,4});\d+R|\x1b\[\?[\d;]*c"
)
_UNFINISHED = rb"\x1b\[[0-?]{0,64}\Z"
_UNFINISHED_ANSWER = rb"\x1b(?:\][^\x07\x1b]{0,64}\x1b?)?\Z"


class KeyReader:
    def __init__(self) -> None:
        self.awaits_answers = True
        self.detached = False
        self.held = b""
        self._after_escape = False
        self._colours: dict[bytes, int] = {}
        self._cursor_row = 0

    def viewer(self, size: TerminalSize) -> Viewer:
        return Viewer(size, self._colours.get(b"10"), self._colours.get(b"11"), self._cursor_row)

    def feed(self, data: bytes) -> bytes:
        """Returns the keys for the program. The Escape key is never held back, though a sequence may begin with it."""
        data, self.held = self.held + data, b""
        if self.awaits_answers:
            data = re.sub(_ANSWER, self._take_answer, data)
        sent = b"\x1b" * self._after_escape
        data = sent + data
        if detach := re.search(_DETACH, data):
            self.detached = True
            return data[len(sent) : detach.start()]
        if unfinished := re.search(_UNFINISHED + (b"|" + _UNFINISHED_ANSWER) * self.awaits_answers, data):
            end = max(unfinished.start(), len(sent))
            data, self.held = data[:end], data[end:]
        self._after_escape = data.endswith(b"\x1b")
        return data[len(sent) :]

    def give_up_waiting(self) -> bytes:
        """What looked like the start of a sequence was keys after all."""
        held, self.held, self._after_escape = self.held, b"", False
        return held

    def _take_answer(self, answer: re.Match[bytes]) -> bytes:
        if not self.awaits_answers:
            return answer[0]
        if answer["row"]:
            self._cursor_row = max(0, int(answer["row"]) - 1)
        elif not answer["which"]:
            self.awaits_answers = False
        elif len(parts := [part for part in answer["colour"].split(b"/") if part]) >= 3:
            self._colours[answer["which"]] = int(b"".join((part * 2)[:2] for part in parts[:3]), 16)
        return b""
