"""Follows one process's output. Colours are shown, and every other escape sequence is dropped."""

import asyncio
import codecs
from collections.abc import Callable
from contextlib import suppress

from rich.segment import Segment
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Size
from textual.strip import Strip

from stead import AsyncDesktopNode, Output, Process, SteadError
from stead.desktopnode.apps.dashboard.dialogs import FullScreen
from stead.desktopnode.apps.dashboard.lines import Lines
from stead.desktopnode.apps.dashboard.text import keys, line
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.escapes import LogFilter
from stead.desktopnode.apps.shared.output import printable

_HISTORY_BYTES = 512 * 1024
_MAX_LINES = 10_000
_MAX_LINE_CHARS = 2_000
_PAUSE_S = 0.05  # between stretches, so that a flood of output leaves time for keys


class OutputDecoder:
    """Turns one process's output into text that keeps its colours, and no other escape sequence."""

    def __init__(self) -> None:
        self._colours_only = LogFilter(from_terminal=False, to_terminal=True)
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def decode(self, stretch: Output) -> str:
        return self._utf8.decode(self._colours_only.feed(stretch.data, is_last=stretch.ended), stretch.ended)


class LogLines(Lines):
    """Keeps lines as they came, and interprets only those in sight."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = [""]
        self._follows = True

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._follows = new_value >= self.max_scroll_y

    def on_resize(self) -> None:
        self.write("")

    async def follow(
        self,
        desk: AsyncDesktopNode,
        process: Process,
        on_output: Callable[[Output], object],
        on_outage: Callable[[SteadError], None] | None = None,
    ) -> None:
        """In place of what it held, until the process has ended."""
        self.clear()
        decoder = OutputDecoder()
        async for stretch in desk.processes.follow(process.id, -_HISTORY_BYTES, on_outage=on_outage):
            if stretch.dropped:
                self.write(f"\n[{wording.size(stretch.dropped)} are no longer kept]\n")
            self.write(decoder.decode(stretch))
            on_output(stretch)
            await asyncio.sleep(_PAUSE_S)

    def clear(self) -> None:
        self._lines, self.virtual_size = [""], Size(0, 0)
        self.jump(0, 0)
        self._follows = True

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

    def draw(self, index: int) -> Strip:
        text = Text.from_ansi(self._lines[index].rstrip("\r") if index < len(self._lines) else "")
        text.expand_tabs(8)
        return Strip(Segment(printable(each.text), each.style) for each in text.render(self.app.console, end=""))


def _last_overwrite(text: str) -> str:
    """A progress bar draws its line again after each carriage return."""
    return text[text.rstrip("\r").rfind("\r") + 1 :][:_MAX_LINE_CHARS]


class LogScreen(FullScreen[None]):
    BINDINGS = [Binding("q", "answer(None)")]
    DEFAULT_CSS = "LogScreen LogLines { scrollbar-size: 1 1; }"

    def __init__(self, desk: AsyncDesktopNode, process: Process) -> None:
        super().__init__()
        self._desk = desk
        self._process = process
        self._lines = LogLines()

    def body(self) -> ComposeResult:
        yield self._lines

    def on_mount(self) -> None:
        self.hints.update(keys(("↑ ↓ ← →", "scroll"), ("End", "follow"), ("Esc", "back")))
        self._say("reading")
        self.call_after_refresh(self._follow)

    @work
    async def _follow(self) -> None:
        try:
            await self._desk.attention.mark_seen(self._process.id)
            await self._lines.follow(self._desk, self._process, self._tell_state, self._pause)
        except SteadError as error:
            self._say(error.message, "red")
            return
        with suppress(SteadError):  # the mirror may hear of the end after the log has
            await self._desk.processes.wait(self._process.id, patience_s=0)
            await self._desk.attention.mark_seen(self._process.id)

    def _tell_state(self, stretch: Output) -> None:
        code = "" if stretch.exit_code is None else f" with code {stretch.exit_code}"
        self._say(f"ended{code}" if stretch.ended else "running")

    def _pause(self, error: SteadError) -> None:
        self._say(f"{error.message} Waiting for it.", "yellow")

    def _say(self, state: str, style: str = "") -> None:
        command = " ".join(self._process.command)
        self.heading.update(line((self._process.name, "bold"), "  ", (state, style), "  ", (command, "dim")))
