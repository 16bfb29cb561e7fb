"""A task's checkpoints, each with what has changed since. One can be taken, or gone back to."""

import asyncio
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList, Static

from stead import Checkpoint, NeedsConfirmation, SteadError, Workspace
from stead.desktopnode.apps.dashboard.dialogs import Entry, FullScreen, Question
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.pane.diff import DiffView
from stead.desktopnode.apps.dashboard.pane.patch import read_patch
from stead.desktopnode.apps.dashboard.rows import Row
from stead.desktopnode.apps.dashboard.text import explained, keys, line, paragraph, stacked
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import outcomes, wording

_SETTLE_S = 0.08  # a key that is held passes over checkpoints, and asks for none of their diffs


async def open_history(bench: Workbench, palette: Palette, row: Row) -> None:
    if workspace := bench.workspace(row, "see the checkpoints of"):
        await bench.app.push_screen(HistoryScreen(bench, palette, workspace))


class HistoryScreen(FullScreen[None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("q", "answer(None)"),
        Binding("down,j", "move(1)", priority=True),
        Binding("up,k", "move(-1)", priority=True),
        Binding("r,enter", "rewind", priority=True),
        Binding("c", "take", priority=True),
        Binding("J,shift+down", "scroll_diff(3)"),
        Binding("K,shift+up", "scroll_diff(-3)"),
        Binding("right_square_bracket", "step_file(1)"),
        Binding("left_square_bracket", "step_file(-1)"),
    ]
    DEFAULT_CSS = """
    HistoryScreen > OptionList, HistoryScreen > OptionList:focus {
        height: auto; max-height: 33%; background: $background; text-wrap: nowrap; text-overflow: ellipsis;
    }
    HistoryScreen > #since { height: auto; max-height: 30%; background: $panel; padding: 0 1; }
    HistoryScreen > DiffView { padding: 0 1; }
    """

    def __init__(self, bench: Workbench, palette: Palette, workspace: Workspace) -> None:
        super().__init__()
        self._bench, self._desk, self._workspace = bench, bench.desk, workspace
        self._checkpoints: list[Checkpoint] = []
        self._list, self._since, self._diff = OptionList(compact=True), Static(id="since"), DiffView(palette)
        self._label = ""  # until a checkpoint has it

    def body(self) -> ComposeResult:
        yield from (self._list, self._since, self._diff)

    def on_mount(self) -> None:
        self._diff.can_focus = False
        self.heading.update(line((self._workspace.name, "bold"), "  its checkpoints, newest first"))
        self.hints.update(keys(("r", "rewind"), ("c", "take one"), ("J K", "scroll"), ("[ ]", "file"), ("Esc", "back")))
        self._read()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if selected := self._selected:
            self._compare(selected)

    def action_move(self, steps: int) -> None:
        if self._checkpoints:
            self._list.highlighted = max(0, min((self._list.highlighted or 0) + steps, len(self._checkpoints) - 1))

    def action_scroll_diff(self, lines: int) -> None:
        self._diff.jump(None, self._diff.scroll_offset.y + lines)

    def action_step_file(self, steps: int) -> None:
        self._diff.step_file(steps)

    async def action_take(self) -> None:
        await self.app.push_screen(
            Entry("Take a checkpoint", self._label, "A label, which keeps it for good"),
            lambda label: None if label is None else self._bench.begin(self._take(label), over=self),
        )

    async def action_rewind(self) -> None:
        if selected := self._selected:
            facts = stacked(_described(selected), line("The present is saved first, so this can be undone."))
            question = Question(f"Rewind {self._workspace.name}?", facts, "rewind")
            await self._bench.offer(question, lambda _: self._rewind(selected), "Nothing was rewound", over=self)

    @property
    def _selected(self) -> Checkpoint | None:
        return None if self._list.highlighted is None else self._checkpoints[self._list.highlighted]

    async def _take(self, label: str) -> None:
        self._label = label
        taken = await self._desk.checkpoints.take(self._workspace.id, label)
        self._label = ""
        self._bench.tell(f"Saved as {taken.id}.")
        self._read_again()

    async def _rewind(self, checkpoint: Checkpoint) -> None:
        self._bench.tell("Rewinding")
        go_back = partial(self._desk.checkpoints.rewind, self._workspace.id, checkpoint.id)
        try:
            done = await go_back()
        except NeedsConfirmation as objection:
            self._bench.app.clear_notifications()
            question = Question(outcomes.REWIND_ANYWAY, paragraph(objection.message, "yellow"), "rewind")
            if not await self._bench.ask(question, over=self):
                return
            done = await go_back(while_running=True, drop_commits=True)
        self._read_again()
        said = [*outcomes.rewound_in_words(self._workspace.name, done)]
        said[0] += f" To undo this, rewind to {done.before.id}." * done.changed
        await self._bench.report("Rewind", said, over=self)

    def _read_again(self) -> None:
        if self.is_attached:
            self._read()

    @work(exclusive=True, group="list")
    async def _read(self) -> None:
        self._since.update(line(("Asking the host", "dim")))
        try:
            checkpoints = await self._desk.checkpoints.history(self._workspace.id)
        except SteadError as error:
            self._since.update(explained(error))
            return
        self._checkpoints = checkpoints
        self._list.clear_options().add_options(map(_described, checkpoints))
        self._list.highlighted = 0 if checkpoints else None
        if not checkpoints:
            self._since.update("It has no checkpoints yet.")

    @work(exclusive=True, group="diff")
    async def _compare(self, checkpoint: Checkpoint) -> None:
        title = line(f"Changed since {checkpoint.id}: ")
        self._since.update(title + line(("reading", "dim")))
        self._diff.clear()
        await asyncio.sleep(_SETTLE_S)
        try:
            diff = await self._desk.review.diff(self._workspace.id, since=checkpoint.id)
            if diff.total.files:
                self._diff.show(await asyncio.to_thread(read_patch, self._desk.blocking, diff))
        except SteadError as error:
            self._since.update(explained(error))
            return
        warning = paragraph(checkpoint.warning, "yellow") if checkpoint.warning else None
        self._since.update(stacked(title + (wording.total(diff.total) if diff.total.files else "no file"), warning))


def _described(each: Checkpoint) -> Text:
    return line(
        f" {each.id} ",
        f"{wording.age(each.at):>8}  {each.cause:7} ",
        (each.label and f"{each.label}  ", "bold"),
        ("incomplete  " if each.warning else "", "yellow"),
        outcomes.checkpoint_changes(each),
    )
