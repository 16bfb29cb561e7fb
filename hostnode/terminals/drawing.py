"""Draws an emulator's state: as sequences that put another terminal into it, or as a `Screen`."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import TYPE_CHECKING

from stead.hostnode.terminals.cells import Pen, Row, colour_code
from stead.messages.sequences import setting_keyboard, setting_modes
from stead.messages.terminal import Screen, ScreenCursor, TerminalSize, TextRun

if TYPE_CHECKING:
    from stead.hostnode.terminals.emulator import Emulator

ALTERNATE_SCREENS = (1049, 1047, 47)
ON_AT_FIRST = (7, 25)
OFF_AT_FIRST = (1, 5, 9, 45, 1000, 1002, 1003, 1004, 1005, 1015, 1006, 1016, 2004, 2031)

_ORIGIN, _KEYPAD, _SIDE_MARGINS, _CLUSTERS = 6, 66, 69, 2027
_ANSI_MODES = (4, 20)  # insert, and new line
_KITTY_DEPTH = 8
_C1_CONTROLS = rb"\xc2[\x80-\x9f]"


def screen_of(emulator: Emulator, offset: int, ended: bool, *, styles: bool = True) -> Screen:
    rows = emulator.rows(pens=styles)
    words = {pen: pen.as_style() for pen in {run.pen for row in rows for run in row.runs}}
    return Screen(
        TerminalSize(*emulator.size),
        ScreenCursor(*emulator.cursor, emulator.has_mode(25)),
        [[TextRun(run.text, words[run.pen]) for run in row.runs] for row in rows],
        emulator.title,
        emulator.is_alternate,
        offset,
        ended,
    )


def draw_last_words(emulator: Emulator, scrollback_bytes: int) -> bytes:
    """For a program that has ended: its text, with no modes and no blank rows below."""
    rows = emulator.rows(links=True)
    while rows and not rows[-1].runs:
        rows.pop()
    return _scrollback(emulator, scrollback_bytes) + _text(rows) + b"\r\n" * bool(rows)


def draw(emulator: Emulator, scrollback_bytes: int, other_keys: int) -> bytes:
    """It begins at the other terminal's cursor, and pushes what is above that into its scrollback.

    The emulator only knows the second level of modifyOtherKeys, so the level is given.
    """
    twin = emulator.copy()  # some of the state can only be found out by changing it
    try:
        unfinished = twin.unfinished()
        twin.feed(b"\x18")
        state, shape = _state(twin, other_keys), twin.feed(b"\x1bP$q q\x1b\\")
        before = setting_modes([_CLUSTERS] * twin.has_mode(_CLUSTERS))
        screens = _both_screens(twin, scrollback_bytes) if twin.is_alternate else _main_screen(twin, scrollback_bytes)
    finally:
        twin.close()
    return (
        before + screens + state + b"".join(b"\x1b[%b q" % n for n in re.findall(rb"r([13-6]) q", shape)) + unfinished
    )


def _main_screen(twin: Emulator, scrollback_bytes: int) -> bytes:
    text = _scrollback(twin, scrollback_bytes) + _text(twin.rows(links=True))
    return b"\r\x1b[0m\x1b[J" + text + _saved_cursor(twin) + _kitty_stack(twin)


def _both_screens(twin: Emulator, scrollback_bytes: int) -> bytes:
    mode = next(filter(twin.has_mode, ALTERNATE_SCREENS), ALTERNATE_SCREENS[0])
    alternate = b"\x1b[H\x1b[2J" + _text(twin.rows(links=True)) + _saved_cursor(twin) + _kitty_stack(twin)
    twin.feed(setting_modes([-mode]))
    if any(row.runs for row in twin.rows()):
        place = _place(twin)
        main = _main_screen(twin, scrollback_bytes) + place
    else:  # so that what the user's own screen showed comes back
        main = _kitty_stack(twin)
    return main + setting_modes([mode]) + alternate


def _state(twin: Emulator, other_keys: int) -> bytes:
    cursor = re.sub(_C1_CONTROLS, b"", _with_short_colours(twin.cursor_state()))  # an open link may hold some
    if twin.has_mode(_ORIGIN):  # the cursor's place then counts from the scrolling region
        top = int(region[1]) if (region := re.search(rb"\x1b\[(\d+);\d+r", cursor)) else 1
        cursor = re.sub(
            rb"\x1b\[(\d+);(\d+H)", lambda at: b"\x1b[?6h\x1b[%d;%b" % (int(at[1]) - top + 1, at[2]), cursor
        )
    modes = [-mode for mode in ON_AT_FIRST if not twin.has_mode(mode)] + [*filter(twin.has_mode, OFF_AT_FIRST)]
    strings = [f"{start};rgb:{colour.hex('/')}" for start, colour in twin.changed_colours().items()]
    strings += [f"2;{title}"] if (title := twin.title) else []
    return b"".join(
        [
            setting_modes([_SIDE_MARGINS] * twin.has_mode(_SIDE_MARGINS)),
            cursor,
            setting_modes(modes),
            *(b"\x1b[%dh" % mode for mode in _ANSI_MODES if twin.has_mode(mode, ansi=True)),
            b"\x1b=" * twin.has_mode(_KEYPAD),
            setting_keyboard((), other_keys),
            *(f"\x1b]{string}\x1b\\".encode() for string in strings),
        ]
    )


def _text(rows: list[Row]) -> bytes:
    parts, pen, link = [], Pen(), ""
    for row, following in zip_longest(rows, rows[1:]):
        for run in [*row.runs, None]:  # each row ends plain, since a scroll fills the new row with the pen's colour
            text, new_pen, new_link = run or ("", Pen(), "")
            if new_link != link:
                parts.append(f"\x1b]8;;{new_link}\x1b\\")
            parts += [new_pen.as_sequence(), text] if new_pen != pen else [text]
            pen, link = new_pen, new_link
        if following is not None and not (row.wraps and following.runs):
            parts.append("\r\n")
        elif following is not None and following.runs[0].pen.background is not None:
            parts.append(" \r")  # wraps now, with the plain pen
    return "".join(parts).encode(errors="replace")


def _scrollback(emulator: Emulator, max_bytes: int) -> bytes:
    lines = emulator.scrollback() if max_bytes > 0 else b""
    if len(lines) > max_bytes:
        lines = lines[-max_bytes:].partition(b"\n")[2]
    return _with_short_colours(lines)


def _with_short_colours(formatted: bytes) -> bytes:
    for base in (30, 40):
        if b"\x1b[%d;5;" % (base + 8) in formatted:
            for colour in range(16):
                short = f"\x1b[{colour_code(base, colour)}m".encode()
                formatted = formatted.replace(b"\x1b[%d;5;%dm" % (base + 8, colour), short)
    return formatted


def _place(twin: Emulator) -> bytes:
    column, row = twin.cursor
    return b"\x1b[%d;%dH" % (row + 1, column + 1)


def _saved_cursor(twin: Emulator) -> bytes:
    twin.feed(b"\x1b8")
    return _place(twin) + b"\x1b7"


def _kitty_stack(twin: Emulator) -> bytes:
    stack = []
    for _ in range(_KITTY_DEPTH):
        stack.append(twin.kitty_flags)
        twin.feed(b"\x1b[<u")
    while stack and not stack[-1]:
        stack.pop()
    return setting_keyboard(stack[::-1])
