"""Ghostty's terminal emulator. Only this module knows pyghostty, and importing it takes over 100 ms."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

from pyghostty import GhosttyError, ffi, lib
from pyghostty._ffi import check, union_fn
from pyghostty.core import init_sized

from stead.hostnode.terminals.cells import ATTRIBUTES, Colour, Pen, Row, Run

#: Limit: Lines of scrollback that `stead attach` draws.
SCROLLBACK_LINES = 2000
#: Limit: Columns and rows of a process's screen.
MAX_COLUMNS, MAX_ROWS = 1000, 500

_LIMITS = {
    "SCROLLBACK_MAX_LINES": SCROLLBACK_LINES,
    "SCROLLBACK_MAX_BYTES": 3 * 2**20,
    "KITTY_IMAGE_STORAGE_LIMIT": 0,  # which also tells programs that there are no pictures
    "APC_MAX_BYTES": 2**16,
    "CLIPBOARD_WRITE_MAX_BYTES": 2**16,
    "CONTINUATION_MAX_BYTES": 2**16,
}
_CELL_PIXELS = (8, 16)
# A cell's bits, as `ghostty_type_json` gives them. A test compares the two.
CONTENT_SHIFT, STYLE_SHIFT, WIDE_SHIFT, LINK_SHIFT = 2, 26, 42, 45
_TEXT_BITS = (1 << STYLE_SHIFT) - 1
_CLUSTER, _PALETTE_FILL, _COLOUR_FILL = 1, 2, 3  # in the lowest two bits
_WIDTH, _SECOND_HALF = 3 << WIDE_SHIFT, 2 << WIDE_SHIFT
_LINK = 1 << LINK_SHIFT
_STYLE = 0xFFFF << STYLE_SHIFT
_UNSTYLED = _TEXT_BITS | _WIDTH
_ASCII = {point << CONTENT_SHIFT: chr(point or 32) for point in (0, *range(0x20, 0x7F))}
_PLAIN = Pen()


class Emulator:
    """Not thread-safe."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self.close = weakref.finalize(self, lib.ghostty_terminal_free, handle)
        self.close.atexit = False  # a thread may still be using it
        self._replies = replies = bytearray()
        self._callbacks = {
            "WRITE_PTY": ffi.callback("GhosttyTerminalWritePtyFn", lambda _, __, at, n: replies.extend(_bytes(at, n))),
            "SIZE": _tell_size,
            "COLOR_SCHEME": _tell_scheme,
        }
        for name, callback in self._callbacks.items():
            self._set(name, callback)
        for name, limit in _LIMITS.items():
            self._set(name, ffi.new("size_t*", limit))

    @classmethod
    def new(cls, columns: int, rows: int) -> Emulator:
        return cls(_made("GhosttyTerminal", lib.ghostty_terminal_new, min(columns, MAX_COLUMNS), min(rows, MAX_ROWS)))

    @classmethod
    def restore(cls, snapshot: bytes) -> Emulator | None:
        """None if it is damaged, or was made by another version of Ghostty."""
        source = ffi.from_buffer("uint8_t[]", snapshot)
        decoder = _made("GhosttySnapshotDecoder", lib.ghostty_snapshot_decoder_new_buf, source, len(snapshot))
        handle = ffi.new("GhosttyTerminal*")
        lib.ghostty_snapshot_decoder_set(
            decoder, lib.GHOSTTY_SNAPSHOT_DECODER_OPT_RETAIN_CONTINUATION, ffi.new("bool*", True)
        )
        failed = lib.ghostty_snapshot_decoder_decode(decoder, handle)
        lib.ghostty_snapshot_decoder_free(decoder)
        return None if failed else cls(handle[0])

    def snapshot(self) -> bytes:
        """A sequence that has no end after 64 KiB is given up."""
        try:
            return _allocated(lambda *out: lib.ghostty_snapshot_encode_alloc(self._handle, ffi.NULL, *out))
        except GhosttyError:
            self.feed(b"\x18")
            return _allocated(lambda *out: lib.ghostty_snapshot_encode_alloc(self._handle, ffi.NULL, *out))

    def copy(self) -> Emulator:
        twin = Emulator.restore(self.snapshot())
        assert twin
        return twin

    def feed(self, data: bytes) -> bytes:
        """Returns what the terminal replies. Other threads run meanwhile."""
        lib.ghostty_terminal_vt_write(self._handle, data, len(data))
        return self._take_replies()

    def resize(self, columns: int, rows: int) -> bytes:
        size = min(columns, MAX_COLUMNS), min(rows, MAX_ROWS)
        check(lib.ghostty_terminal_resize(self._handle, *size, *_CELL_PIXELS), "resize")
        return self._take_replies()

    def set_default_colours(self, foreground: int, background: int) -> None:
        self._set("COLOR_FOREGROUND", ffi.new("GhosttyColorRgb*", tuple(foreground.to_bytes(3))))
        self._set("COLOR_BACKGROUND", ffi.new("GhosttyColorRgb*", tuple(background.to_bytes(3))))

    @property
    def size(self) -> tuple[int, int]:
        return self._get("COLS", "uint16_t")[0], self._get("ROWS", "uint16_t")[0]

    @property
    def cursor(self) -> tuple[int, int]:
        return self._get("CURSOR_X", "uint16_t")[0], self._get("CURSOR_Y", "uint16_t")[0]

    @property
    def is_alternate(self) -> bool:
        return bool(self._get("ACTIVE_SCREEN", "int")[0])

    @property
    def kitty_flags(self) -> int:
        return int(self._get("KITTY_KEYBOARD_FLAGS", "uint8_t")[0])

    @property
    def title(self) -> str:
        title = self._get("TITLE", "GhosttyString")
        return "".join(filter(str.isprintable, _bytes(title.ptr, title.len).decode(errors="replace")))

    def has_mode(self, number: int, *, ansi: bool = False) -> bool:
        mode = ffi.new("GhosttyTerminalModeConfig*", {"mode": number | ansi << 15})
        check(lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_MODE, mode), "mode")
        return bool(mode.value)

    def changed_colours(self) -> dict[str, bytes]:
        """Those that the program has set, as red, green and blue, by how the sequence that sets each begins."""
        changed: dict[str, bytes] = {}
        for name, count, start in (("FOREGROUND", 1, "10"), ("BACKGROUND", 1, "11"), ("PALETTE", 256, "4;{}")):
            now, default = (
                ffi.buffer(self._get(f"COLOR_{name}{suffix}", f"GhosttyColorRgb[{count}]"))[:]
                for suffix in ("", "_DEFAULT")
            )
            places = {start.format(index): slice(3 * index, 3 * index + 3) for index in range(count)}
            changed |= {key: now[place] for key, place in places.items() if now[place] != default[place]}
        return changed

    def unfinished(self) -> bytes:
        """The beginning of the sequence or character that the output stopped in."""
        try:
            return _allocated(lambda *out: lib.ghostty_terminal_continuation_alloc(self._handle, ffi.NULL, *out))
        except GhosttyError:  # it is longer than what is kept
            return b""

    def scrollback(self) -> bytes:
        """As text with colours, in which a wrapped line is whole, and each line ends."""
        if not (count := self._get("SCROLLBACK_ROWS", "size_t")[0]):
            return b""
        span = (self._point("HISTORY", 0, 0), self._point("HISTORY", self.size[0] - 1, count - 1))
        by_rows = self._format(*span, emit=lib.GHOSTTY_FORMATTER_FORMAT_PLAIN)
        left_out: int = count - by_rows.count(b"\n")  # the formatter stops at the last row with text
        return self._format(*span, unwrap=True) + b"\x1b[0m" + b"\r\n" * left_out

    def cursor_state(self) -> bytes:
        """The sequences for the scrolling region, the cursor's place and pen, character sets and modifyOtherKeys."""
        corner = self._point("ACTIVE", 0, 0)
        screen = dict.fromkeys(("cursor", "style", "hyperlink", "charsets"), True)
        with_state = self._format(corner, corner, extra={"scrolling_region": True, "keyboard": True, "screen": screen})
        return with_state.removeprefix(self._format(corner, corner))

    def rows(self, *, links: bool = False, pens: bool = True) -> list[Row]:
        """From the cells, since the formatter leaves out links and rows that hold only colour.

        Without `pens`, a row is one plain run.
        """
        state = _made("GhosttyRenderState", lib.ghostty_render_state_new)
        rows = ffi.new("GhosttyRenderStateRowIterator*")
        try:
            check(lib.ghostty_render_state_row_iterator_new(ffi.NULL, rows), "rows")
            check(lib.ghostty_render_state_update(state, self._handle), "render")
            check(lib.ghostty_render_state_get(state, lib.GHOSTTY_RENDER_STATE_DATA_ROW_ITERATOR, rows), "rows")
            view, raw, wraps = ffi.new("GhosttyCellsView*"), ffi.new("GhosttyRow*"), ffi.new("bool*")
            found: list[Row] = []
            known: defaultdict[Any, dict[int, Pen]] = defaultdict(lambda: {0: _PLAIN})  # each page numbers its own
            while lib.ghostty_render_state_row_iterator_next(rows[0]):
                lib.ghostty_render_state_row_get(rows[0], lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, view)
                lib.ghostty_render_state_row_get(rows[0], lib.GHOSTTY_RENDER_STATE_ROW_DATA_RAW, raw)
                lib.ghostty_row_get(raw[0], lib.GHOSTTY_ROW_DATA_WRAP, wraps)
                cells = ffi.unpack(view.ptr, view.len)
                while cells and not cells[-1] and not wraps[0]:
                    cells.pop()
                row = len(found)
                if cells and pens:
                    runs = self._runs(row, cells, known[self._point("ACTIVE", 0, row).node], links)
                else:
                    runs = [Run("".join(self._characters(row, cells)), _PLAIN)] if cells else []
                found.append(Row(runs, wraps[0]))
            return found
        finally:
            lib.ghostty_render_state_row_iterator_free(rows[0])
            lib.ghostty_render_state_free(state)

    def _runs(self, row: int, cells: list[int], pens: dict[int, Pen], links: bool) -> list[Run]:
        characters = self._characters(row, cells)
        paints = [cell & _TEXT_BITS if cell & _PALETTE_FILL else cell & _STYLE for cell in cells]
        targets = [self._link(at, row) if links and cell & _LINK else "" for at, cell in enumerate(cells)]
        starts = [at for at, character in enumerate(characters) if character]
        starts[1:] = [at for left, at in pairwise(starts) if paints[at] != paints[left] or targets[at] != targets[left]]
        runs = []
        for start, end in pairwise([*starts, len(cells)]):
            if (paint := paints[start]) not in pens:
                pens[paint] = _filling_pen(paint) if paint & _PALETTE_FILL else self._pen(start, row)
            runs.append(Run("".join(characters[start:end]), pens[paint], targets[start]))
        return runs

    def _characters(self, row: int, cells: list[int]) -> list[str]:
        """What each cell shows, which is nothing for the second half of a wide character."""

        def read(column: int, cell: int) -> str:
            if cell & _WIDTH == _SECOND_HALF:
                return ""
            if cell & _PALETTE_FILL:
                return " "
            point = (cell & _TEXT_BITS) >> CONTENT_SHIFT
            return (self._cluster(column, row) if cell & _CLUSTER else chr(point or 32)).translate(_CONTROLS)

        return [_ASCII.get(cell & _UNSTYLED) or read(column, cell) for column, cell in enumerate(cells)]

    def _pen(self, column: int, row: int) -> Pen:
        style = ffi.new("GhosttyStyle*", [ffi.sizeof("GhosttyStyle")])
        check(lib.ghostty_grid_ref_style(self._point("ACTIVE", column, row), style), "style")
        attributes = tuple(name for name in ATTRIBUTES if getattr(style, name))
        return Pen(
            _colour(style.fg_color),
            _colour(style.bg_color),
            attributes,
            style.underline,
            _colour(style.underline_color),
        )

    def _cluster(self, column: int, row: int) -> str:
        points, count = ffi.new("uint32_t[64]"), ffi.new("size_t*")
        failed = lib.ghostty_grid_ref_graphemes(self._point("ACTIVE", column, row), points, len(points), count)
        return "\ufffd" if failed else "".join(map(chr, ffi.unpack(points, count[0])))

    def _link(self, column: int, row: int) -> str:
        link, count = ffi.new("uint8_t[2048]"), ffi.new("size_t*")
        failed = lib.ghostty_grid_ref_hyperlink_uri(self._point("ACTIVE", column, row), link, len(link), count)
        return "" if failed else _bytes(link, count[0]).decode(errors="replace").translate(_CONTROLS)

    def _point(self, area: str, column: int, row: int) -> Any:
        point = ffi.new("GhosttyPointS*", [getattr(lib, f"GHOSTTY_POINT_TAG_{area}"), [column, row]])
        found = ffi.new("GhosttyGridRef*", [ffi.sizeof("GhosttyGridRef")])
        check(_grid_ref()(self._handle, point[0], found), "point")
        return found

    def _format(self, start: Any, end: Any, **choices: Any) -> bytes:
        selection, options = init_sized("GhosttySelection"), init_sized("GhosttyFormatterTerminalOptions")
        selection.start, selection.end = start[0], end[0]
        _assign(options, {"emit": lib.GHOSTTY_FORMATTER_FORMAT_VT, "selection": selection} | choices)
        formatter = _made("GhosttyFormatter", lib.ghostty_formatter_terminal_new, self._handle, options[0])
        try:
            return _allocated(lambda *out: lib.ghostty_formatter_format_alloc(formatter, ffi.NULL, *out))
        finally:
            lib.ghostty_formatter_free(formatter)

    def _take_replies(self) -> bytes:
        replies = bytes(self._replies)
        self._replies.clear()
        return replies

    def _set(self, option: str, value: Any) -> None:
        check(lib.ghostty_terminal_set(self._handle, getattr(lib, f"GHOSTTY_TERMINAL_OPT_{option}"), value), option)

    def _get(self, name: str, c_type: str) -> Any:
        return _get(self._handle, name, c_type)


