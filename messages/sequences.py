"""The escape sequences by which a program asks its terminal something, and those that a terminal sends by itself.

The host answers every question, so a desktop keeps them from the user's terminal.
The patterns are compiled when first used, since most commands never use them.
"""

import re
from collections.abc import Iterable, Sequence

_END = rb"(?:\x07|\x1b\\)"

QUESTION = (
    rb"\x1b(?:\[(?:[>=]?0?c|\??[0-9;]+n|\??[0-9]+\$p|\?u|>0?q|\?[0-9]+m|(?:1[13-689]|2[01])(?:;[0-9]+)?t|\?[0-9;]+S"
    rb"|\?20(?:33|48)h)"
    rb"|\](?:[45];[^\x07\x1b?]{0,256}|1[0-9];|21;[^\x07\x1b?]{0,256})\?[^\x07\x1b]{0,2048}" + _END +
    rb"|P[$+]q[^\x1b]{0,2048}\x1b\\"
    rb"|_G(?:[^;\x1b]{0,256},)?a=q[^\x1b]{0,2048}\x1b\\"
    rb"|Z)"
)  # fmt: skip

# The position of the cursor in the first row looks like F3 with a modifier.
ANSWER = (
    rb"\x1b(?:\[(?:[?>=][0-9;]*[cnuRSm]|[0-9]+;[0-9]+R|[0-9]n|\??[0-9;]+\$y|[0-9;]+t)"
    rb"|[\]P_][^\x07\x1b]+" + _END + rb")"
)
FOCUS_OR_MOUSE = rb"\x1b\[(?:[IO]|<?[0-9]+;-?[0-9]+;-?[0-9]+[Mm]|M(?:[\xc2-\xdf][\x80-\xbf]|[\x00-\xff]){3})"

_UNFINISHED = rb"\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x18\x1a\x1b]*\x1b?|[P_][^\x18\x1a\x1b]*\x1b?|)\Z"
_LONGEST_QUESTION = 2400


class WholeSequences:
    """Cuts a stream anew, so that no question lies in two pieces."""

    def __init__(self) -> None:
        self.held = b""

    def feed(self, data: bytes) -> bytes:
        data, self.held = self.held + data, b""
        earliest = max(0, len(data) - _LONGEST_QUESTION)
        start = data.rfind(b"\x1b", earliest, -1)  # one in the last byte may be the first half of a string's end
        if unfinished := re.compile(_UNFINISHED).search(data, start if start >= 0 else max(0, len(data) - 1)):
            data, self.held = data[: unfinished.start()], unfinished[0]
        return data


def setting_modes(modes: Iterable[int]) -> bytes:
    """A negative one is turned off."""
    return b"".join(b"\x1b[?%d%b" % (abs(mode), b"h" if mode > 0 else b"l") for mode in modes)


def setting_keyboard(kitty_flags: Sequence[int], other_keys: int = 0) -> bytes:
    return b"".join(b"\x1b[>%du" % flags for flags in kitty_flags) + (
        b"\x1b[>4;%dm" % other_keys if other_keys else b""
    )
