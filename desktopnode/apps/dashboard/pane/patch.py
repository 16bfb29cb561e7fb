"""A patch as numbered lines, and their syntax colours. All of this is slow for a large one, and so runs on threads."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.syntax import Syntax
from rich.text import Text

from stead import DesktopNode, Diff
from stead.desktopnode.apps.shared.output import printable

#: Limit: Lines of a diff that the dashboard shows.
MAX_LINES = 200_000
_MAX_BYTES = 32 * 2**20
_MAX_LINE_BYTES = 500
_HUNK = re.compile(rb"@@ -(\d+)\S* \+(\d+)")
_TOLD_OTHERWISE = (b"index ", b"--- ", b"+++ ", b"similarity ", b"rename ", b"new file ", b"deleted file ")

FILE, NOTE = "file", "note"

# Its kind (one of those two, or "+", "-" or " "), the index of its file, its number there, and its text.
# A plain tuple of plain values, which the garbage collector soon stops visiting.
Line = tuple[str, int, int, str]


class Patch(NamedTuple):
    diff: Diff
    lines: list[Line]
    starts: list[int]  # for each file that is among the lines, where it begins


def read_patch(desk: DesktopNode, diff: Diff) -> Patch:
    lines: list[Line] = [(NOTE, -1, 0, note) for note in diff.notes]
    lines += [(NOTE, -1, 0, f"Too large or too many to be shown: {path}") for path in diff.left_out[:10]]
    starts: list[int] = []
    header, old, new, is_in_hunk, file = b"", 0, 0, False, -1
    for raw in _split(desk.review.patch(diff, binary=False)):
        if raw is None or len(lines) >= MAX_LINES:
            lines.append((NOTE, file, 0, "The rest is not shown here. `stead diff` prints all of it."))
            break
        if raw.startswith(b"diff --git "):
            is_in_hunk = False
            if raw != header and file + 1 < len(diff.files):  # a file whose type changed has two parts
                header, file = raw, file + 1
                starts.append(len(lines))
                lines.append((FILE, file, 0, ""))
            continue
        text = raw[:_MAX_LINE_BYTES].decode(errors="replace").removesuffix("\r") + "…" * (len(raw) > _MAX_LINE_BYTES)
        if is_in_hunk and (sign := text[:1]) in ("+", "-", " "):
            lines.append((sign, file, old if sign == "-" else new, text[1:]))
            old, new = old + (sign != "+"), new + (sign != "-")
        elif hunk := _HUNK.match(raw):
            old, new, is_in_hunk = int(hunk[1]), int(hunk[2]), True
            lines.append((NOTE, file, 0, text))
        elif not raw.startswith(_TOLD_OTHERWISE):
            lines.append((NOTE, file, 0, "A binary file" if raw.startswith(b"Binary files ") else text))
    return Patch(diff, lines, starts)


def plain(code: str) -> str:
    return printable(code.expandtabs(4))


def coloured(path: str, code: Sequence[str], *, is_dark: bool) -> list[Text]:
    syntax = Syntax("", Syntax.guess_lexer(path), theme="ansi_dark" if is_dark else "ansi_light")
    return [*syntax.highlight("".join(f"{plain(each)}\n" for each in code)).split("\n", allow_blank=True)]


def _split(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Ends with None if there is too much."""
    rest, size = b"", 0
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
        rest, size = rest[: 2**14], size + len(chunk)
        if size > _MAX_BYTES:
            yield None
            return
