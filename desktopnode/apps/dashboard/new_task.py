"""Asks for a task's name and place, and starts creating it. Its row then shows the stages."""

import os
from collections.abc import Iterable

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Label, Select, Static

from stead import AsyncDesktopNode, Project, SteadError, Task
from stead.desktopnode.apps.dashboard.details import place
from stead.desktopnode.apps.dashboard.dialogs import Dialog
from stead.desktopnode.apps.dashboard.text import explained, line

Destination = tuple[str, str]  # a project's id and a host
_HERE: Destination = ("", "local")


class NewTaskDialog(Dialog[Task]):
    DEFAULT_CSS = """
    NewTaskDialog .field { height: 1; margin-top: 1; }
    NewTaskDialog .field > Label { width: 9; }
    NewTaskDialog Input, NewTaskDialog Select { width: 1fr; background: $panel; }
    NewTaskDialog #progress { margin-top: 1; }
    """

    def __init__(
        self, desk: AsyncDesktopNode, projects: Iterable[Project], project_id: str | None, host: str | None
    ) -> None:
        """The project and the host are those to suggest."""
        super().__init__("New task", ("Enter", "create"), ("Tab", "next field"), ("Esc", "cancel"))
        self._desk = desk
        options = [
            (line(project.name, (f"  {place(each.host, each.path)}", "dim")), (project.id, each.host))
            for project in sorted(projects, key=lambda project: project.name)
            for each in project.repositories
            if each.path
        ]
        options.append((line("The repository around the current folder"), _HERE))
        suggested = max((each for _, each in options), key=lambda each: (each[0] == project_id, each[1] == host))
        self._destination = Select(options, value=suggested, allow_blank=False, compact=True)
        self._task_name = Input(compact=True, select_on_focus=False)
        self._branch = Input(placeholder="made from the name", compact=True)
        self._base = Input(placeholder="the repository's HEAD", compact=True)
        self._fetch = Checkbox("a remote's branch first", value=True, compact=True)
        self._progress = Static(id="progress")
        self._is_creating = False

    def body(self) -> ComposeResult:
        fields: dict[str, Widget] = {
            "Name": self._task_name,
            "Project": self._destination,
            "Branch": self._branch,
            "Base": self._base,
            "Fetch": self._fetch,
        }
        yield from (Horizontal(Label(title), field, classes="field") for title, field in fields.items())
        yield self._progress

    def on_mount(self) -> None:
        self.set_focus(self._task_name)

    def on_input_submitted(self) -> None:
        if not self._is_creating:
            self._is_creating = True
            self._create()

    @work
    async def _create(self) -> None:
        self._progress.update(line(("Asking the host", "dim")))
        project_id, host = self._destination.selection or _HERE
        try:
            if not project_id:
                here = await self._desk.workspaces.register(os.curdir, require_git=True)
                project_id = (await self._desk.projects.adopt(here)).id
            name, branch, base = (each.value.strip() for each in (self._task_name, self._branch, self._base))
            task = await self._desk.tasks.create(
                project_id,
                name,
                host=host,
                branch=branch or None,
                base=base or None,
                fetch=self._fetch.value,
                wait=False,
            )
        except SteadError as error:
            self._progress.update(explained(error))
            self._is_creating = False
        else:
            self.action_answer(task)