_CONTROLS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], "\ufffd")


def _get(handle: Any, name: str, c_type: str) -> Any:
    """It stays zero if the terminal has no such value."""
    value = ffi.new(f"{c_type}*" if "[" not in c_type else c_type)
    lib.ghostty_terminal_get(handle, getattr(lib, f"GHOSTTY_TERMINAL_DATA_{name}"), value)
    return value


def _report_size(handle: Any, _: Any, size: Any) -> bool:
    size[0] = (_get(handle, "ROWS", "uint16_t")[0], _get(handle, "COLS", "uint16_t")[0], *_CELL_PIXELS)
    return True


def _report_scheme(handle: Any, _: Any, scheme: Any) -> bool:
    is_light = lib.ghostty_color_perceived_luminance(_get(handle, "COLOR_BACKGROUND", "GhosttyColorRgb")) > 0.5
    scheme[0] = lib.GHOSTTY_COLOR_SCHEME_LIGHT if is_light else lib.GHOSTTY_COLOR_SCHEME_DARK
    return True


_tell_size = ffi.callback("GhosttyTerminalSizeFn", _report_size)
_tell_scheme = ffi.callback("GhosttyTerminalColorSchemeFn", _report_scheme)


@cache
def _grid_ref() -> Any:
    return union_fn("ghostty_terminal_grid_ref", "GhosttyResult(*)(GhosttyTerminal, GhosttyPointS, GhosttyGridRef*)")


def _made(c_type: str, new: Any, *arguments: Any) -> Any:
    made = ffi.new(f"{c_type}*")
    check(new(ffi.NULL, made, *arguments), c_type)
    return made[0]


def _allocated(write: Callable[..., int]) -> bytes:
    start, length = ffi.new("uint8_t**"), ffi.new("size_t*")
    check(write(start, length), "write")
    try:
        return _bytes(start[0], length[0])
    finally:
        lib.ghostty_free(ffi.NULL, start[0], length[0])


def _assign(struct: Any, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            _assign(getattr(struct, name), value)
        else:
            setattr(struct, name, value)


def _bytes(start: Any, length: int) -> bytes:
    return bytes(ffi.buffer(start, length)) if length else b""


def _filling_pen(paint: int) -> Pen:
    """Of a cell that holds only a background."""
    red, green, blue = (paint >> CONTENT_SHIFT).to_bytes(3, "little")
    return Pen(background=(red, green, blue) if paint & 3 == _COLOUR_FILL else red)


def _colour(colour: Any) -> Colour:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        return colour.value.rgb.r, colour.value.rgb.g, colour.value.rgb.b
    return colour.value.palette if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE else None
