"""Shows what a delete would take, and then does it."""

from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from stead import AsyncDesktopNode, Busy, DeletePlan, Project, SteadError, Task, Workspace
from stead.desktopnode.apps.dashboard import details
from stead.desktopnode.apps.dashboard.dialogs import Dialog
from stead.desktopnode.apps.dashboard.text import explained, keys, line, stacked


class DeleteDialog(Dialog[DeletePlan]):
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
        self._plan: DeletePlan | None = None  # the one on the screen, once the hosts have answered
        self._is_agreed = False  # to the mirror's plan, before they had

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._preview)

    def on_mount(self) -> None:
        self._show_plan()

    def action_switch(self, option: str) -> None:
        if option != "keep_worktree" or not isinstance(self._target, Workspace):
            self._option = None if self._option == option else option
            self._plan = None
            self._show_plan()

    async def action_delete(self) -> None:
        if not self.is_active:
            return
        if (plan := self._plan) is None:
            self._is_agreed = True
            return
        try:
            await self._desk.deletions.carry_out(plan)
        except Busy:
            self._show_plan()
        except SteadError as error:
            self._preview.update(explained(error))
            self._show_keys(can_delete=False)
        else:
            self.action_answer(plan)

    def _request(self) -> dict[str, Any]:
        options = {self._option: True} if self._option else {}
        if isinstance(self._target, Workspace):
            return {"workspaces": [self._target], **options}
        return {"tasks" if isinstance(self._target, Task) else "projects": [self._target.id], **options}

    @work(exclusive=True)
    async def _show_plan(self) -> None:
        """At once from the mirror, and again when the hosts have been asked."""
        self._plan, self._is_agreed = None, False
        try:
            first = await self._desk.deletions.preview(**self._request(), cached=True)
            self._is_agreed = False  # a key from before anything was shown
            self._preview.update(stacked(details.of_plan(first), line(("Asking the host for the latest", "dim"))))
            self._show_keys(can_delete=True)
            self._plan = await self._desk.deletions.preview(**self._request())
        except SteadError as error:
            self._preview.update(explained(error))
            self._show_keys(can_delete=False)
            return
        self._preview.update(details.of_plan(self._plan))
        if self._is_agreed and details.of_plan(self._plan) == details.of_plan(first):
            await self.action_delete()

    def _show_keys(self, *, can_delete: bool) -> None:
        def box(option: str) -> str:
            return "[x]" if self._option == option else "[ ]"

        offered = [("y", "delete"), ("b", f"{box('delete_branch')} branch too")]
        if not isinstance(self._target, Workspace):
            offered.append(("w", f"{box('keep_worktree')} keep worktree"))
        self.hints.update(keys(*(offered if can_delete else ()), ("Esc", "cancel")))
