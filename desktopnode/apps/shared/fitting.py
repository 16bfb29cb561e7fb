"""Fits a table into a terminal's width, by shortening and leaving out what matters least."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from stead.desktopnode.apps.shared.output import Cell, Styled, cleaned, print_table, width_of

_GAP = 2


class Column(NamedTuple):
    """Room goes to the columns by rising `rank`: first each one's `least`, if that still fits, and then the rest."""

    header: str
    cells: Sequence[Cell]
    rank: int
    least: int = sys.maxsize
    keeps_end: bool = False  # it is shortened in the middle, since its end tells rows apart


def available_width() -> int | None:
    """None in a pipe, whose reader gets everything, unless COLUMNS says otherwise."""
    with suppress(KeyError, ValueError):
        if (columns := int(os.environ["COLUMNS"])) > 0:
            return columns
    with suppress(OSError, ValueError):
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return None


def print_fitted(columns: Sequence[Column]) -> None:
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
    print_table([column.header for column in kept], zip(*cells, strict=True))


def _share_out(room: int, columns: Sequence[Column], full: dict[str, int]) -> dict[str, int]:
    widths: dict[str, int] = {}
    room += _GAP
    for rank in sorted({column.rank for column in columns}):
        equals = [column for column in columns if column.rank == rank]
        for column in equals:
            least = min(full[column.header], max(column.least, len(column.header)))
            if least + _GAP <= room:
                widths[column.header] = least
                room -= least + _GAP
        while room and (
            wanting := [each.header for each in equals if 0 < widths.get(each.header, 0) < full[each.header]]
        ):
            widths[min(wanting, key=widths.__getitem__)] += 1
            room -= 1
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
