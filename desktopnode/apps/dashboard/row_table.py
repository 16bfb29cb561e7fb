"""A table that draws only the lines in sight, so the number of rows does not slow a key or a change."""

from collections.abc import Container, Sequence

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from stead import Overview, Severity
from stead.desktopnode.apps.dashboard.pages import Column, Groups
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.rows import CallingHeading, Cells, Row, WorkRow
from stead.desktopnode.apps.dashboard.text import line

_LEGIBLE = 24  # characters of a message


class RowTable(ScrollView, can_focus=True, inherit_bindings=False):
    # With priority, as the actions have, so that one which is typed right after a move finds the cursor moved.
    BINDINGS = [
        Binding("down,j", "move(1)", priority=True),
        Binding("up,k", "move(-1)", priority=True),
        Binding("pagedown,ctrl+d", "page(1)", priority=True),
        Binding("pageup,ctrl+u", "page(-1)", priority=True),
        Binding("home,g", "jump(0)", priority=True),
        Binding("end,G", "jump(-1)", priority=True),
        Binding("exclamation_mark", "next_trouble", priority=True),
    ]
    DEFAULT_CSS = """
    RowTable { overflow: hidden auto; scrollbar-size-vertical: 1; scrollbar-gutter: stable; background: $background; }
    """

    class Moved(Message):
        pass

    def __init__(self, overview: Overview, palette: Palette) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._overview = overview
        self._columns: Sequence[Column] = ()
        self._groups: Groups = {}
        self._folded: set[Row] = set()
        self._when_empty = ""
        self._cursor = 0
        self._is_vacant = False
        self._palette = palette
        self._strips: dict[tuple[Row, bool], Strip] = {}  # by row, and whether it is selected

    @property
    def selected(self) -> Row | None:
        return self.rows[self._cursor] if self.rows and not self._is_vacant else None

    def show(self, columns: Sequence[Column], groups: Groups, when_empty: str) -> None:
        """The cursor stays on its row. If that goes nothing is selected, so a key meant for it hits no other."""
        selected, top = self.selected, self.scroll_offset.y
        line_in_sight, wanted = self._cursor - top, selected and selected.identity()
        if selected and selected not in groups:
            self._folded -= {
                each for each in self._folded if any(row.identity() == wanted for row in groups.get(each, ()))
            }
        self._columns, self._groups, self._when_empty = columns, groups, when_empty
        self.rows = []
        for heading, rows in groups.items():
            self.rows += [heading] if heading else []
            self.rows += [] if heading in self._folded else rows
        self.virtual_size = Size(0, len(self.rows) + 1)
        if selected:
            found = next((index for index, row in enumerate(self.rows) if row.identity() == wanted), None)
            self._is_vacant = found is None and None not in groups
            self._cursor = self._cursor if found is None else found
        self._cursor = max(0, min(self._cursor, len(self.rows) - 1))
        # At the top it stays there if it can, so that a task that starts to need a person comes into sight.
        stays = top == 0 and self._cursor < self._page_size
        self.scroll_to(y=0 if stays else self._cursor - line_in_sight, animate=False, immediate=True, force=True)
        self.redraw()

    def redraw(self, workspace_ids: Container[str] | None = None) -> None:
        """Every row in sight, or those of these workspaces, the headings, and the row whose age the pane also shows."""
        for row, is_selected in [*self._strips]:
            key = row.key if isinstance(row, WorkRow) else None
            if workspace_ids is None or is_selected or key is None or key[1] in workspace_ids:
                del self._strips[row, is_selected]
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()
        if self.size.height and not self._is_vacant:
            self.select(self._cursor)

    def select(self, index: int) -> None:
        before, self._cursor, self._is_vacant = self._cursor, max(0, min(index, len(self.rows) - 1)), False
        top = self.scroll_offset.y
        in_sight = max(min(top, self._cursor), self._cursor - self._page_size + 1)
        if in_sight != top:
            self.scroll_to(y=in_sight, animate=False, immediate=True, force=True)
        self.refresh(*(Region(0, each - top + 1, self.size.width, 1) for each in (before, self._cursor)))
        self.post_message(self.Moved())

    def select_next_calling(self) -> bool:
        """False if nobody is needed."""
        if not (calling := self._groups.get(heading := CallingHeading())):
            return False
        if heading in self._folded:
            self._folded.remove(heading)
            self.show(self._columns, self._groups, self._when_empty)
        is_among_them = self.selected and self._cursor < len(calling)  # they follow their heading, at the top
        index = self._cursor + 1 if is_among_them else 1
        if index < self._page_size:
            self.select(0)
        self.select(index)
        return True

    def action_move(self, steps: int) -> None:
        self.select(self._cursor + steps - (self._is_vacant and steps > 0))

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
        index = self.scroll_offset.y + y - 1
        if y == 0:
            return self._strip(self._tabulated({column.title: line((column.title, "dim")) for column in self._columns}))
        if index >= len(self.rows):
            return self._strip(line(("" if self.rows or y != 2 else f"  {self._when_empty}", "dim")))
        key = row, is_selected = self.rows[index], index == self._cursor and not self._is_vacant
        if key not in self._strips:
            self._strips[key] = self._strip(self._drawn(row), is_selected=is_selected)
        return self._strips[key]

    def _strip(self, text: Text, *, is_selected: bool = False) -> Strip:
        style = self.rich_style + (self._palette.selected if is_selected else None)
        text.truncate(self._width, overflow="ellipsis", pad=True)
        # A mark too, since a terminal with few colours may not show the background.
        text = line(("▌", "blue") if is_selected else " ", text)
        if style.reverse:  # each colour would become a block of its own
            text.spans.clear()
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
            if row.needs_person(self._overview) and len(self._overview.projects) > 1:  # not under its project's heading
                named = line(drawn["NAME"], (f" · {drawn['PROJECT']}", "dim"))
                drawn = {**drawn, "NAME": named} if named.cell_len <= self._widths()["NAME"] else drawn
            return self._tabulated(drawn)
        count = len(self._groups.get(row, ()))
        return line(drawn, (f"  {count:,}{' folded' if row in self._folded else ''}" if count else "", "dim"))

    def _widths(self) -> dict[str, int]:
        width = self._width
        columns = [column for column in self._columns if width in column.shown_at]
        spare = max(0, width + 1 - sum(column.width + 1 for column in columns))
        shares = sum(column.share for column in columns)
        widths = {}
        for column in columns:
            extra = -(-spare * column.share // max(1, shares))
            spare, shares = spare - extra, shares - column.share
            widths[column.title] = column.width + extra
        return widths

    def _tabulated(self, cells: Cells) -> Text:
        fitted, widths = [], self._widths()
        if "CALL" in cells and widths.get("NOTES", _LEGIBLE) < min(_LEGIBLE, cells["CALL"].cell_len):
            # What an agent asks matters more than these, which the pane's details still have.
            covered = [widths.pop(title) for title in [*widths][[*widths].index("STATUS") :]]
            widths["CALL"] = sum(covered) + len(covered) - 1
        for title, width in widths.items():
            fitted.append(cell := cells.get(title) or Text())
            cell.truncate(width, overflow="ellipsis", pad=True)
        return Text(" ").join(fitted)
