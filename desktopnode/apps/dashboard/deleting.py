"""Shows what a delete would take, and then does it."""

from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from stead import AsyncDesktopNode, Project, SteadError, Task, Workspace
from stead.desktopnode.apps.dashboard import details
from stead.desktopnode.apps.dashboard.dialogs import Dialog
from stead.desktopnode.apps.dashboard.text import explained, keys, line, stacked


class DeleteDialog(Dialog[bool]):
    BINDINGS = [
        Binding("y", "delete"),
        Binding("n", "answer(None)"),
        Binding("b", "switch('delete_branch')"),
        Binding("w", "switch('keep_worktree')"),
    ]

    def __init__(self, desk: AsyncDesktopNode, target: Project | Task | Workspace) -> None:
        super().__init__(f"Delete {target.name}?")
        self._desk = desk
        self._target = target
        self._option: str | None = None  # the two exclude each other: git keeps a branch that is checked out
        self._preview = Static()
        self._is_previewed = self._is_fresh = False

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._preview)

    def on_mount(self) -> None:
        self._show_plan()

    def action_switch(self, option: str) -> None:
        if option != "keep_worktree" or not isinstance(self._target, Workspace):
            self._option = None if self._option == option else option
            self._show_plan()

    async def action_delete(self) -> None:
        if not (self._is_previewed and self.is_active):
            return
        try:
            await self._desk.deletions.delete(**self._request())
        except SteadError as error:
            self._preview.update(explained(error))
        else:
            self.action_answer(True)

    def _request(self) -> dict[str, Any]:
        options = {self._option: True} if self._option else {}
        if isinstance(self._target, Workspace):
            return {"workspaces": [self._target], **options}
        return {"tasks" if isinstance(self._target, Task) else "projects": [self._target.id], **options}

    @work(exclusive=True)
    async def _show_plan(self) -> None:
        """At once from the mirror, and again when the hosts have been asked."""
        self._is_previewed = False
        try:
            plan = await self._desk.deletions.preview(**self._request())
            checking = line(("Asking the host for the latest", "dim")) if plan.removals and not self._is_fresh else None
            self._preview.update(stacked(details.of_plan(plan), checking))
            self._is_previewed = True
            self._show_keys()
            if checking:
                await self._desk.refresh({removal.workspace.host for removal in plan.removals})
                self._is_fresh = True
                self._preview.update(details.of_plan(await self._desk.deletions.preview(**self._request())))
        except SteadError as error:
            self._preview.update(explained(error))
            self._show_keys()

    def _show_keys(self) -> None:
        def box(option: str) -> str:
            return "[x]" if self._option == option else "[ ]"

        offered = [("y", "delete"), ("b", f"{box('delete_branch')} branch too")]
        if not isinstance(self._target, Workspace):
            offered.append(("w", f"{box('keep_worktree')} keep worktree"))
        self.hints.update(keys(*(offered if self._is_previewed else ()), ("Esc", "cancel")))
