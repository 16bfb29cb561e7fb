"""A process's terminal as its host keeps it. These verbs belong to the process kind."""

from typing import Annotated

import msgspec

from stead.messages.kinds import Query, Repeatable
from stead.messages.stream import StreamOffer

Cells = Annotated[int, msgspec.Meta(ge=1, le=10_000)]
Colour = Annotated[int, msgspec.Meta(ge=0, le=0xFFFFFF)]


class TerminalSize(msgspec.Struct, frozen=True):
    columns: Cells = 80
    rows: Cells = 24


class TextRun(msgspec.Struct, frozen=True, array_like=True):
    text: str
    style: str = ""  # as Rich writes one, such as "bold color(1) on #202020"


class ScreenCursor(msgspec.Struct, frozen=True):
    column: int  # both from 0
    row: int
    visible: bool


class Screen(msgspec.Struct, frozen=True):
    """What a process's terminal shows. It has a row for each of `size.rows`, less the blanks at its end."""

    size: TerminalSize
    cursor: ScreenCursor
    rows: list[list[TextRun]]
    title: str
    alternate: bool  # a full-screen program's screen, which has no scrollback
    offset: int  # how much of the log it shows
    ended: bool

    @property
    def lines(self) -> list[str]:
        return ["".join(run.text for run in row).rstrip(" ") for row in self.rows]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip("\n")


class ReadScreen(Query[Screen], frozen=True):
    """With `wait_s`, it first waits for news, if the screen still has that offset and size."""

    verb = "process.screen"
    needs_caller = False
    id: str
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**62)] = 0
    size: TerminalSize | None = None
    wait_s: Annotated[float, msgspec.Meta(ge=0, le=30)] = 0.0
    styles: bool = True


class Viewer(msgspec.Struct, frozen=True):
    """A terminal that attaches. What it tells of itself goes into the answers that the program gets."""

    size: TerminalSize
    foreground: Colour | None = None  # as 0xRRGGBB
    background: Colour | None = None
    cursor_row: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0


class Drawing(msgspec.Struct, frozen=True):
    """Puts a terminal into the state of the process's own, after which the log goes on from `offset`."""

    content: StreamOffer
    offset: int


class Attach(Repeatable[Drawing], frozen=True):
    """Gives the process the viewer's size, and has it go on if it suspended itself.

    A viewer that shows the log `from_start` gets an empty drawing, and the program's output begins in its cursor's row.
    With no viewer it only draws, and leaves the scrollback out.
    """

    verb = "process.attach"
    needs_caller = False
    id: str
    viewer: Viewer | None = None
    from_start: bool = False


class Keyboard(msgspec.Struct, frozen=True):
    """How the program wants its keys."""

    modes: list[int] = []  # as in `Output`
    kitty_flags: list[int] = []  # the stack, newest last
    other_keys: int = 0  # the level of xterm's modifyOtherKeys
    unread_bytes: int = 0
    longest_line: int | None = None  # in bytes, while the system edits each line for it
    is_closed: bool = False
    is_hidden: bool = False  # it reads a line with the echo off, as for a password


class ReadKeyboard(Query[Keyboard], frozen=True):
    verb = "process.keyboard"
    needs_caller = False
    id: str
