"""The base of views that scroll over lines, and draw only those in sight."""

from textual.binding import Binding
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Lines(ScrollView, can_focus=True):
    BINDINGS = [Binding("j", "scroll_down"), Binding("k", "scroll_up"), Binding("G", "scroll_end")]
    DEFAULT_CSS = "Lines { height: 1fr; overflow: scroll scroll; scrollbar-size: 0 0; background: $background; }"

    def draw(self, index: int) -> Strip:
        raise NotImplementedError

    def jump(self, left: int | None, top: int | None) -> None:
        self.scroll_to(left, top, animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        style = self.rich_style
        return self.draw(top + y).crop_extend(left, left + self.size.width, style).apply_style(style)
