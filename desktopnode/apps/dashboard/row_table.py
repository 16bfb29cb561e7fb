"""A table that draws only the lines in sight, so the number of rows does not slow a key or a change."""

from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from stead import Overview, Severity
from stead.desktopnode.apps.dashboard.pages import Column, Groups
from stead.desktopnode.apps.dashboard.rows import Cells, Row
from stead.desktopnode.apps.dashboard.text import line


class RowTable(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("home,g", "jump(0)"),
        Binding("end,G", "jump(-1)"),
        Binding("space", "fold"),
        Binding("exclamation_mark", "next_trouble"),
    ]
    COMPONENT_CLASSES = {"listing--cursor"}
    DEFAULT_CSS = """
    RowTable { overflow: hidden auto; scrollbar-size-vertical: 1; scrollbar-gutter: stable; background: $background; }
    RowTable > .listing--cursor { background: $primary 40%; text-style: bold; }
    """

    class Moved(Message):
        pass

    def __init__(self, overview: Overview) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._overview = overview
        self._columns: Sequence[Column] = ()
        self._groups: Groups = {}
        self._folded: set[Row] = set()
        self._when_empty = ""
        self._cursor = 0

    @property
    def selected(self) -> Row | None:
        return self.rows[self._cursor] if self.rows else None

    def show(self, columns: Sequence[Column], groups: Groups, when_empty: str) -> None:
        """The cursor stays on its row, and that row on its line."""
        selected, line_in_sight = self.selected, self._cursor - self.scroll_offset.y
        self._columns, self._groups, self._when_empty = columns, groups, when_empty
        self.rows = []
        for heading, rows in groups.items():
            self.rows += [heading] if heading else []
            self.rows += [] if heading in self._folded else rows
        self.virtual_size = Size(0, len(self.rows) + 1)
        with suppress(ValueError):
            self._cursor = self.rows.index(selected) if selected else 0
        self._cursor = max(0, min(self._cursor, len(self.rows) - 1))
        self.scroll_to(y=self._cursor - line_in_sight, animate=False, immediate=True, force=True)
        self.refresh()

    def select(self, index: int) -> None:
        before, self._cursor = self._cursor, max(0, min(index, len(self.rows) - 1))
        top = self.scroll_offset.y
        in_sight = max(min(top, self._cursor), self._cursor - self._page_size + 1)
        if in_sight != top:
            self.scroll_to(y=in_sight, animate=False, immediate=True, force=True)
        self.refresh(*(Region(0, each - top + 1, self.size.width, 1) for each in (before, self._cursor)))
        self.post_message(self.Moved())

    def action_move(self, steps: int) -> None:
        self.select(self._cursor + steps)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._page_size)

    def action_jump(self, index: int) -> None:
        self.select(index % max(1, len(self.rows)))

    def action_fold(self) -> None:
        heading = next((row for row in self.rows[self._cursor :: -1] if row in self._groups), None)
        if heading:
            self.select(self.rows.index(heading))
            self._folded ^= {heading}
            self.show(self._columns, self._groups, self._when_empty)

    def action_next_trouble(self) -> None:
        for step in range(1, len(self.rows) + 1):
            row = self.rows[index := (self._cursor + step) % len(self.rows)]
            speaks_for_itself = row in self._folded or not self._groups.get(row)
            if speaks_for_itself and row.severity(self._overview) in (Severity.WARNING, Severity.ERROR):
                self.select(index)
                return

    def on_click(self, event: events.Click) -> None:
        if event.y:
            self.select(self.scroll_offset.y + event.y - 1)

    def render_line(self, y: int) -> Strip:
        """The first line holds the column titles, and does not scroll."""
        index, style = self.scroll_offset.y + y - 1, self.rich_style
        if y == 0:
            text = self._tabulated({column.title: line((column.title, "dim")) for column in self._columns})
        elif index < len(self.rows):
            text = self._drawn(self.rows[index])
            if index == self._cursor:
                style += self.get_component_rich_style("listing--cursor")
        else:
            text = line(("" if self.rows or y != 2 else f"  {self._when_empty}", "dim"))
        text.truncate(self._width, overflow="ellipsis", pad=True)
        # A mark too, since a terminal with few colours may not show the background.
        text = line("▌" if y and self.rows and index == self._cursor else " ", text)
        return Strip(text.render(self.app.console, end="")).apply_style(style)

    @property
    def _width(self) -> int:
        return self.scrollable_content_region.width - 1

    @property
    def _page_size(self) -> int:
        return max(1, self.size.height - 1)

    def _drawn(self, row: Row) -> Text:
        drawn = row.draw(self._overview)
        if not isinstance(drawn, Text):
            return self._tabulated(drawn)
        count = len(self._groups.get(row, ()))
        return line(drawn, (f"  {count:,}{' folded' if row in self._folded else ''}" if count else "", "dim"))

    def _tabulated(self, cells: Cells) -> Text:
        spare = max(0, self._width + 1 - sum(column.width + 1 for column in self._columns))
        shares = sum(column.share for column in self._columns)
        fitted = []
        for column in self._columns:
            extra = -(-spare * column.share // max(1, shares))
            spare, shares = spare - extra, shares - column.share
            fitted.append(cell := cells.get(column.title) or Text())
            cell.truncate(column.width + extra, overflow="ellipsis", pad=True)
        return Text(" ").join(fitted)
