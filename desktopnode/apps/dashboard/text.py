"""Styled text. Whatever users or hosts wrote passes through here, and so is never markup or an escape sequence."""

from rich.text import Text
from textual.widgets import Static

from stead import Severity, SteadError
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import printable

Part = str | tuple[str, str] | Text  # a pair is text and its style

# Each has a shape of its own, for terminals and eyes without colour.
_MARKS = {Severity.OK: "●", Severity.BUSY: "○", Severity.WARNING: "▲", Severity.ERROR: "✖"}


def line(*parts: Part) -> Text:
    return Text.assemble(*map(_safe, parts))


def paragraph(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text.strip(), keep_lines=True), style))


def stacked(*lines: Text | None) -> Text:
    return Text("\n").join(each for each in lines if each is not None)


def mark(severity: Severity) -> Text:
    return coloured(f"{_MARKS[severity]} ", severity)


def coloured(text: str, severity: Severity) -> Text:
    return line((text, wording.SEVERITY_STYLES[severity]))


def keys(*pairs: tuple[str, str]) -> Text:
    return Text("  ").join(line((key, "bold cyan"), f" {meaning}") for key, meaning in pairs)


def explained(error: SteadError) -> Text:
    return stacked(paragraph(error.message, "red"), line(("Try: ", "dim"), error.hint) if error.hint else None)


def rewrite(widget: Static, text: Text, *, layout: bool = False) -> None:
    """With `layout`, for a widget whose height follows its text."""
    if widget.content != text:
        widget.update(text, layout=layout)


def _safe(part: Part) -> str | tuple[str, str] | Text:
    if isinstance(part, Text):
        return part
    return printable(part) if isinstance(part, str) else (printable(part[0]), part[1])
