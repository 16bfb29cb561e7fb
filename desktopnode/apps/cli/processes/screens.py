"""`screen` and `send`."""

import sys
from typing import Annotated

import typer

from stead import DesktopNode
from stead._reporting import standard_input
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.processes.names import Target, Within, find_process
from stead.desktopnode.apps.shared import output

app = Commands()

_MOST_READ_CHARS = 2**21


@app.command("stead screen fix-login", "stead screen fix-login dev --json")
def screen(desk: DesktopNode, name: Target = ".", within: Within = None) -> None:
    """Print what a process's terminal shows now."""
    process = find_process(desk, name, within)
    shown = desk.terminals.screen(process.id, styles=False)
    fields = {
        field: getattr(shown, field) for field in ("text", "lines", "size", "cursor", "title", "alternate", "ended")
    }
    text = output.printable(shown.text, keep_lines=True) if sys.stdout.isatty() else shown.text
    output.result({"process_id": process.id, **fields}, lambda: print(text, flush=True))


@app.command(
    'stead send fix-login "Now add a test"',
    "stead send fix-login y --no-enter",
    "stead send fix-login --key down --key enter",
    "stead send fix-login - < prompt.md",
)
def send(
    desk: DesktopNode,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A process or a workspace.")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What to type; - reads standard input.")] = None,
    keys: Annotated[
        list[str] | None,
        typer.Option("--key", "-k", metavar="KEY", help="Press this, in place of Enter: escape, up, ctrl-c and so on."),
    ] = None,
    no_enter: Annotated[bool, typer.Option("--no-enter", "-n", help="Do not press Enter after the text.")] = False,
    within: Annotated[
        str | None, typer.Option("--process", metavar="PROCESS", help="Which of that workspace's processes.")
    ] = None,
) -> None:
    """Type a line into a process, and press Enter.

    Several lines, a tab or over 200 characters are pasted, if the program takes pastes. A process with pipes gets the
    text and a newline.
    """
    if text is None and not keys:
        raise typer.BadParameter("Give TEXT, or --key KEY.")
    if text == "-":
        with standard_input() as stream:
            text = stream.read(_MOST_READ_CHARS).removesuffix("\n")
    process = find_process(desk, name, within)
    desk.terminals.send(process.id, text or "", enter=not (no_enter or keys), keys=keys or ())
    output.result(process)
