"""The main screen. It holds an Overview, feeds it events, and draws it."""

import asyncio
from collections.abc import Awaitable, Callable

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input, Static

from stead import (
    AsyncDesktopNode,
    Event,
    HostChanged,
    Overview,
    PendingDeleteChanged,
    ProcessChanged,
    ProjectChanged,
    ResourceChanged,
    Severity,
    Snapshot,
    SteadError,
    TaskChanged,
    TrashItem,
    WorkspaceChanged,
    worst,
)
from stead.desktopnode.apps.dashboard import pages
from stead.desktopnode.apps.dashboard.actions import Actions
from stead.desktopnode.apps.dashboard.dialogs import HELP, Notice
from stead.desktopnode.apps.dashboard.row_table import RowTable
from stead.desktopnode.apps.dashboard.rows import PendingRow, Row, WorkRow, presence
from stead.desktopnode.apps.dashboard.text import coloured, explained, keys, line, mark

_FRAME_S = 1 / 30


class Board(Screen[None]):
    AUTO_FOCUS = "RowTable"
    BINDINGS = [
        *(Binding(str(index + 1), f"page({index})") for index in range(len(pages.PAGES))),
        Binding("tab,right", "turn(1)"),
        Binding("shift+tab,left", "turn(-1)"),
        # With priority they act before the next key is routed, so text that is typed ahead lands in their field.
        Binding("slash", "filter", priority=True),
        Binding("n", "new", priority=True),
        Binding("escape", "clear_filter"),
        Binding("4", "page(2)"),
        Binding("down", "leave_filter"),
        Binding("enter", "describe"),
        Binding("question_mark,f1", "help"),
        Binding("q", "app.quit"),
        Binding("d,delete", "do('delete')"),
        Binding("u", "do('restore')"),
        Binding("r", "do('retry')"),
        Binding("x", "do('untrack')"),
        Binding("l", "do('logs')"),
        Binding("a", "do('attach')"),
        Binding("c", "do('copy_path')"),
        Binding("s", "do('sync')"),
    ]
    DEFAULT_CSS = """
    Board #tabs, Board #keys { height: 1; background: $panel; padding: 0 1; text-wrap: nowrap; }
    Board #away { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; display: none; }
    Board RowTable { height: 1fr; }
    Board #details { height: 22%; min-height: 5; max-height: 9; border-top: solid $panel; padding: 0 1; }
    Board #filter { display: none; padding: 0 1; }
    """

    def __init__(self, desk: AsyncDesktopNode) -> None:
        super().__init__()
        self.overview = Overview()
        self.listing = RowTable(self.overview)
        self._desk = desk
        self._page = pages.PROJECTS
        self._trash: list[TrashItem] = []
        self._filter = Input(placeholder="Filter by name, project, host, branch or status", id="filter", compact=True)
        self._filter.select_on_focus = False
        self._panes = {name: Static(id=name) for name in ("tabs", "away", "details", "keys")}
        self._reading_trash = asyncio.Lock()  # so that an older reading never replaces a newer
        self._awaited_task: str | None = None
        self._is_loaded = self._is_frame_due = self._is_order_stale = self._is_trash_stale = False
        self._actions = Actions(self.app, desk, self.overview, self._select_task)

    def compose(self) -> ComposeResult:
        panes = self._panes
        yield from (panes["tabs"], panes["away"], self.listing, panes["details"], self._filter, panes["keys"])

    def on_mount(self) -> None:
        self._unsubscribe = self._desk.subscribe(self._on_change, with_current=True)
        self.set_interval(1, self._draw)  # ages grow with no event
        self._rearrange()

    def on_unmount(self) -> None:
        self._unsubscribe()

    def action_page(self, index: int) -> None:
        self._page, self._is_trash_stale = pages.PAGES[index], True
        self._rearrange()
        self.listing.select(0)

    def action_turn(self, steps: int) -> None:
        self.action_page((pages.PAGES.index(self._page) + steps) % len(pages.PAGES))

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_clear_filter(self) -> None:
        self._filter.value = ""
        self.action_leave_filter()

    @on(Input.Submitted)
    def action_leave_filter(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.listing.focus()

    def on_input_changed(self) -> None:
        self._rearrange()
        if self._filter.value:
            self.listing.select(0)
            self.listing.select(next((at for at, row in enumerate(self.listing.rows) if isinstance(row, WorkRow)), 0))

    def action_describe(self) -> None:
        if row := self.listing.selected:
            self.app.push_screen(Notice("Details", row.describe(self.overview)))

    def action_help(self) -> None:
        self.app.push_screen(Notice("Keys", HELP))

    async def action_new(self) -> None:
        await self._actions.new(self.listing.selected or Row())

    def action_do(self, name: str) -> None:
        self._attempt(getattr(self._actions, name), self.listing.selected or Row())

    @work
    async def _attempt(self, action: Callable[[Row], Awaitable[None]], row: Row) -> None:
        try:
            await action(row)
        except SteadError as error:
            self.app.push_screen(Notice("That did not work", explained(error)))

    def _on_change(self, event: Event) -> None:
        """A burst of events is drawn once, and rows are sorted again only if one may have moved."""
        self._is_order_stale |= self._may_move_rows(event)
        self._is_trash_stale |= isinstance(
            event, Snapshot | ResourceChanged | PendingDeleteChanged | TaskChanged | ProjectChanged
        )
        self._is_loaded = True
        self.overview.apply(event)
        if not self._is_frame_due:
            self._is_frame_due = True
            self.set_timer(_FRAME_S, self._draw)

    def _may_move_rows(self, event: Event) -> bool:
        match event:
            case WorkspaceChanged():
                before, after = self.overview.workspaces.get((event.host, event.id)), event.workspace
                if self._filter.value and pages.searched(None, before) != pages.searched(None, after):
                    return True
                return pages.placement(before) != pages.placement(after)
            case HostChanged():
                return event.host is None or event.name not in self.overview.hosts
        return not isinstance(event, ProcessChanged | ResourceChanged)

    def _select_task(self, task_id: str) -> None:
        self._awaited_task, self._filter.value, self._filter.display = task_id, "", False
        self._page = self._page if self._page is pages.HOSTS else pages.PROJECTS
        self._rearrange()

    def _rearrange(self) -> None:
        self._is_order_stale = True
        self._draw()

    def _draw(self) -> None:
        self._is_frame_due = False
        if self._is_order_stale:
            self._is_order_stale = False
            self._list_rows()
        if self._is_trash_stale and self._page is pages.TRASH:
            self._is_trash_stale = False
            self._attempt(self._read_trash, Row())
        away = [host for host in self.overview.hosts.values() if not host.reachable and host.problem]
        self._panes["away"].display = bool(away)
        self._write("away", coloured("; ".join(f"{host.name} is {presence(host)}" for host in away), Severity.WARNING))
        self._write("tabs", self._tabs())
        self.listing.refresh()
        self._describe_selected()

    def _list_rows(self) -> None:
        page, wanted = self._page, self._filter.value
        columns = [column for column in page.columns if column.title != "HOST" or len(self.overview.hosts) > 1]
        when_empty = "Nothing matches. Esc clears the filter." if wanted else page.when_empty
        groups = pages.groups(page, self.overview, self._trash, wanted)
        self.listing.show(columns, groups, when_empty if self._is_loaded else "Loading")
        if self._awaited_task:
            for index, row in enumerate(self.listing.rows):
                if isinstance(row, WorkRow) and row.task_id == self._awaited_task and row.key:
                    self._awaited_task = None
                    self.call_after_refresh(self.listing.select, index)
                    break

    async def _read_trash(self, _: Row) -> None:
        async with self._reading_trash:
            self._trash = await self._desk.trash.list()
        self._rearrange()

    def _tabs(self) -> Text:
        overview = self.overview
        severities = {
            pages.PROJECTS: worst(map(overview.project_severity, [*overview.projects, None])),
            pages.HOSTS: worst(map(overview.host_severity, overview.hosts)),
            pages.TRASH: worst(PendingRow(key).severity(overview) for key in overview.pending),
        }
        tabs = line(("stead ", "bold"))
        for number, page in enumerate(pages.PAGES, 1):
            count = f" ({len(overview.pending):,})" if page is pages.TRASH and overview.pending else ""
            severity = severities.get(page, Severity.OK)
            title = (f"{number} {page.title}{count}", "bold reverse" if page is self._page else "")
            tabs += line("│ ", title, " ", "" if severity is Severity.OK else mark(severity))
        return tabs

    @on(RowTable.Moved)
    def _describe_selected(self) -> None:
        row = self.listing.selected or Row()
        self._write("details", row.describe(self.overview))
        self._write("keys", keys(*self._actions.offered(row), ("/", "filter"), ("?", "help"), ("q", "quit")))

    def _write(self, pane: str, text: Text) -> None:
        if self._panes[pane].content != text:
            self._panes[pane].update(text, layout=False)
