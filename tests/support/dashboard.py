"""Drives the dashboard with Textual's pilot, and reads what is on its screen."""

from contextlib import asynccontextmanager

from textual import events

from stead import AsyncDesktopNode
from stead.desktopnode.apps.dashboard.app import Dashboard
from tests.support.asynchronous import eventually

_KEYS = {"\t": "tab", "\r": "enter", "\n": "ctrl+j", " ": "space"}


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    def screen(self):
        return "\n".join(self.lines())

    async def sees(self, *parts):
        """Waits for one line that holds every part."""

        def found():
            return next((line for line in self.lines() if all(part in line for part in parts)), None)

        return await eventually(found, explain=lambda: f"{parts}\n{self.screen()}")

    async def sees_no(self, *parts):
        def is_gone():
            return not any(all(part in line for part in parts) for line in self.lines())

        await eventually(is_gone, explain=lambda: f"{parts}\n{self.screen()}")

    async def type(self, text):
        """All at once, as a quick typist's keys arrive over a slow line."""
        for character in text:
            self.app.post_message(events.Key(_KEYS.get(character, character), character))

    async def select(self, name):
        """Through the filter, as with many rows."""
        await self.press("slash", *name, "enter")
        await self.pilot.pause()
        await self.press("escape")
        await self.pilot.pause()


@asynccontextmanager
async def dashboard(home, size=(80, 24), notifications=False, background=None):
    async with (
        AsyncDesktopNode.open(home, local_host=False) as desk,
        Dashboard(desk, background).run_test(size=size, notifications=notifications) as pilot,
    ):
        user = User(pilot)
        await user.sees("NAME")
        await user.sees_no("Loading")
        yield user
