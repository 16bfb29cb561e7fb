"""The keys of the actions, and the help for every key."""

from rich.table import Table
from rich.text import Text
from textual.binding import Binding

from stead import Severity
from stead.desktopnode.apps.dashboard.text import line, mark

_ACTIONS = {
    "n": "new",
    "A": "start_agent",
    "i": "answer",
    "m": "mark_seen",
    "a": "attach",
    "l": "logs",
    "S": "stop",
    "t": "shell",
    "o": "open_port",
    "T": "approve",
    "h": "history",
    "U": "update",
    "L": "land",
    "Z": "unland",
    "P": "push",
    "p": "pull",
    "M": "move",
    "d": "delete",
    "u": "restore",
    "r": "retry",
    "x": "untrack",
    "e": "empty",
    "E": "empty_all",
    "c": "copy_path",
    "s": "sync",
}
# With priority a key acts before the next is routed, so what is typed ahead lands in the dialog that it opens.
BINDINGS = [Binding(key, f"do('{name}')", priority=True) for key, name in _ACTIONS.items()]
BINDINGS += [Binding("q", "app.quit", priority=True)]
BINDINGS += [Binding("delete", "do('delete')")]  # in the filter it deletes a character

_LEFT = (
    ("", "Look"),
    ("↑ ↓ j k", "Move. PgUp PgDn Home End"),
    ("1-3 ← →", "Projects, hosts, trash"),
    ("Tab", "Next task that needs you"),
    ("/ Esc", "Filter, clear the filter"),
    ("!", "Next warning or error"),
    ("Enter", "Details in full"),
    ("v", "Screen, diff or details"),
    ("Space", "Zoom the pane; fold a heading"),
    ("J K [ ]", "Scroll the pane; step files"),
    ("", "Delete"),
    ("d", "Delete, after a preview"),
    ("u", "Restore, or undo a delete"),
    ("r x", "Retry, untrack a delete"),
    ("e E", "Empty one item, or all"),
    ("", "Other"),
    ("c s q", "Copy the path, sync, quit"),
)
_RIGHT = (
    ("", "Work"),
    ("n", "New task, with an agent"),
    ("A", "Start or resume its agent"),
    ("i", "Answer its agent"),
    ("m", "Mark it seen"),
    ("a", "Attach; Ctrl-] returns"),
    ("l", "Follow a log"),
    ("S", "Stop a process"),
    ("t", "Shell; Ctrl-] returns"),
    ("o", "Open a port in the browser"),
    ("T", "Review and approve scripts"),
    ("", "Finish"),
    ("h", "Checkpoints, and rewind"),
    ("U", "Update from its base"),
    ("L Z", "Land, unland"),
    ("P p", "Push; pull to this machine"),
    ("M", "Move to another host"),
)
HELP = (*_LEFT, *_RIGHT)  # a row without keys is a heading


def help_page() -> Table:
    columns = Table.grid(padding=(0, 3))
    columns.add_row(
        *(Text("\n").join(_entry(*each, width) for each in side) for side, width in ((_LEFT, 9), (_RIGHT, 5)))
    )
    page = Table.grid()
    page.add_row(columns)
    page.add_row(
        Text("   ").join([*(line(mark(each), each) for each in Severity), line(("? ", "yellow"), "its host is away")])
    )
    return page


def _entry(key: str, meaning: str, width: int) -> Text:
    return line((f"{key:{width}}", "bold cyan"), meaning) if key else line((meaning, "bold underline"))
