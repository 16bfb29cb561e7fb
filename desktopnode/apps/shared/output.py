"""Results go to standard output and narration to standard error. Whatever users or hosts wrote stays text."""

from __future__ import annotations

import codecs
import io
import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from stead._utf8 import terminal_encoding
from stead.messages.hints import UNPRINTABLE

if TYPE_CHECKING:
    from stead import SteadError

_BYTES_OR_ESCAPE = "stead-bytes-or-escape"
_SAME_WIDTH = "stead-same-width"
_PLAIN_MARKS = dict(zip("●○▲✖◆≠↑↓←→·…▌│─", "*o!x!#^v<>..>|-", strict=True))
_PROGRESS_AFTER_S = 0.5

_json = ContextVar("json", default=False)
set_json, wants_json = _json.set, _json.get


class Styled(NamedTuple):
    text: str
    style: str  # one of rich's, used only on a terminal


Cell = str | Styled


def prepare_streams() -> None:
    """A path prints as the bytes that it is, and a character that the output's encoding lacks prints as its escape."""
    codecs.register_error(_BYTES_OR_ESCAPE, _as_bytes_or_escape)
    # Python has none for a descriptor that was closed.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream, errors in ((sys.stdout, _BYTES_OR_ESCAPE), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=terminal_encoding(), errors=errors)


def prepare_screen() -> None:
    """Textual draws on standard error, where an escape would be wider than its cell."""
    codecs.register_error(_SAME_WIDTH, _as_wide_as_it_is)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors=_SAME_WIDTH)


def _as_wide_as_it_is(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    is_of_a_border = "\u2500" <= character <= "\u259f"
    return _PLAIN_MARKS.get(character, "-" if is_of_a_border else "?" * width_of(character)), error.start + 1


def _as_bytes_or_escape(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    stands_for_a_byte = "\udc80" <= character <= "\udcff"
    return character.encode("ascii", "surrogateescape" if stands_for_a_byte else "backslashreplace"), error.start + 1


def printable(text: str, *, keep_lines: bool = False) -> str:
    if keep_lines:
        return "\n".join(printable(line.expandtabs(4)) for line in text.replace("\r\n", "\n").split("\n"))
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message, keep_lines=True), file=sys.stderr, flush=True)


def print_result(text: str) -> None:
    """For a value that a script reads, such as a path: exact in a pipe, and harmless on a terminal."""
    if sys.stdout.isatty():
        text = printable(text)
    elif not text.isascii() and os.path.lexists(text):  # in another encoding it would name no file
        text = os.fsencode(text).decode("ascii", "surrogateescape")
    print(text, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def result(value: object, in_words: Callable[[], object] = lambda: None) -> None:
    """Prints the value if `--json` was given, and otherwise calls `in_words`."""
    print_json(value) if wants_json() else in_words()


def result_table(value: object, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    result(value, lambda: print_table(headers, rows))


def result_text(value: object, text: str) -> None:
    result(value, lambda: print_result(text))


def error_fields(error: SteadError) -> dict[str, str]:
    return {"code": error.code, "message": error.message, "hint": error.hint}


def report(error: SteadError, as_json: bool) -> None:
    if as_json:
        print_json({"error": error_fields(error)})
    else:
        stage = f" (at the stage: {error.stage})" if error.stage else ""
        say(f"error [{error.code}]{stage}: {error.message}" + (f"\nTry: {error.hint}" if error.hint else ""))


def print_table(headers: Sequence[str] | None, rows: Iterable[Sequence[Cell]]) -> None:
    """Never cuts a cell, and drops a column that is empty throughout. Rich's own Table is too slow for long lists."""
    table = [[cleaned(cell) for cell in row] for row in rows]
    used = [index for index, column in enumerate(zip(*table, strict=True)) if any(cell.text for cell in column)]
    if headers and table:
        table.insert(0, [Styled(header, "bold") for header in headers])
    widths = {index: max(width_of(row[index].text) for row in table) for index in used}
    paint = _painter()
    lines = (
        "  ".join(paint(row[index]) + " " * (widths[index] - width_of(row[index].text)) for index in used).rstrip()
        for row in table
    )
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def print_fields(fields: Iterable[tuple[str, Cell | None]]) -> None:
    print_table(None, [(Styled(name, "dim"), value) for name, value in fields if value])


@contextmanager
def progress(activity: str) -> Iterator[Callable[[str], None]]:
    """Shows the activity once it has taken half a second, with the stage that the yielded function was last given."""
    label, done = activity, threading.Event()

    def on_stage(stage: str) -> None:
        nonlocal label
        label = f"{activity}: {stage}"

    def show() -> None:
        if done.wait(_PROGRESS_AFTER_S):
            return
        if sys.stderr.isatty():
            _spin(lambda: printable(label), done)
            return
        said = None
        while not done.is_set():
            if label != said:
                say(f"{(said := label)} ...")
            done.wait(0.1)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield on_stage
    finally:
        done.set()
        thread.join()


def _spin(label: Callable[[], str], done: threading.Event) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    with console.status(Text(label()), spinner="line" if console.options.ascii_only else "dots") as status:
        while not done.wait(0.1):
            status.update(Text(label()))


def cleaned(cell: Cell) -> Styled:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Styled(_as_shown(printable(text)), style)


def _as_shown(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    if text.isascii():
        return text
    lacking = {ord(mark): plain for mark, plain in _PLAIN_MARKS.items() if not mark.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _painter() -> Callable[[Styled], str]:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return lambda cell: cell.text
    from rich.style import Style

    return lambda cell: Style.parse(cell.style).render(cell.text) if cell.style else cell.text
