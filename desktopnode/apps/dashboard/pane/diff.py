"""A task's diff, beside the list of its files."""

import asyncio
from bisect import bisect_right

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events, work
from textual.cache import LRUCache
from textual.geometry import Size
from textual.strip import Strip

from stead import FileChange
from stead.desktopnode.apps.dashboard.lines import Lines
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.pane.patch import FILE, NOTE, Patch, coloured, plain
from stead.desktopnode.apps.dashboard.text import line
from stead.desktopnode.apps.shared.output import printable

_BLOCK_LINES = 50
_WIDEST = 520
_SIGN_STYLES = {"+": "green", "-": "red", " ": "dim"}
_STATUS_STYLES = {"added": "green", "deleted": "red"}

_Block = tuple[str, tuple[str, ...]]  # a path, and lines of it that are coloured together


class DiffView(Lines):
    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self._palette = palette
        self._patch: Patch | None = None
        self._colours: LRUCache[_Block, list[Text]] = LRUCache(100)
        self._is_colouring = False

    def clear(self) -> None:
        self._patch, self.virtual_size = None, Size(0, 0)
        self.jump(0, 0)

    def show(self, patch: Patch) -> None:
        """The place within the file that is being read is kept."""
        top, before, file = self.scroll_offset.y, self._patch, self._current_file
        if before and before.starts and top:
            paths = [each.path for each in patch.diff.files[: len(patch.starts)]]
            if (path := before.diff.files[file].path) in paths:
                top += patch.starts[paths.index(path)] - before.starts[file]
        self._patch = patch
        self.on_resize()
        self.jump(None, top)

    def on_resize(self) -> None:
        """Even the last file can be scrolled to the top."""
        if patch := self._patch:
            self.virtual_size = Size(_WIDEST, max(len(patch.lines), sum(patch.starts[-1:]) + self.size.height))

    def step_file(self, steps: int) -> None:
        if self._patch and (starts := self._patch.starts):
            is_inside = steps < 0 and self.scroll_offset.y > starts[self._current_file]
            self.jump(0, starts[max(0, min(self._current_file + steps + is_inside, len(starts) - 1))])

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if self._patch and place and place.x < self._list_width:
            for start in self._patch.starts[self._first_listed + place.y :][:1]:
                self.jump(0, start)

    def render_line(self, y: int) -> Strip:
        if (patch := self._patch) is None:
            return Strip.blank(self.size.width, self.rich_style)
        if not patch.lines:
            return self._strip(line(("No changes since the fork point." * (y == 0), "dim")), self.size.width)
        listed = self._listed(patch, self._first_listed + y)
        room, index = self.size.width - self._list_width - 2, self.scroll_offset.y + y
        code = self._code(patch, index, room) if index < len(patch.lines) else self._strip(Text(), room)
        return Strip.join([listed, self._strip(line((" │", "dim")), 2), code])

    @property
    def _current_file(self) -> int:
        return max(0, bisect_right(self._patch.starts, self.scroll_offset.y) - 1) if self._patch else 0

    @property
    def _list_width(self) -> int:
        return min(36, self.size.width // 4)

    @property
    def _first_listed(self) -> int:
        count = len(self._patch.diff.files) if self._patch else 0
        return max(0, min(self._current_file - self.size.height // 2, count - self.size.height))

    def _listed(self, patch: Patch, index: int) -> Strip:
        if index >= len(patch.diff.files):
            return self._strip(Text(), self._list_width)
        file = patch.diff.files[index]
        counts = _counts(file) if self._list_width > 25 else Text()
        room = max(2, self._list_width - counts.cell_len - 2)
        path = printable(file.path)[-room - 1 :]
        while cell_len(path) > room:  # its end tells it from the others
            path = f"…{path[2:]}"
        text = line((f"{file.status[0].upper()} ", _STATUS_STYLES.get(file.status, "yellow")), path)
        text.truncate(room + 2, pad=True)
        shade = self._palette.selected if index == self._current_file else None
        return self._strip(text + counts, self._list_width, shade)

    def _code(self, patch: Patch, index: int, room: int) -> Strip:
        kind, file, number, text = patch.lines[index]
        if kind == FILE:
            change = patch.diff.files[file]
            was = f" (was {change.old_path})" if change.old_path else ""
            return self._strip(line(" ", (change.path, "bold"), was, " ", _counts(change)), room, self._palette.band)
        if kind == NOTE:
            return self._strip(line((f" {text}", "yellow" if file < 0 else "dim")), room)
        shade = {"+": self._palette.added, "-": self._palette.removed}.get(kind)
        block, place = _block_around(patch, index)
        if (colours := self._colours.get(block)) is None:
            self._colour_soon()
        code = colours[place] if colours and place < len(colours) else Text(plain(text))
        if kind == "-" and not shade:
            code = line((plain(text), "red"))
        gutter, left = line((f"{number:5} {kind} ", _SIGN_STYLES[kind])), self.scroll_offset.x
        rest = self._strip(code, left + room - gutter.cell_len, shade).crop(left)
        return Strip.join([self._strip(gutter, gutter.cell_len, shade), rest])

    def _strip(self, text: Text, width: int, shade: Style | None = None) -> Strip:
        style = self.rich_style + shade
        text = Text(text.plain) if style.reverse else text
        return Strip(text.render(self.app.console, end="")).crop_extend(0, max(0, width), style).apply_style(style)

    def _colour_soon(self) -> None:
        if not self._is_colouring:
            self._is_colouring = True
            self._colour_what_is_in_sight()

    @work
    async def _colour_what_is_in_sight(self) -> None:
        try:
            if patch := self._patch:
                in_sight = range(self.scroll_offset.y, min(self.scroll_offset.y + self.size.height, len(patch.lines)))
                blocks = {_block_around(patch, at)[0] for at in in_sight if patch.lines[at][0] in _SIGN_STYLES}
                self._colours.grow(2 * len(blocks))
                for block in [each for each in blocks if each not in self._colours]:
                    self._colours[block] = await asyncio.to_thread(coloured, *block, is_dark=self._palette.is_dark)
        finally:
            self._is_colouring = False
        self.refresh()


def _block_around(patch: Patch, index: int) -> tuple[_Block, int]:
    """With the line's place in it."""
    file = patch.lines[index][1]
    place = (index - patch.starts[file]) % _BLOCK_LINES
    lines = patch.lines[index - place : index - place + _BLOCK_LINES]
    code = tuple(text if kind in _SIGN_STYLES else "" for kind, of, _, text in lines if of == file)
    return (patch.diff.files[file].path, code), place


def _counts(file: FileChange) -> Text:
    if file.binary:
        return line((" binary", "dim"))
    added, removed = file.lines_added, file.lines_removed
    return line((f" +{added}" * bool(added), "green"), (f" -{removed}" * bool(removed), "red"))
