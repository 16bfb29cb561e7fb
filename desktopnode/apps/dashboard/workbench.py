"""What every action works with: the desktop, what is known of it, and ways to speak to the person."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from rich.text import Text
from textual.app import App
from textual.notifications import SeverityLevel
from textual.widgets import Input

from stead import AsyncDesktopNode, NeedsTrust, Overview, SteadError, Workspace
from stead.desktopnode.apps.dashboard.dialogs import Choice, Dialog, Notice, Question
from stead.desktopnode.apps.dashboard.rows import Row
from stead.desktopnode.apps.dashboard.text import explained, line, paragraph, stacked
from stead.desktopnode.apps.shared import approval
from stead.desktopnode.apps.shared.output import printable

T = TypeVar("T")

_TOLD_S, _WARNED_S = 4, 15
_LOOK_AGAIN_S = 0.05


class Workbench:
    def __init__(
        self, app: App[Any], desk: AsyncDesktopNode, overview: Overview, select_task: Callable[[str], None]
    ) -> None:
        self.app = app
        self.desk = desk
        self.overview = overview
        self.select_task = select_task
        self.unfinished: list[str] = []  # what quitting would cut short
        self.activities: dict[str, str] = {}  # by workspace

    def begin(self, work: Coroutine[Any, Any, object], failure: str = "That did not work", over: object = None) -> None:
        """It outlives the dialog that began it."""

        async def attempt() -> None:
            try:
                await work
            except SteadError as error:
                self.app.clear_notifications()
                await self.ask(Notice(failure, explained(error)), over)

        self.app.run_worker(attempt())

    def workspace(self, row: Row, verb: str) -> Workspace | None:
        if (workspace := row.workspace(self.overview)) is None:
            self.tell(f"Select a task to {verb}.")
        return workspace

    def idle_workspace(self, row: Row, verb: str) -> Workspace | None:
        if (workspace := self.workspace(row, verb)) and (activity := self.activities.get(workspace.id)):
            self.tell(f"{workspace.name} is still {activity}.")
            return None
        return workspace

    @contextmanager
    def holding_open(self, activity: str, name: str) -> Iterator[None]:
        """Meanwhile, quitting asks first."""
        self.unfinished.append(work := f"{activity}: {name}")
        try:
            yield
        finally:
            self.unfinished.remove(work)

    @contextmanager
    def progress(self, workspace: Workspace, activity: str) -> Iterator[Callable[[str], None]]:
        def on_stage(stage: str) -> None:
            if workspace.id in self.activities:
                self.activities[workspace.id] = f"{activity}: {stage}"

        self.activities[workspace.id] = activity
        self.tell(f"{activity.capitalize()} {workspace.name}")
        try:
            with self.holding_open(activity, workspace.name):
                yield on_stage
        finally:
            self.activities.pop(workspace.id, None)
            self.app.clear_notifications()

    def tell(self, message: str) -> None:
        self.app.clear_notifications()
        self.app.notify(printable(message), markup=False, timeout=_TOLD_S)

    async def decline(self, title: str, reason: str) -> None:
        """For a key that text is expected to follow, which must not act on the board."""
        await self.app.push_screen(Notice(title, line(reason)))

    def warn(self, message: str, severity: SeverityLevel = "warning") -> None:
        self.app.notify(printable(message, keep_lines=True), markup=False, severity=severity, timeout=_WARNED_S)

    async def report(self, title: str, sentences: Iterable[str], over: object = None) -> None:
        """More than one stays until it has been read."""
        if len(said := [*sentences]) == 1:
            self.tell(said[0])
        else:
            await self.ask(Notice(title, stacked(*map(line, said))), over)

    async def ask(self, dialog: Dialog[T], over: object = None) -> T | None:
        """Waits for the board, or the screen `over`, so that keys that are meant for something else never answer it."""
        while self.app.screen is not over and (len(self.app.screen_stack) > 1 or isinstance(self.app.focused, Input)):
            await asyncio.sleep(_LOOK_AGAIN_S)
        return await self.app.push_screen_wait(dialog)

    async def choose(self, title: str, options: Sequence[Text], over: object = None) -> int | None:
        """The index of the one that was chosen. An only one is taken without asking."""
        return await self.ask(Choice(title, options), over) if len(options) > 1 else 0

    async def offer(
        self, dialog: Dialog[T], work: Callable[[T], Coroutine[Any, Any, object]], failure: str, over: object = None
    ) -> None:
        """Puts the dialog up at once, so that it gets the next key, and begins the work unless it is cancelled."""
        await self.app.push_screen(dialog, lambda answer: self.begin(work(answer), failure, over) if answer else None)

    async def approve(self, workspace: Workspace, over: object = None) -> bool | None:
        """Whether the person agreed, or None if nothing awaits approval."""
        scripts = await self.desk.activation.scripts(workspace.id)
        if not (waiting := {script: workspace for script in scripts if not script.trusted}):
            return None
        facts = paragraph("\n".join(approval.facts(waiting, workspace.host)))
        if is_agreed := bool(await self.ask(Question(approval.question(waiting), facts, "approve"), over)):
            await self.desk.activation.trust(workspace.id, waiting)
        return is_agreed

    async def approving(self, workspace: Workspace, call: Callable[[], Awaitable[T]], over: object = None) -> T:
        """Approving outside code can bring up its scripts, so this may ask more than once."""
        while True:
            try:
                return await call()
            except NeedsTrust:
                if not await self.approve(workspace, over):
                    raise

    async def announce_delete_notes(self, workspaces: Iterable[Workspace]) -> None:
        """What only the delete itself found out, such as a failed teardown. The row shows one that fails or waits."""
        for workspace in workspaces:
            with suppress(SteadError):
                await self.desk.resources.wait_deleted(workspace.id, host=workspace.host)
                if (item := await self.desk.trash.entry_of(workspace.id, host=workspace.host)) and item.note:
                    self.warn(f"Deleted {workspace.name}. {item.note}")
