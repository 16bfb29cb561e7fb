"""A process's live screen. The process keeps its size, so a smaller pane shows the part around the cursor."""

import asyncio
from collections.abc import Callable

from rich.cells import cell_len
from rich.errors import StyleSyntaxError
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip

from stead import AsyncDesktopNode, Screen
from stead.desktopnode.apps.dashboard.lines import Lines
from stead.desktopnode.apps.shared.output import printable

_FRAME_S = 0.05
_CURSOR = Style(reverse=True)


class ScreenView(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._shown: Screen | None = None
        self._rows: list[int] = []  # of the screen, for each line here
        self._resting_at = (0, 0)

    def clear(self) -> None:
        self._shown, self._rows, self.virtual_size, self._resting_at = None, [], Size(0, 0), (0, 0)
        self.jump(0, 0)

    async def follow(self, desk: AsyncDesktopNode, process_id: str, on_reached: Callable[[], object]) -> None:
        """Until the process has ended."""
        screen = await desk.terminals.screen(process_id)
        on_reached()
        self.show(screen)
        while not screen.ended:
            await asyncio.sleep(_FRAME_S)
            self.show(screen := await desk.terminals.wait_for_change(process_id, screen))

    def show(self, screen: Screen) -> None:
        """It follows the program, unless the user has scrolled away."""
        follows = self.scroll_offset == self._resting_at
        self._shown, lines, (width, height) = screen, screen.lines, self.size
        cursor = screen.cursor if screen.cursor.visible and not screen.ended else None
        used = [row for row, text in enumerate(lines) if text or (cursor and row == cursor.row)]
        self._rows = [*range(max(used, default=-1) + 1)]
        if len(self._rows) > height:  # a gap between a program's text and its prompt would fill the pane
            self._rows = sorted({*used, *(row + 1 for row in used[:-1])})
        self.virtual_size = Size(screen.size.columns, len(self._rows))
        left, top = 0, max(0, len(self._rows) - height)
        if cursor and cursor.row in self._rows:
            left = max(0, cursor.column + 1 - width)
            if (place := self._rows.index(cursor.row)) < top:
                top = max(0, place - height // 2)
        if follows:
            self.jump(left, top)
        self._resting_at = (left, top)
        self.refresh()

    def on_resize(self) -> None:
        if self._shown:
            self._resting_at = self.scroll_offset
            self.show(self._shown)

    def draw(self, index: int) -> Strip:
        if self._shown is None or index >= len(self._rows):
            return Strip([])
        row, cursor = self._rows[index], self._shown.cursor
        strip = Strip(Segment(printable(run.text), _style(run.style)) for run in self._shown.rows[row])
        if row != cursor.row or not cursor.visible or self._shown.ended:
            return strip
        strip = strip.extend_cell_length(cursor.column + 1, Style())
        is_wide = cell_len(strip.crop(cursor.column, cursor.column + 2).text[:1]) == 2
        end = cursor.column + 1 + is_wide
        under = Strip(Segment.apply_style(strip.crop(cursor.column, end), post_style=_CURSOR))
        return Strip.join([strip.crop(0, cursor.column), under, strip.crop(end)])


def _style(words: str) -> Style:
    """They come from a host, and a link would carry its text into an escape sequence."""
    try:
        return Style() if "link" in words.lower().split() else Style.parse(words)
    except StyleSyntaxError:
        return Style()
