"""Chooses what the pane shows of the selected row, and keeps it current."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from stead import AsyncDesktopNode, Overview, ProcessSummary, SteadError, Unsupported
from stead.desktopnode.apps.dashboard import details
from stead.desktopnode.apps.dashboard.logs import LogLines
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.pane.diff import DiffView
from stead.desktopnode.apps.dashboard.pane.patch import read_patch
from stead.desktopnode.apps.dashboard.pane.screen import ScreenView
from stead.desktopnode.apps.dashboard.rows import Row, WorkRow
from stead.desktopnode.apps.dashboard.text import line, rewrite
from stead.desktopnode.apps.shared import wording

_SETTLE_S = 0.06  # rows that the cursor only passes cost no request
_RETRY_S = 2.0
_DIFF_POLL_S = 1.5  # an edit that leaves the counts as they were sends no event
_DETAILS_BESIDE_FROM = 140


class View(StrEnum):
    SCREEN = "screen"
    DIFF = "diff"
    DETAILS = "details"


class Pane(Vertical, can_focus=True):
    """It has the focus only while it is enlarged."""

    FOCUS_ON_CLICK = False
    BINDINGS = [
        Binding("down,j", "move(0, 1)"),
        Binding("up,k", "move(0, -1)"),
        Binding("right", "move(8, 0)"),
        Binding("left", "move(-8, 0)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("home,g", f"page({-(10**9)})"),
        Binding("end,G", f"page({10**9})"),
    ]
    DEFAULT_CSS = """
    Pane #title { height: 1; background: $panel; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Pane Horizontal { height: 1fr; padding: 0 1; }
    Pane Lines { width: 1fr; display: none; }
    Pane VerticalScroll { width: 1fr; scrollbar-size-vertical: 1; }
    Pane VerticalScroll.beside { width: 48; border-left: solid ansi_bright_black; padding-left: 1; }
    """

    def __init__(self, desk: AsyncDesktopNode, overview: Overview, palette: Palette) -> None:
        super().__init__()
        self.diff = DiffView(palette)
        self._is_unshaded = not palette.band
        self._desk = desk
        self._overview = overview
        self._title, self._details = Static(id="title"), Static()
        self._screen_view, self._log, self._scroller = ScreenView(), LogLines(), VerticalScroll(self._details)
        self._body: Widget = self._scroller
        self._wanted = View.SCREEN
        self._row = Row()
        self._subject: object = None
        self._remark = Text()
        self._has_news = asyncio.Event()
        self._git: object = None

    def compose(self) -> ComposeResult:
        yield self._title
        yield Horizontal(self._screen_view, self._log, self.diff, self._scroller)

    def on_mount(self) -> None:
        for each in (self._screen_view, self._log, self.diff, self._scroller):
            each.can_focus = False  # keys stay with the table, also after a click

    def on_resize(self) -> None:
        self._put_in_sight(self._body)

    def turn(self) -> None:
        offered = self._offered()
        self._wanted = offered[(offered.index(self._view()) + 1) % len(offered)]
        self.show(self._row)

    def action_page(self, pages: int) -> None:
        self.action_move(0, pages * max(1, self._body.size.height - 1))

    def action_move(self, columns: int, lines: int) -> None:
        left, top = self._body.scroll_offset
        self._body.scroll_to(left + columns, top + lines, animate=False, immediate=True, force=True)

    def show(self, row: Row) -> None:
        if row != self._row:
            self._scroller.scroll_home(animate=False, immediate=True)
        self._row = row
        view, workspace, process = self._view(), row.workspace(self._overview), self._process()
        subject = (view, workspace and workspace.id, process.id if process and view is View.SCREEN else None)
        if subject != self._subject:
            self._subject, self._remark = subject, Text()
            self.workers.cancel_group(self, "follow")
            if view is View.SCREEN and process:
                self._follow(self._screen_view, partial(self._follow_process, process.id))
            elif view is View.DIFF and workspace:
                self._follow(self.diff, partial(self._follow_diff, workspace.id))
            else:
                self._put_in_sight(self._scroller)
        if workspace and workspace.git != self._git:
            self._git = workspace.git
            self._has_news.set()
        self._write()

    def _process(self) -> ProcessSummary | None:
        workspace = self._row.workspace(self._overview)
        return details.watched(self._row.task(self._overview), workspace) if workspace else None

    def _offered(self) -> list[View]:
        """What its host cannot show now gives way to the details, which say why."""
        workspace = self._row.workspace(self._overview)
        if not (workspace and workspace.reachable) or workspace.delete_pending:
            return [View.DETAILS]
        offered = {View.SCREEN: self._process(), View.DIFF: workspace.git, View.DETAILS: True}
        return [view for view, is_offered in offered.items() if is_offered]

    def _view(self) -> View:
        return self._wanted if self._wanted in self._offered() else View.DETAILS

    def _write(self) -> None:
        view, row = self._view(), self._row
        tabs = [line((f" {each} ", "bold reverse" if each is view else "dim")) for each in self._offered()]
        title = line(*tabs, " ")
        if isinstance(row, WorkRow) and (workspace := row.workspace(self._overview)) and view is not View.DETAILS:
            title += line(((row.task(self._overview) or workspace).name, "bold"), "  ")
            if (process := self._process()) and view is View.SCREEN and not self._remark:
                title += details.state_of(process)
        title += self._remark
        if self._is_unshaded:  # a rule sets the pane off
            title += line((" " + "─" * (self.size.width - title.cell_len - 3), "dim"))
        rewrite(self._title, title)
        if self._scroller.display:
            text, (width, height) = row.describe(self._overview), self._details.size
            rewrite(self._details, text, layout=len(text.wrap(self.app.console, max(10, width))) != height)

    def _say(self, remark: Text) -> None:
        self._remark = remark
        self._write()

    def _put_in_sight(self, body: Widget) -> None:
        self._body = body
        is_beside = body in (self._screen_view, self._log) and self.size.width >= _DETAILS_BESIDE_FROM
        for each in (self._screen_view, self._log, self.diff, self._scroller):
            each.display = each is body or (each is self._scroller and is_beside)
        self._scroller.set_class(is_beside, "beside")
        self._write()

    def _follow(self, body: ScreenView | DiffView, follow: Callable[[], Awaitable[None]]) -> None:
        body.clear()  # so that one task's screen never stands under the name of another
        self._put_in_sight(body)
        self._keep_trying(follow)

    @work(group="follow")
    async def _keep_trying(self, follow: Callable[[], Awaitable[None]]) -> None:
        await asyncio.sleep(_SETTLE_S)
        while True:
            try:
                return await follow()
            except SteadError as error:
                self._say(line((error.message, "yellow")))
            await asyncio.sleep(_RETRY_S)

    async def _follow_process(self, process_id: str) -> None:
        if (process := await self._desk.processes.get(process_id)) is None:
            return
        if process.terminal:
            with suppress(Unsupported):  # an older host keeps no screens
                return await self._screen_view.follow(self._desk, process_id, lambda: self._say(Text()))
        self._put_in_sight(self._log)
        await self._log.follow(self._desk, process, lambda _: self._say(Text()))

    async def _follow_diff(self, workspace_id: str) -> None:
        shown = None
        self._say(line(("reading", "dim")))
        while True:
            self._has_news.clear()
            started = time.monotonic()
            if (diff := await self._desk.review.diff(workspace_id)) != shown:
                self.diff.show(await asyncio.to_thread(read_patch, self._desk.blocking, shown := diff))
                self._say(line(wording.total(diff.total)))
            await asyncio.sleep(min(10, 2 * (time.monotonic() - started)))  # a costly one is read less often
            with suppress(TimeoutError):
                async with asyncio.timeout(_DIFF_POLL_S):
                    await self._has_news.wait()
