"""The Textual app."""

from textual.app import App
from textual.binding import Binding

from stead import AsyncDesktopNode
from stead.desktopnode.apps.dashboard.board import Board


class Dashboard(App[None]):
    TITLE = "stead ui"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, desk: AsyncDesktopNode) -> None:
        super().__init__()
        self._desk = desk

    def get_default_screen(self) -> Board:
        return Board(self._desk)
