"""Land and unland. A landing runs behind the board, and keeps its output for as long as it may be wanted."""

from collections import defaultdict, deque
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from stead import Landed, LandPreview, Output, SteadError, TaskStatus, Workspace
from stead.desktopnode.apps.dashboard.dialogs import FullScreen, Question
from stead.desktopnode.apps.dashboard.land_dialog import LandChoices, LandDialog
from stead.desktopnode.apps.dashboard.logs import LogLines, OutputDecoder
from stead.desktopnode.apps.dashboard.rows import Row, TrashRow
from stead.desktopnode.apps.dashboard.text import explained, keys, line, stacked
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import outcomes

_KEPT_CHARS = 512 * 1024
_FRAME_S = 0.1


class Landing:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.stage = "starting"
        self.ending: Text | None = None
        self.has_failed = False
        self.written = 0  # characters, of which the last are kept
        self._pieces: deque[str] = deque()
        self._kept = 0
        self._decoder = OutputDecoder()

    def on_stage(self, stage: str) -> None:
        self.stage = stage

    def on_output(self, stretch: Output) -> None:
        text = self._decoder.decode(stretch)
        self._pieces.append(text)
        self.written += len(text)
        self._kept += len(text)
        while self._kept - len(self._pieces[0]) > _KEPT_CHARS:
            self._kept -= len(self._pieces.popleft())

    def output_after(self, count: int) -> str:
        return "".join(self._pieces)[count - self.written :] if count < self.written else ""


class LandingScreen(FullScreen[bool]):
    """Gives True to land again."""

    BINDINGS = [Binding("q", "answer(None)"), Binding("L", "again")]
    DEFAULT_CSS = "LandingScreen #ending { height: auto; max-height: 50%; padding: 0 1; border-top: solid $panel; }"

    def __init__(self, landing: Landing) -> None:
        super().__init__()
        self.landing = landing
        self._lines, self._ending = LogLines(), Static()
        self._drawn: tuple[int, str, Text | None] = (0, "", None)

    def body(self) -> ComposeResult:
        yield from (self._lines, VerticalScroll(self._ending, id="ending"))

    def on_mount(self) -> None:
        self.set_interval(_FRAME_S, self._draw)
        self.call_after_refresh(self._draw)

    def action_again(self) -> None:
        if self.landing.has_failed:
            self.action_answer(True)

    def _draw(self) -> None:
        landing, before = self.landing, self._drawn
        self._drawn = (landing.written, landing.stage, landing.ending)
        if self._drawn == before:
            return
        self._lines.write(landing.output_after(before[0]))
        self.heading.update(line((f"Landing {landing.workspace.name}", "bold"), "  ", landing.stage))
        self._ending.update(landing.ending or line(("It goes on if you leave, and L comes back here.", "dim")))
        again = [("L", "land again")] if landing.has_failed else []
        self.hints.update(keys(("↑ ↓ ← →", "scroll"), *again, ("Esc", "back")))


class Landings:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._desk = bench, bench.desk
        self._choices: defaultdict[str, LandChoices] = defaultdict(LandChoices)  # by workspace, until it has landed
        self._unfinished: dict[str, Landing] = {}  # by workspace: under way, or failed
        self._landed: list[Landed] = []

    def state(self, workspace: Workspace) -> str:
        landing = self._unfinished.get(workspace.id)
        return f"landing: {landing.stage}" if landing else ""

    async def land(self, row: Row) -> None:
        if workspace := self._bench.idle_workspace(row, "land"):
            landing = self._unfinished.get(workspace.id)
            await (self._watch(landing) if landing else self._offer(workspace))

    async def unland(self, row: Row) -> None:
        """The selected one if that may have landed, and otherwise the last that landed here."""
        task, workspace = row.task(self._bench.overview), row.workspace(self._bench.overview)
        if isinstance(row, TrashRow):
            name, wanted = row.item.name, row.item.id
        elif self._landed and not (task and task.status is TaskStatus.DONE):
            name, wanted = self._landed[-1].name, self._landed[-1].workspace_id
        elif workspace:
            name, wanted = workspace.name, workspace.id
        else:
            self._bench.tell("Select what to unland. A task that has landed is in the trash, on page 3.")
            return
        facts = line("This moves the branch that it landed on back, and restores the task.")
        question = Question(f"Unland {name}?", facts, "unland")
        await self._bench.offer(question, lambda _: self._unland(name, wanted), f"{name} was not taken back")

    async def _unland(self, name: str, wanted: str) -> None:
        self._bench.tell(f"Taking {name} back")
        with self._bench.holding_open("unlanding", name):
            done = await self._desk.landing.unland(wanted)
        self._landed = [each for each in self._landed if (each.host, each.name) != (done.workspace.host, name)]
        if done.workspace.tasks:
            self._bench.select_task(done.workspace.tasks[0].id)
        await self._bench.report("Unland", outcomes.unlanded_in_words(done))

    async def _offer(self, workspace: Workspace) -> None:
        async def start(agreed: LandPreview | None) -> None:
            if agreed:
                self._unfinished[workspace.id] = landing = Landing(workspace)
                await self._watch(landing)
                self._bench.begin(self._land(landing, agreed))

        await self._bench.app.push_screen(LandDialog(self._desk, workspace, self._choices[workspace.id]), start)

    async def _watch(self, landing: Landing) -> None:
        async def leave(again: bool | None) -> None:
            if again:
                await self._offer(landing.workspace)

        await self._bench.app.push_screen(LandingScreen(landing), leave)

    def _screen_of(self, landing: Landing) -> LandingScreen | None:
        screen = self._bench.app.screen
        return screen if isinstance(screen, LandingScreen) and screen.landing is landing else None

    async def _land(self, landing: Landing, agreed: LandPreview) -> None:
        workspace, choices = landing.workspace, self._choices[landing.workspace.id]
        attempt = partial(
            self._desk.landing.land,
            workspace.id,
            strategy=agreed.strategy,
            message=choices.message or None,
            into=choices.into or None,
            keep=choices.keep,
            agreed=agreed,
            on_stage=landing.on_stage,
            on_output=landing.on_output,
        )
        try:
            with self._bench.holding_open("landing", workspace.name):
                landed = await self._bench.approving(workspace, attempt, over=self._screen_of(landing))
        except SteadError as error:
            landing.stage, landing.ending, landing.has_failed = "failed", explained(error), True
            if not self._screen_of(landing):
                self._bench.warn(f"{workspace.name} did not land. L on its row shows why.", "error")
            return
        del self._unfinished[workspace.id], self._choices[workspace.id]
        self._landed.append(landed)
        said = [*outcomes.landed_in_words(landed)]
        said[0] += " Z on the board takes it back."
        landing.stage, landing.ending = "done", stacked(line((said[0], "green")), *map(line, said[1:]))
        if not self._screen_of(landing):
            await self._bench.report("Land", said)
        await self._bench.announce_delete_notes([workspace] if landed.deleted else [])
