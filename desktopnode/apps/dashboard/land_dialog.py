"""Shows what a landing would do, and lets the person choose how."""

import msgspec
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from stead import AsyncDesktopNode, LandPreview, LandStrategy, SteadError, Workspace
from stead.desktopnode.apps.dashboard.dialogs import Dialog, Entry
from stead.desktopnode.apps.dashboard.text import explained, keys, line, stacked
from stead.desktopnode.apps.shared import outcomes


class LandChoices(msgspec.Struct):
    """What is empty is left to the settings."""

    strategy: LandStrategy | None = None
    message: str = ""
    into: str = ""
    keep: bool = False


class LandDialog(Dialog[LandPreview]):
    """Gives the preview that was agreed to, and changes `choices` as it goes."""

    BINDINGS = [
        Binding("y", "land", priority=True),
        Binding("n", "answer(None)"),
        Binding("s", "next_strategy", priority=True),
        Binding("k", "switch_keep", priority=True),
        Binding("m", "enter_message", priority=True),
        Binding("b", "enter_target", priority=True),
    ]
    DEFAULT_CSS = "LandDialog VerticalScroll { max-height: 55vh; } LandDialog #choices { margin-top: 1; }"

    def __init__(self, desk: AsyncDesktopNode, workspace: Workspace, choices: LandChoices) -> None:
        super().__init__(f"Land {workspace.name}?", ("Esc", "cancel"))
        self._desk = desk
        self._workspace = workspace
        self._choices = choices
        self._facts, self._chosen = Static(line(("Asking the host", "dim"))), Static(id="choices")
        self._usual_strategy: LandStrategy | None = None
        self._preview: LandPreview | None = None  # only while it is the one for these choices

    def body(self) -> ComposeResult:
        yield from (VerticalScroll(self._facts), self._chosen)

    def on_mount(self) -> None:
        self._ask_again()

    def action_land(self) -> None:
        if self._preview:
            self.action_answer(self._preview)

    def action_next_strategy(self) -> None:
        strategies = [*LandStrategy]
        if now := self._choices.strategy or self._usual_strategy:
            self._choices.strategy = strategies[(strategies.index(now) + 1) % len(strategies)]
            self._ask_again()

    def action_switch_keep(self) -> None:
        self._choices.keep = not self._choices.keep
        self._ask_again()

    async def action_enter_message(self) -> None:
        await self._enter("message", "The message of each commit that this makes", "made from the task")

    async def action_enter_target(self) -> None:
        await self._enter("into", "The branch to land on", "its base")

    async def _enter(self, choice: str, title: str, when_empty: str) -> None:
        def take(value: str | None) -> None:
            if value is None:
                return
            setattr(self._choices, choice, value)
            if choice == "message":  # the preview does not depend on it, so a quick `y` still counts
                self._show_choices()
            else:
                self._ask_again()

        await self.app.push_screen(Entry(title, getattr(self._choices, choice), when_empty), take)

    def _ask_again(self) -> None:
        self._preview = None
        self._show_choices()
        self._show_preview()

    @work(exclusive=True)
    async def _show_preview(self) -> None:
        choices = self._choices
        try:
            self._preview = preview = await self._desk.landing.preview(
                self._workspace.id, strategy=choices.strategy, into=choices.into or None, keep=choices.keep
            )
        except SteadError as error:
            self._facts.update(explained(error))
            return
        self._usual_strategy = preview.strategy
        check = (
            line("The check: ", (preview.check.text.strip(), "bold")) if preview.check else line("There is no check.")
        )
        # The files come last, since a long list would push the rest out of sight.
        facts = [*outcomes.risks_of_landing(preview), *outcomes.to_be_committed(preview, "would")]
        self._facts.update(stacked(check, *(line((each, "yellow")) for each in facts)))
        self._show_choices()

    def _show_choices(self) -> None:
        choices, preview = self._choices, self._preview
        strategy = choices.strategy or self._usual_strategy
        target = outcomes.target_in_words(preview, self._workspace.host) if preview else choices.into
        strategies = (line((f"({'x' if each is strategy else ' '}) {each}  ", "")) for each in LandStrategy)
        self._chosen.update(
            stacked(
                line(keys(("s", "Strategy  ")), *strategies),
                line(keys(("b", "Branch    ")), target),
                line(keys(("m", "Message   ")), choices.message or ("made from the task", "dim")),
                line(keys(("k", "Keep      ")), f"[{'x' if choices.keep else ' '}] the task, once it has landed"),
            )
        )
        self.hints.update(keys(*([("y", "land")] if preview else []), ("Esc", "cancel")))
