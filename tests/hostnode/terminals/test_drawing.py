"""A drawing is right if a second terminal that is given it goes on exactly as the first."""

import json
import random

import pytest
from rich.cells import cell_len

from stead import TextRun
from stead.desktopnode.apps.shared.terminal_modes import Restorer
from stead.hostnode.processes.keeper.modes import Modes
from stead.hostnode.terminals import drawing
from stead.hostnode.terminals.cells import Pen

emulator = pytest.importorskip("stead.hostnode.terminals.emulator")

TEXT = ["word ", "x" * 23, "漢字", "e\u0301", "\r\n", "\r\n\r\n", "\t", "\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\."]
PENS = [f"\x1b[{codes}m" for codes in ("0", "1;31", "44", "7", "38;5;200", "48;2;1;2;3", "4:3;58;5;1", "92")]
MOTION = [f"\x1b[{rest}" for rest in ("K", "J", "2;5H", "6;20H", "A", "L", "2P", "3X")]
MODES = [f"\x1b[?{mode}{switch}" for mode in (1, 25, 1002, 1004, 1006, 1049, 2004) for switch in "hl"]
KEYBOARD = ["\x1b[>1u", "\x1b[>5u", "\x1b[<u", "\x1b[>4;2m", "\x1b[>4m"]
OTHERS = ["\x1b=", "\x1b[5 q", "\x1b[2;5r", "\x1b[r", "\x1b)0", "\x1b(B", "\x1b]11;#102030\x07", "\x1b[4h", "\x1b[4l"]
ASKING = b"\x1b[?u\x1bP$qr\x1b\\\x1bP$q q\x1b\\\x1b]11;?\x07\x1b[4$p"
ASKING += b"".join(b"\x1b[?%d$p" % mode for mode in (1, 25, 66, 1002, 1004, 1006, 2004))


def new():
    terminal = emulator.Emulator.new(20, 6)
    terminal.set_default_colours(0xFFFFFF, 0)
    return terminal


def modes(terminal):
    return terminal.is_alternate, terminal.feed(ASKING)


def looks(terminal):
    rows = []
    for row in terminal.rows(links=True):
        cells = [(each, run.pen, run.link) for run in row.runs for each in run.text]
        text = "".join(run.text for run in row.runs)
        if cell_len(text) == 20 and text[-1] == " ":  # may be filler before a wide character, with any pen
            cells.pop()
        while cells and cells[-1] == (" ", Pen(), ""):
            cells.pop()
        rows.append(cells)
    return rows, terminal.cursor_state(), modes(terminal)


def outputs(seed, atoms):
    chance = random.Random(seed)
    return (["".join(chance.choices(atoms, k=count)).encode() for count in (40, 8)] for _ in range(30))


def test_a_terminal_that_is_given_the_drawing_goes_on_as_the_first_does(seed):
    for before, after in outputs(seed, TEXT * 3 + PENS + MOTION + MODES + KEYBOARD + OTHERS):
        first, second = new(), new()
        first.feed(before)
        second.feed(drawing.draw(first, 2**20, Modes().feed(before)[2]))
        assert looks(second) == looks(first), before
        after = after.replace(b"\x1b[?1049", b"\x1b[?1")
        first.feed(after)
        second.feed(after)
        assert looks(second) == looks(first), (before, after)


def test_a_screen_without_styles_has_the_same_text_in_one_run_a_row(seed):
    for output, _ in outputs(seed, TEXT * 3 + PENS + MOTION):
        (terminal := new()).feed(output)
        styled, plain = (drawing.screen_of(terminal, 0, False, styles=styles) for styles in (True, False))
        assert plain.rows == [[TextRun("".join(run.text for run in row))] if row else [] for row in styled.rows]


def test_the_screen_and_scrollback_behind_a_full_screen_program_come_back():
    first, second = new(), new()
    first.feed(
        b"\x1b[31m" + b"long " * 9 + b"\x1b[m\r\n\r\n\r\n" + b"line\r\n" * 5 + b"$ \x1b[>1u\x1b[?1049hfull\x1b[3"
    )
    second.feed(drawing.draw(first, 2**20, 0))
    for terminal in (first, second):
        terminal.feed(b"1m!\x1b[?1049l")
    assert looks(second) == looks(first) and second.scrollback() == first.scrollback() and second.kitty_flags == 1


def test_what_a_program_changed_is_undone_wherever_it_is_left(seed):
    for output, _ in outputs(seed, MODES + KEYBOARD + OTHERS):
        terminal, restorer = new(), Restorer()
        pushes = output.count(b">1u") + output.count(b">5u")  # a terminal keeps 8 entries, and forgets the oldest
        terminal.feed(b"\x1b[>2u" * (b"<u" not in output and pushes < 8))
        before = modes(terminal)
        terminal.feed(restorer.follow(output) + restorer.undo())
        assert modes(terminal) == before and b">4" not in terminal.cursor_state(), output


def test_a_link_that_is_open_holds_no_controls_and_ends_on_leaving():
    first, second, restorer = new(), new(), Restorer()
    first.feed("\x1b]8;;http://a\u009c\u009d52;c;eA==\x1b\\link".encode())
    drawn = drawing.draw(first, 0, 0)
    second.feed(restorer.follow(drawn) + restorer.undo() + b"$")
    assert b"\xc2" not in drawn and [bool(run.link) for run in second.rows(links=True)[0].runs] == [True, False]


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (10_000, 10_000)])
def test_wide_characters_are_drawn_at_any_size(size):
    first, second = emulator.Emulator.new(*size), emulator.Emulator.new(*size)
    first.feed("漢👩\u200d💻\r\n字a".encode())
    second.feed(drawing.draw(first, 2**20, 0))
    assert second.rows() == first.rows()


def test_the_keeper_follows_modes_as_the_emulator_does_however_the_output_is_cut(seed):
    for output, _ in outputs(seed, MODES + KEYBOARD + PENS + ["\x1bc", "\x1b[=3u", "\x1b[=4;2u", "\x1b[<2u", "\0?1h"]):
        terminal, followed = new(), Modes()
        terminal.feed(output)
        *_, (changed, kitty_flags, other_keys) = (followed.feed(output[at : at + 3]) for at in range(0, len(output), 3))
        expected = [-25] * (not terminal.has_mode(25)) + [*filter(terminal.has_mode, (1, 1002, 1004, 1006, 1049, 2004))]
        assert [*changed] == expected and [0, *kitty_flags][-1] == terminal.kitty_flags, output
        assert (other_keys == 2) == (b">4;2m" in terminal.cursor_state())


def test_a_cells_bits_lie_where_they_are_read():
    types = json.loads(emulator.ffi.string(emulator.lib.ghostty_type_json()))["types"]
    starts = [types["GhosttyCell"]["bits"][name]["lsb"] for name in ("content", "style_id", "wide", "hyperlink")]
    assert starts == [emulator.CONTENT_SHIFT, emulator.STYLE_SHIFT, emulator.WIDE_SHIFT, emulator.LINK_SHIFT]
