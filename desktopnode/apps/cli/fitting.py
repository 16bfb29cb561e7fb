"""Fits a table into a terminal's width, by shortening and leaving out what matters least."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from stead.desktopnode.apps.shared.output import Cell, Styled, cleaned, print_table, width_of

_GAP = 2


class Column(NamedTuple):
    """Room goes to the columns by rising `rank`: each one's `least` if that fits, then up to `enough`."""

    header: str
    cells: Sequence[Cell]
    rank: int
    least: int = sys.maxsize
    enough: int = sys.maxsize
    keeps_end: bool = False  # it is shortened in the middle, since its end tells rows apart


def available_width() -> int | None:
    """None in a pipe, whose reader gets everything, unless COLUMNS says otherwise."""
    with suppress(KeyError, ValueError):
        if (columns := int(os.environ["COLUMNS"])) > 0:
            return columns
    with suppress(OSError, ValueError):
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return None


def print_fitted(columns: Sequence[Column]) -> list[str]:
    """Returns the headers of the columns that found room."""
    shown = {column.header: [*map(cleaned, column.cells)] for column in columns}
    full = {
        header: max(len(header), *(width_of(cell.text) for cell in cells))
        for header, cells in shown.items()
        if any(cell.text for cell in cells)
    }
    room = available_width()
    widths = full if room is None else _share_out(room, [each for each in columns if each.header in full], full)
    kept = [column for column in columns if column.header in widths]
    cells = [[_cut(cell, widths[each.header], each.keeps_end) for cell in shown[each.header]] for each in kept]
    print_table(headers := [column.header for column in kept], zip(*cells, strict=True))
    return headers


def shortened(text: str, width: int) -> str:
    return _cut(cleaned(text), width, keeps_end=False).text


def _share_out(room: int, columns: Sequence[Column], full: dict[str, int]) -> dict[str, int]:
    widths: dict[str, int] = {}

    def free() -> int:
        return room + _GAP - sum(width + _GAP for width in widths.values())

    def widen(limits: dict[str, int]) -> None:
        while free() and (narrow := [header for header in widths if widths[header] < limits.get(header, 0)]):
            widths[min(narrow, key=widths.__getitem__)] += 1

    for rank in sorted({column.rank for column in columns}):
        equals = [column for column in columns if column.rank == rank]
        for column in equals:
            if (least := min(full[column.header], max(column.least, len(column.header)))) + _GAP <= free():
                widths[column.header] = least
        widen({column.header: min(column.enough, full[column.header]) for column in equals})
    widen(full)
    return widths


def _cut(cell: Styled, width: int, keeps_end: bool) -> Styled:
    if width_of(cell.text) <= width:
        return cell
    mark = cleaned("…").text
    end = _start(cell.text[::-1], (width - 1) // 2)[::-1] if keeps_end else ""
    return Styled(_start(cell.text, width - 1 - width_of(end)) + mark + end, cell.style)


def _start(text: str, width: int) -> str:
    text = text[:width]
    while width_of(text) > width:
        text = text[:-1]
    return text
