"""The frame that every dialog shares, and the plain ones."""

from collections.abc import Sequence
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from stead import Severity
from stead.desktopnode.apps.dashboard.text import keys, line, mark, stacked

T = TypeVar("T")

_KEYS = (
    ("↑ ↓ j k", "Move. Also PgUp, PgDn, Home and End"),
    ("1-4 Tab", "Projects, hosts, pending deletes, trash"),
    ("/ Esc", "Filter, and clear the filter"),
    ("Enter", "Show the details in full"),
    ("Space", "Fold a project or a host"),
    ("!", "Go to the next warning or error"),
    ("n", "New task"),
    ("d", "Delete, after a preview"),
    ("u", "Restore the selected delete, or undo the last one"),
    ("r x", "Retry a delete, or untrack it anyway"),
    ("l a", "Follow a process's log, or attach (Ctrl-] detaches)"),
    ("c", "Copy the path"),
    ("s", "Sync with every host now"),
    ("q", "Quit. Processes keep running"),
)
HELP = stacked(
    *(line((f"{key:9}", "bold cyan"), meaning) for key, meaning in _KEYS),
    Text("   ").join([*(line(mark(each), each) for each in Severity), line(("? ", "yellow"), "its host is away")]),
)


class Dialog(ModalScreen[T | None]):
    """Esc dismisses it with None."""

    BINDINGS = [Binding("escape", "answer(None)")]
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog > Vertical {
        width: 74; max-width: 100%; height: auto; border: round $primary; background: $surface; padding: 0 1;
    }
    Dialog VerticalScroll, Dialog OptionList { height: auto; max-height: 68vh; scrollbar-size-vertical: 1; }
    Dialog .keys { margin-top: 1; }
    """

    def __init__(self, title: str, *hints: tuple[str, str]) -> None:
        super().__init__()
        self._heading = title
        self.hints = Static(keys(*hints), classes="keys")

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = line(self._heading)
            yield from self.body()
            yield self.hints

    def body(self) -> ComposeResult:
        yield from ()

    def action_answer(self, answer: T | None) -> None:
        if self.is_active:  # a key that repeats must not also dismiss what is underneath
            self.dismiss(answer)


class Notice(Dialog[None]):
    BINDINGS = [Binding("enter,q,question_mark", "answer(None)")]

    def __init__(self, title: str, text: Text) -> None:
        super().__init__(title, ("Esc", "close"))
        self._text = text

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._text))


class Question(Dialog[bool]):
    BINDINGS = [Binding("y", "answer(True)"), Binding("n", "answer(False)")]

    def __init__(self, title: str, facts: Text, verb: str) -> None:
        super().__init__(title, ("y", verb), ("Esc", "cancel"))
        self._facts = facts

    def body(self) -> ComposeResult:
        yield Static(self._facts)


class Choice(Dialog[int]):
    def __init__(self, title: str, options: Sequence[Text]) -> None:
        super().__init__(title, ("Enter", "choose"), ("Esc", "cancel"))
        self._options = options

    def body(self) -> ComposeResult:
        yield OptionList(*self._options, compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_answer(event.option_index)
