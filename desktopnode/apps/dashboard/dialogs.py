"""The frame that every dialog shares, and the plain ones."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from stead.desktopnode.apps.dashboard.text import keys, line

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Esc dismisses it with None."""

    BINDINGS = [Binding("escape", "answer(None)")]
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog > Vertical {
        width: 78; max-width: 100%; height: auto; border: round $primary; background: $surface; padding: 0 1;
    }
    Dialog VerticalScroll, Dialog OptionList { height: auto; max-height: 80vh; scrollbar-size-vertical: 1; }
    Dialog .keys { margin-top: 1; }
    Dialog Input { background: $panel !important; }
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

    def _mark_if_cut(self) -> None:
        for frame in self.query("Dialog > Vertical"):
            is_cut = any(each.max_scroll_y for each in frame.query(VerticalScroll))
            frame.border_subtitle = "↑ ↓ for more" if is_cut else ""

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._mark_if_cut())

    def action_answer(self, answer: T | None) -> None:
        if self.is_active:  # a key that repeats must not also dismiss what is underneath
            self.dismiss(answer)


class FullScreen(Dialog[T]):
    """It has a line of heading above its body, and its keys below."""

    DEFAULT_CSS = """
    FullScreen { align: left top; background: $background; }
    FullScreen > .bar {
        height: 1; margin: 0; background: $panel; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis;
    }
    """

    def __init__(self) -> None:
        super().__init__("")
        self.heading, self.hints = Static(classes="bar"), Static(classes="bar")

    def compose(self) -> ComposeResult:
        yield from (self.heading, *self.body(), self.hints)


class Notice(Dialog[None]):
    BINDINGS = [Binding("enter,q,question_mark", "answer(None)")]

    def __init__(self, title: str, text: RenderableType) -> None:
        super().__init__(title, ("Esc", "close"))
        self._text = text

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._text))


class Question(Dialog[bool]):
    BINDINGS = [Binding("y", "answer(True)", priority=True), Binding("n", "answer(False)")]

    def __init__(self, title: str, facts: Text, verb: str, otherwise: str = "cancel") -> None:
        super().__init__(title, ("y", verb), ("Esc", otherwise))
        self._facts = facts

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._facts))


class Alternatives(Dialog[str]):
    """Gives the key that was pressed."""

    BINDINGS = [Binding(key, f"answer('{key}')", priority=True) for key in ascii_lowercase]

    def __init__(self, title: str, facts: Text, *meanings: tuple[str, str]) -> None:
        super().__init__(title, *meanings, ("Esc", "cancel"))
        self._facts = facts
        self._keys = {key for key, _ in meanings}

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._facts))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "answer" or parameters[0] in (None, *self._keys)


class Entry(Dialog[str]):
    def __init__(self, title: str, value: str, when_empty: str) -> None:
        super().__init__(title, ("Enter", "done"), ("Esc", "cancel"))
        self._field = Input(value, placeholder=when_empty, compact=True, select_on_focus=False)

    def body(self) -> ComposeResult:
        yield self._field

    def on_mount(self) -> None:
        self.set_focus(self._field)

    def on_input_submitted(self) -> None:
        self.action_answer(self._field.value.strip())


class Choice(Dialog[int]):
    def __init__(self, title: str, options: Sequence[Text]) -> None:
        super().__init__(title, ("Enter", "choose"), ("Esc", "cancel"))
        self._options = options

    def body(self) -> ComposeResult:
        yield OptionList(*self._options, compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_answer(event.option_index)


class Prompt(TextArea):
    """Text for an agent. As in the agents' own fields, Enter sends, and Ctrl-J or a paste gives more lines."""

    DEFAULT_CSS = """
    Prompt { height: auto; max-height: 6; background: $panel; scrollbar-size-vertical: 1; }
    Prompt .text-area--placeholder { text-style: dim; }
    """

    class Submitted(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, text: str, when_empty: str, *, clears: bool = False) -> None:
        super().__init__(text, placeholder=when_empty, compact=True, highlight_cursor_line=False)
        self._clears = clears

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Submitted(self.text))
            if self._clears:  # here and now, so that the next key begins the next text
                self.clear()
        elif event.key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.insert("\n", maintain_selection_offset=False)
        else:
            return
        event.stop().prevent_default()
