"""The Textual app."""

import sys
import threading

from textual.app import App
from textual.binding import Binding

from stead import AsyncDesktopNode
from stead.desktopnode.apps.dashboard.alerts import Alerts
from stead.desktopnode.apps.dashboard.answering import AnswerScreen
from stead.desktopnode.apps.dashboard.board import Board
from stead.desktopnode.apps.dashboard.dialogs import Question
from stead.desktopnode.apps.dashboard.palette import Palette
from stead.desktopnode.apps.dashboard.text import line, stacked
from stead.desktopnode.apps.shared import terminal
from stead.desktopnode.apps.shared.output import printable

_COMPLAINT_S = 15


class _Quitting(Question):
    def __init__(self, unfinished: list[str]) -> None:
        facts = [*(f"Still {each}" for each in unfinished), "Quitting may cut that short."]
        super().__init__("Quit?", stacked(*map(line, facts)), "quit")


class Dashboard(App[None]):
    TITLE = "stead ui"
    ENABLE_COMMAND_PALETTE = False
    CSS = "Toast { padding: 0 1; max-width: 90%; }"
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, desk: AsyncDesktopNode, background: int | None = None) -> None:
        super().__init__()
        self._desk = desk
        self._palette = Palette(background)
        self._alerts = Alerts(desk.blocking, self.signal_terminal, self._complain)
        self._handing_over = threading.Lock()
        self._has_terminal = True
        self.register_theme(self._palette.theme)
        self.theme = self._palette.theme.name

    def get_default_screen(self) -> Board:
        self._board = Board(self._desk, self._palette, self._alerts)
        return self._board

    def on_mount(self) -> None:
        self.app_suspend_signal.subscribe(self, lambda _: self._hand_over(False), immediate=True)
        self.app_resume_signal.subscribe(self, lambda _: self._hand_over(True), immediate=True)
        self._stop_alerts = self._alerts.start()

    def on_unmount(self) -> None:
        self._stop_alerts()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Ctrl-C is the agent's while every key is."""
        return not (action == "quit" and isinstance(self.screen, AnswerScreen) and self.screen.takes_every_key)

    async def action_quit(self) -> None:
        """A second Ctrl-C answers the question."""
        if self._board.unfinished and not isinstance(self.screen, _Quitting):
            await self.push_screen(_Quitting(self._board.unfinished), lambda yes: self.exit() if yes else None)
        else:
            self.exit()

    def clear_notifications(self) -> None:
        """Warnings may be unread, and stay. Textual has no public way to take back only some."""

        def clear() -> None:
            for each in [each for each in self._notifications if each.severity == "information"]:
                self._unnotify(each)

        self.call_later(clear)  # `notify` goes through the same queue

    def signal_terminal(self, sequence: str) -> None:
        """From any thread. It goes through whoever is drawing, so that it never splits a sequence of theirs."""
        with self._handing_over:
            if not self._has_terminal:
                terminal.interject(sequence.encode(sys.stderr.encoding, "replace"))
            elif self._driver:
                self._driver.write(sequence)  # as `bell` does; Textual has no public way for another sequence

    def _hand_over(self, has_terminal: bool) -> None:
        with self._handing_over:
            self._has_terminal = has_terminal

    def _complain(self, message: str) -> None:
        self.notify(printable(message), markup=False, severity="warning", timeout=_COMPLAINT_S)
