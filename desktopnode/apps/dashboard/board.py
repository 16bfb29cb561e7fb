"""The main screen. It holds an Overview, feeds it events, and draws it."""

import asyncio
import time

from rich.text import Text
from textual import on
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
    TaskChanged,
    TrashItem,
    WorkspaceChanged,
    worst,
)
from stead.desktopnode.apps.dashboard import keymap, pages
from stead.desktopnode.apps.dashboard.actions import Actions
from stead.desktopnode.apps.dashboard.alerts import Alerts
from stead.desktopnode.apps.dashboard.dialogs import Notice
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.pane.pane import Pane
from stead.desktopnode.apps.dashboard.row_table import RowTable
from stead.desktopnode.apps.dashboard.rows import CallingHeading, PendingRow, Row, WorkRow, needed_since, presence
from stead.desktopnode.apps.dashboard.text import coloured, keys, line, mark, rewrite

_FRAME_S = 1 / 30
_REST_PER_WORK = 4  # after a costly frame the next one waits, so that events never take the time that keys need
_LEAST_PANE_SHARE = 0.45


class Board(Screen[None]):
    AUTO_FOCUS = "RowTable"
    BINDINGS = [
        *(Binding(str(index + 1), f"page({index})", priority=True) for index in range(len(pages.PAGES))),
        Binding("right", "turn(1)"),
        Binding("shift+tab,left", "turn(-1)"),
        Binding("tab", "next_calling", priority=True),
        Binding("v", "turn_pane"),
        Binding("space", "fold_or_enlarge"),
        Binding("J,shift+down", "scroll_pane(0, 3)"),
        Binding("K,shift+up", "scroll_pane(0, -3)"),
        Binding("shift+right", "scroll_pane(8, 0)"),
        Binding("shift+left", "scroll_pane(-8, 0)"),
        Binding("right_square_bracket", "step_file(1)"),
        Binding("left_square_bracket", "step_file(-1)"),
        # With priority they act before the next key is routed, so text that is typed ahead lands in their field.
        Binding("slash", "filter", priority=True),
        Binding("escape", "clear_filter"),
        Binding("4", "page(2)", priority=True),  # the trash's page in 0.1.0
        Binding("down", "leave_filter"),
        Binding("enter", "describe"),
        Binding("question_mark,f1", "help"),
        *keymap.BINDINGS,
    ]
    DEFAULT_CSS = """
    Board #tabs, Board #keys { height: 1; background: $panel; padding: 0 1; text-wrap: nowrap; }
    Board #away { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; display: none; }
    Board RowTable { height: 50%; }
    Board #filter { display: none; padding: 0 1; }
    """

    def __init__(self, desk: AsyncDesktopNode, palette: Palette, alerts: Alerts) -> None:
        super().__init__()
        self.overview = Overview()
        self.listing = RowTable(self.overview, palette)
        self._pane = Pane(desk, self.overview, palette)
        self._desk = desk
        self._page = pages.PROJECTS
        self._trash: list[TrashItem] = []
        self._filter = Input(placeholder="Filter by name, project, host, branch or status", id="filter", compact=True)
        self._filter.select_on_focus = False
        self._bars = {name: Static(id=name) for name in ("tabs", "away", "keys")}
        self._changed: set[str] | None = None  # the workspaces to draw again, or None for all
        self._frame_s = _FRAME_S
        self._calling = 0
        self._is_enlarged = False
        self._reading_trash = asyncio.Lock()  # so that an older reading never replaces a newer
        self._awaited_task: str | None = None
        self._is_loaded = self._is_frame_due = self._is_order_stale = self._is_trash_stale = False
        self._actions = Actions(self.app, desk, self.overview, palette, alerts, self._select_task)
        self.unfinished = self._actions.bench.unfinished

    def compose(self) -> ComposeResult:
        bars = self._bars
        yield from (bars["tabs"], bars["away"], self.listing, self._pane, self._filter, bars["keys"])

    def on_mount(self) -> None:
        self._unsubscribe = self._desk.subscribe(self._on_change, with_current=True)
        self.set_interval(1, self._tick)
        self._rearrange()

    def on_unmount(self) -> None:
        self._unsubscribe()

    def on_resize(self) -> None:
        self._share_height()

    def action_next_calling(self) -> None:
        if not self._calling:
            self.notify("Nothing needs you.", timeout=2)
        elif not self.listing.select_next_calling():  # the filter or the page hides them
            with self._filter.prevent(Input.Changed):
                self._filter.value, self._filter.display = "", False
            self.action_page(0)
            self.listing.select_next_calling()
        self._focus_rows()

    def action_turn_pane(self) -> None:
        self._pane.turn()

    def action_fold_or_enlarge(self) -> None:
        if self._is_enlarged or isinstance(self.listing.selected, WorkRow):
            self._enlarge(not self._is_enlarged)
        elif self.listing.selected:
            self.listing.action_fold()
            self._share_height()

    def action_scroll_pane(self, columns: int, lines: int) -> None:
        self._pane.action_move(columns, lines)

    def action_step_file(self, steps: int) -> None:
        self._pane.diff.step_file(steps)

    def action_page(self, index: int) -> None:
        self._enlarge(False)
        self._page, self._is_trash_stale = pages.PAGES[index], True
        self._rearrange()
        self.listing.select(0)

    def action_turn(self, steps: int) -> None:
        self.action_page((pages.PAGES.index(self._page) + steps) % len(pages.PAGES))

    def action_filter(self) -> None:
        self._enlarge(False)
        self._filter.display = True
        self.set_focus(self._filter)

    def action_clear_filter(self) -> None:
        if self._is_enlarged:
            self._enlarge(False)
        else:
            self._filter.value = ""
            self.action_leave_filter()

    @on(Input.Submitted)
    def action_leave_filter(self) -> None:
        self._filter.display = bool(self._filter.value)
        self._focus_rows()

    def on_input_changed(self) -> None:
        self._rearrange()
        if self._filter.value:
            self.listing.select(0)
            self.listing.select(next((at for at, row in enumerate(self.listing.rows) if isinstance(row, WorkRow)), 0))

    def action_describe(self) -> None:
        if row := self.listing.selected:
            self.app.push_screen(Notice("Details", row.describe(self.overview)))

    def action_help(self) -> None:
        self.app.push_screen(Notice("Keys", keymap.help_page()))

    async def action_do(self, name: str) -> None:
        await self._actions.do(name, self.listing.selected or Row())

    def _on_change(self, event: Event) -> None:
        """A burst of events is drawn once, and rows are sorted again only if one may have moved."""
        self._is_order_stale |= self._may_move_rows(event)
        self._is_trash_stale |= isinstance(
            event, Snapshot | ResourceChanged | PendingDeleteChanged | TaskChanged | ProjectChanged
        )
        self._is_loaded = True
        if isinstance(event, WorkspaceChanged) and self._changed is not None:
            self._changed.add(event.id)
        self.overview.apply(event)
        if not self._is_frame_due:
            self._is_frame_due = True
            self.set_timer(self._frame_s, self._draw)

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

    def _enlarge(self, is_enlarged: bool) -> None:
        if is_enlarged != self._is_enlarged:
            self._is_enlarged, self.listing.display = is_enlarged, not is_enlarged
            self._focus_rows()
            self._describe_selected()

    def _focus_rows(self) -> None:
        self.set_focus(self._pane if self._is_enlarged else self.listing)

    def _share_height(self) -> None:
        """The table takes what its rows need, and leaves the pane its share."""
        most = int((self.size.height - 2) * (1 - _LEAST_PANE_SHARE))
        self.listing.styles.height = min(most, max(len(self.listing.rows) + 2, most // 2))

    def _tick(self) -> None:
        self._changed = None  # ages grow with no event
        self._draw()

    def _rearrange(self) -> None:
        self._is_order_stale = True
        self._draw()

    def _draw(self) -> None:
        self._is_frame_due, started = False, time.monotonic()
        if self._is_order_stale:
            self._is_order_stale = False
            self._list_rows()
        if self._is_trash_stale and self._page is pages.TRASH:
            self._is_trash_stale = False
            self._actions.bench.begin(self._read_trash())
        away = [host for host in self.overview.hosts.values() if not host.reachable and host.problem]
        self._bars["away"].display = bool(away)
        self._write("away", coloured("; ".join(f"{host.name} is {presence(host)}" for host in away), Severity.WARNING))
        self._write("tabs", self._tabs())
        self.listing.redraw(self._changed)
        self._describe_selected()
        self._changed, self._frame_s = set(), min(0.5, max(_FRAME_S, (time.monotonic() - started) * _REST_PER_WORK))

    def _list_rows(self) -> None:
        page, wanted = self._page, self._filter.value
        columns = [column for column in page.columns if column.title != "HOST" or len(self.overview.hosts) > 1]
        when_empty = "Nothing matches. Esc clears the filter." if wanted else page.when_empty
        groups = pages.groups(page, self.overview, self._trash, wanted)
        is_first_sight = not self.listing.rows
        self._calling = sum(needed_since(each) is not None for each in self.overview.workspaces.values())
        self.listing.show(columns, groups, when_empty if self._is_loaded else "Loading")
        self._share_height()
        if is_first_sight:
            self.listing.select(1 if CallingHeading() in groups else 0)
        if self._awaited_task:
            for index, row in enumerate(self.listing.rows):
                if isinstance(row, WorkRow) and row.task_id == self._awaited_task and row.key:
                    self._awaited_task = None
                    self.listing.select(index)
                    break

    async def _read_trash(self) -> None:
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
        if self._calling:
            tabs += line("│ ", (f"◆ {self._calling:,} {'needs' if self._calling == 1 else 'need'} you", "bold yellow"))
        return tabs

    @on(RowTable.Moved)
    def _describe_selected(self) -> None:
        row = self.listing.selected or Row()
        if self._is_enlarged and not isinstance(row, WorkRow):
            self._enlarge(False)
        self._pane.show(row)
        own = [("Tab", "next")] if self._calling else []
        own += [("v", "view"), ("Space", "back" if self._is_enlarged else "zoom")] if isinstance(row, WorkRow) else []
        self._write("keys", self._fitted_keys([*own[:2], *self._actions.offered(row), *own[2:], ("/", "filter")]))

    def _fitted_keys(self, offered: list[tuple[str, str]]) -> Text:
        """The last ones make way for the two that are always shown."""
        always = [("?", "help"), ("q", "quit")]
        while offered and sum(len(key + meaning) + 3 for key, meaning in offered + always) > self.size.width:
            offered.pop()
        return keys(*offered, *always)

    def _write(self, bar: str, text: Text) -> None:
        rewrite(self._bars[bar], text)
