"""The form for a new task and its agent. For a task that is there already, it has only the agent's fields."""

import asyncio
from collections.abc import Callable, Sequence

import msgspec
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Label, Select, Static

from stead import Overview, Task
from stead.desktopnode.apps.dashboard.details import place
from stead.desktopnode.apps.dashboard.dialogs import Dialog, Prompt
from stead.desktopnode.apps.dashboard.text import keys, line

Destination = tuple[str, str]  # a project's id and a host
HERE: Destination = ("", "local")
_FETCHING = [("a remote's branch first", True), ("nothing", False)]


class Draft(msgspec.Struct):
    name: str = ""
    agent: str = ""  # a named one, or a command line
    prompt: str = ""
    destination: Destination = HERE
    branch: str = ""
    base: str = ""
    fetch: bool = True
    started: str = ""  # the id of the process that was given this


def destinations(overview: Overview) -> dict[Destination, Text]:
    """Those that need a clone come last."""
    projects = sorted(overview.projects.values(), key=lambda project: project.name)
    found = {
        (project.id, each.host): line(project.name, (f"  {place(each.host, each.path)}", "dim"))
        for project in projects
        for each in project.repositories
        if each.path
    }
    found[HERE] = line("The repository around the current folder")
    for project in projects:
        for host in overview.hosts:
            found.setdefault((project.id, host), line(project.name, (f"  a new clone on {host}", "dim")))
    return found


class StartForm(Dialog[None]):
    """It stays until all has started, so that a refusal can be mended in place."""

    # With priority, so that what is typed right after one lands in the next field.
    BINDINGS = [
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
    ]
    DEFAULT_CSS = """
    StartForm .field { height: auto; }
    StartForm .apart { margin-top: 1; }
    StartForm .field > Label { width: 9; }
    StartForm .field:focus-within > Label { color: $primary; text-style: bold; }
    StartForm Input, StartForm Select, StartForm Prompt { width: 1fr; background: $panel !important; }
    StartForm Prompt { min-height: 3; }
    StartForm #progress { margin-top: 1; }
    """

    def __init__(
        self,
        draft: Draft,
        task: Task | None,
        places: dict[Destination, Text],
        agents: Sequence[str],
        without_agent: str,
        submit: Callable[["StartForm"], None],
    ) -> None:
        super().__init__(f"The agent of {task.name}" if task else "New task")
        self.draft, self.made = draft, task
        self.is_working = False
        self._submit = submit
        self._task_name = Input(draft.name, compact=True, select_on_focus=False)
        choices = ", ".join([*agents, "or a command"])
        self._agent = Input(
            draft.agent, f"{without_agent}; or {choices}", compact=True, suggester=SuggestFromList(agents)
        )
        self._prompt = Prompt(draft.prompt, "What it is to do")
        options = [(text, destination) for destination, text in places.items()]
        chosen = draft.destination if draft.destination in places else HERE
        self._destination = Select(options, value=chosen, allow_blank=False, compact=True)
        self._branch = Input(draft.branch, "made from the name", compact=True)
        self._base = Input(draft.base, "the repository's HEAD", compact=True)
        self._fetch = Select(_FETCHING, value=draft.fetch, allow_blank=False, compact=True)
        self._progress = Static(id="progress")

    def body(self) -> ComposeResult:
        fields: list[tuple[str, Widget, str]] = [
            ("Name", self._task_name, "of-task"),
            ("Agent", self._agent, "apart"),
            ("Prompt", self._prompt, "apart"),
            ("Project", self._destination, "of-task apart"),
            ("Branch", self._branch, "of-task"),
            ("Base", self._base, "of-task"),
            ("Fetch", self._fetch, "of-task"),
        ]
        rows = (Horizontal(Label(title), field, classes=f"field {classes}") for title, field, classes in fields)
        yield VerticalScroll(*rows, self._progress, can_focus=False)

    def on_mount(self) -> None:
        self.say(Text(), is_working=False)
        if self.made is None:
            self.set_focus(self._task_name)

    def action_answer(self, answer: None) -> None:
        if self.is_active and not self.is_working:
            self._read_fields()
        super().action_answer(answer)

    @on(Input.Submitted)
    @on(Prompt.Submitted)
    async def _start(self) -> None:
        while any(each.message_queue_size for each in self.query("Input, Prompt")):  # each takes its keys by itself
            await asyncio.sleep(0)
        if not self.is_working:
            self._read_fields()
            self.say(line(("Asking the host", "dim")), is_working=True)
            self._submit(self)

    def say(self, text: Text, *, is_working: bool) -> None:
        self.is_working = is_working
        if not self.is_attached:
            return
        self._progress.display = bool(text)
        self._progress.update(text)
        self.call_after_refresh(self._progress.scroll_visible, animate=False)
        idle = ("Enter", "start"), ("Tab", "next field"), ("Ctrl-J", "new line"), ("Esc", "cancel")
        self.hints.update(keys(("Esc", "leave it to go on")) if is_working else keys(*idle))
        if self.made and not is_working:
            self.query(".of-task").set(display=False)
            if self.focused not in (self._agent, self._prompt):
                self.set_focus(self._agent)

    def _read_fields(self) -> None:
        draft = self.draft
        fields = (self._task_name, self._agent, self._branch, self._base)
        draft.name, draft.agent, draft.branch, draft.base = (each.value.strip() for each in fields)
        draft.prompt, draft.fetch = self._prompt.text, bool(self._fetch.selection)
        draft.destination = self._destination.selection or HERE
