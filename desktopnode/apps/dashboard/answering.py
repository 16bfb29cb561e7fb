"""Answers an agent with a line or with single keys, while its screen is in view."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from stead import AsyncDesktopNode, Overview, ProcessSummary, SteadError, Workspace
from stead.desktopnode.apps.dashboard.details import state_of, watched
from stead.desktopnode.apps.dashboard.dialogs import FullScreen, Prompt
from stead.desktopnode.apps.dashboard.logs import LogLines
from stead.desktopnode.apps.dashboard.pane.screen import ScreenView
from stead.desktopnode.apps.dashboard.rows import Row
from stead.desktopnode.apps.dashboard.text import explained, keys, line, rewrite
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared.terminal import DETACH_KEY

_STATE_S = 0.25
_RETRY_S = 2.0


class Stroke(NamedTuple):
    """A text, a key, or a text and then a key."""

    text: str = ""
    key: str = ""


class Answers:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._drafts: defaultdict[str, str] = defaultdict(str)  # by workspace
        self._unsent: dict[str, deque[Stroke]] = {}  # by process, while it is being sent to

    async def open(self, row: Row) -> None:
        if (workspace := self._bench.workspace(row, "answer")) is None:
            return
        task = row.task(self._bench.overview)
        if not (process := watched(task, workspace, live_only=True) or watched(task, workspace)):
            await self._bench.decline(workspace.name, "Nothing has run here. A starts an agent.")
            return

        def keep(draft: str | None) -> None:
            self._drafts[workspace.id] = _joined(self._drafts[workspace.id], draft or "")

        screen = AnswerScreen(self._bench.desk, self._bench.overview, workspace, process, self._send)
        screen.prompt.text = self._drafts.pop(workspace.id, "")
        await self._bench.app.push_screen(screen, keep)

    def _send(self, screen: "AnswerScreen", stroke: Stroke) -> None:
        """In the order of typing, and also once the screen has been left."""
        if screen.process.id not in self._unsent:
            self._unsent[screen.process.id] = deque()
            self._bench.begin(self._send_all(screen), f"{screen.workspace.name} did not get its answer")
        self._unsent[screen.process.id].append(stroke)

    async def _send_all(self, screen: "AnswerScreen") -> None:
        desk, workspace, unsent = self._bench.desk, screen.workspace, self._unsent[screen.process.id]
        try:
            await desk.hosts.catch_up(
                workspace.host
            )  # fails at once if it is away; a late key may answer another question
            while unsent:
                text, key = unsent[0]
                pressed = [key] if key not in ("", "enter") else []
                await desk.terminals.send(screen.process.id, text, enter=key == "enter", keys=pressed)
                unsent.popleft()
        except SteadError as error:
            typed = "".join(text + "\n" * bool(text and key) for text, key in unsent).removesuffix("\n")
            if screen.is_active:
                screen.prompt.text = _joined(typed, screen.prompt.text)
                screen.prompt.move_cursor(screen.prompt.document.end)
                screen.complain(error)
            else:
                self._drafts[workspace.id] = _joined(typed, self._drafts[workspace.id])
                raise
        finally:
            del self._unsent[screen.process.id]


class _Keyboard(Static, can_focus=True):
    """Hands over each key as it is pressed."""

    def __init__(self, press: Callable[[Stroke], None]) -> None:
        super().__init__(line(("Each key goes straight to it, Esc and Ctrl-C too.", "yellow")))
        self._press = press

    def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        self._press(Stroke(text=event.character) if event.is_printable and event.character else Stroke(key=event.key))

    def on_paste(self, event: events.Paste) -> None:
        self._press(Stroke(event.text))


class AnswerScreen(FullScreen[str]):
    """Gives what was typed and not sent."""

    BINDINGS = [
        Binding("escape", "leave"),
        Binding("ctrl+right_square_bracket", "leave", priority=True),
        Binding("tab", "switch", priority=True),
        Binding("up", "arrow('up')", priority=True),
        Binding("down", "arrow('down')", priority=True),
        Binding("pageup", "scroll(-1)", priority=True),
        Binding("pagedown", "scroll(1)", priority=True),
    ]
    DEFAULT_CSS = """
    AnswerScreen > LogLines, AnswerScreen > _Keyboard, AnswerScreen > VerticalScroll { display: none; }
    AnswerScreen > VerticalScroll { max-height: 40%; padding: 0 1; }
    AnswerScreen > Prompt, AnswerScreen > Prompt:focus, AnswerScreen > _Keyboard {
        border-top: solid $primary !important; padding: 0 1; background: $background;
    }
    """

    def __init__(
        self,
        desk: AsyncDesktopNode,
        overview: Overview,
        workspace: Workspace,
        process: ProcessSummary,
        send: Callable[["AnswerScreen", Stroke], None],
    ) -> None:
        super().__init__()
        self.workspace, self.process = workspace, process
        self.prompt = Prompt("", "Your answer", clears=True)
        self._desk, self._overview, self._send = desk, overview, send
        self._view, self._log, self._keyboard, self._error = ScreenView(), LogLines(), _Keyboard(self._press), Static()
        self._errors = VerticalScroll(self._error, can_focus=False)

    @property
    def takes_every_key(self) -> bool:
        return self.focused is self._keyboard

    def body(self) -> ComposeResult:
        yield from (self._view, self._log, self._errors, self.prompt, self._keyboard)

    def on_mount(self) -> None:
        self._view.can_focus = self._log.can_focus = False
        self._take(every_key=False)
        self._show_state()
        self.set_interval(_STATE_S, self._show_state)
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "arrow":  # otherwise they move in the text, or wait their turn behind other keys
            return not (self.prompt.text or self.takes_every_key)
        return not (action == "scroll" and self.takes_every_key)

    def action_leave(self) -> None:
        self.action_answer(self.prompt.text)

    def action_switch(self) -> None:
        self._take(every_key=not self.takes_every_key)

    def action_arrow(self, key: str) -> None:
        self._press(Stroke(key=key))

    def action_scroll(self, pages: int) -> None:
        view = self._log if self._log.display else self._view
        view.jump(None, view.scroll_offset.y + pages * view.size.height)

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        self._press(Stroke(event.text, "enter"))

    def complain(self, error: SteadError) -> None:
        self._error.update(explained(error))
        self._errors.display = True

    def _press(self, stroke: Stroke) -> None:
        self._hide_error()
        self._send(self, stroke)

    def _hide_error(self) -> None:
        self._errors.display = False

    def _take(self, *, every_key: bool) -> None:
        self._keyboard.display, self.prompt.display = every_key, not every_key
        self.set_focus(self._keyboard if every_key else self.prompt)
        by_line = ("Enter", "send"), ("Ctrl-J", "new line"), ("↑ ↓", "choose"), ("Tab", "single keys"), ("Esc", "back")
        self.hints.update(keys(("Tab", "a line"), (DETACH_KEY, "back")) if every_key else keys(*by_line))

    def _show_state(self) -> None:
        workspace = self._overview.workspaces.get((self.workspace.host, self.workspace.id))
        process = (
            next((each for each in workspace.processes if each.id == self.process.id), None) if workspace else None
        )
        state = state_of(process) if process else Text("gone")
        rewrite(self.heading, line((self.workspace.name, "bold"), "  ", state))

    @work
    async def _follow(self) -> None:
        while True:
            try:
                if (process := await self._desk.processes.get(self.process.id)) and not process.terminal:
                    self._view.display, self._log.display = False, True
                    return await self._log.follow(self._desk, process, lambda _: None)
                return await self._view.follow(self._desk, self.process.id, self._hide_error)
            except SteadError as error:
                self.complain(error)
            await asyncio.sleep(_RETRY_S)


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))
