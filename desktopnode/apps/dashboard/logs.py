"""Follows one process's output. Colours are shown, and every other escape sequence is dropped."""

import asyncio
import codecs

from rich.segment import Segment
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from stead import AsyncDesktopNode, Process, SteadError
from stead.desktopnode.apps.dashboard.text import keys, line
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.escapes import LogFilter
from stead.desktopnode.apps.shared.output import printable

_HISTORY_BYTES = 512 * 1024
_MAX_LINES = 10_000
_MAX_LINE_CHARS = 2_000
_PAUSE_S = 0.05  # between stretches, so that a flood of output leaves time for keys


class LogLines(ScrollView, can_focus=True):
    """Keeps lines as they came, and interprets only those in sight."""

    BINDINGS = [Binding("j", "scroll_down"), Binding("k", "scroll_up"), Binding("G", "scroll_end")]
    DEFAULT_CSS = "LogLines { height: 1fr; overflow: scroll scroll; background: $background; scrollbar-size: 1 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._lines = [""]
        self._follows = True

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._follows = new_value >= self.max_scroll_y

    def on_resize(self) -> None:
        self.write("")

    def write(self, text: str) -> None:
        added = [_last_overwrite(each) for each in (self._lines.pop() + text).rsplit("\n", _MAX_LINES)[-_MAX_LINES:]]
        self._lines += added
        del self._lines[: (dropped := max(0, len(self._lines) - _MAX_LINES))]
        self.virtual_size = Size(max(self.virtual_size.width, *map(len, added)), len(self._lines))
        if self._follows:
            self.scroll_end(animate=False, immediate=True, x_axis=False)
        else:
            self.scroll_to(y=self.scroll_offset.y - dropped, animate=False, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        text = Text.from_ansi(self._lines[top + y].rstrip("\r") if top + y < len(self._lines) else "")
        text.expand_tabs(8)
        strip = Strip(Segment(printable(each.text), each.style) for each in text.render(self.app.console, end=""))
        return strip.crop_extend(left, left + self.size.width, None).apply_style(self.rich_style)


def _last_overwrite(text: str) -> str:
    """A progress bar draws its line again after each carriage return."""
    return text[text.rstrip("\r").rfind("\r") + 1 :][:_MAX_LINE_CHARS]


class LogScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,q", "dismiss")]
    DEFAULT_CSS = """
    LogScreen { background: $background; }
    LogScreen Static { height: 1; background: $panel; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, desk: AsyncDesktopNode, process: Process) -> None:
        super().__init__()
        self._desk = desk
        self._process = process
        self._state = Static()
        self._lines = LogLines()

    def compose(self) -> ComposeResult:
        yield from (self._state, self._lines, Static(keys(("↑ ↓ ← →", "scroll"), ("End", "follow"), ("Esc", "back"))))

    def on_mount(self) -> None:
        self._say("reading")
        self.call_after_refresh(self._follow)

    @work
    async def _follow(self) -> None:
        colours_only = LogFilter(from_terminal=self._process.terminal, to_terminal=True)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        try:
            async for stretch in self._desk.processes.follow(self._process.id, -_HISTORY_BYTES, on_outage=self._pause):
                if stretch.dropped:
                    self._lines.write(f"\n[{wording.size(stretch.dropped)} are no longer kept]\n")
                self._lines.write(decoder.decode(colours_only.feed(stretch.data, is_last=stretch.ended), stretch.ended))
                code = "" if stretch.exit_code is None else f" with code {stretch.exit_code}"
                self._say(f"ended{code}" if stretch.ended else "running")
                await asyncio.sleep(_PAUSE_S)
        except SteadError as error:
            self._say(error.message, "red")

    def _pause(self, error: SteadError) -> None:
        self._say(f"{error.message} Waiting for it.", "yellow")

    def _say(self, state: str, style: str = "") -> None:
        command = " ".join(self._process.command)
        self._state.update(line((self._process.name, "bold"), "  ", (state, style), "  ", (command, "dim")))
