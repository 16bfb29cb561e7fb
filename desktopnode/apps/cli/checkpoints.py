"""`history` and `checkpoint`."""

from typing import Annotated

import typer

from stead import Checkpoint, DesktopNode
from stead.desktopnode.apps.cli.common import Name, find_workspace, latest
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import outcomes, output, wording
from stead.desktopnode.apps.shared.output import Cell, Styled
from stead.messages.hints import pasteable

app = Commands()

_HEADERS = ("ID", "WHEN", "CAUSE", "LABEL", "HEAD", "CHANGED", "NOTE")


@app.command('stead history "fix login"', "stead history . -n 5 --json")
def history(
    desk: DesktopNode,
    name: Name,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, metavar="N", help="Only the newest N.")] = None,
) -> None:
    """List a task's checkpoints, newest first."""
    workspace = find_workspace(desk, name)
    checkpoints = desk.checkpoints.history(workspace.id, limit=limit)
    output.result_table(checkpoints, _HEADERS, map(_row, checkpoints))
    if not checkpoints:
        output.say(f"{workspace.name} has no checkpoints yet. To take one: {pasteable('stead checkpoint', name)}")
    workspace = latest(desk, workspace)
    warning = checkpoints[0].warning if checkpoints else ""
    for sentence in (warning, "" if workspace.checkpoint_problem in warning else workspace.checkpoint_problem):
        if sentence:
            output.say(sentence)


@app.command('stead checkpoint "fix login" -m "tests pass"')
def checkpoint(
    desk: DesktopNode,
    name: Name,
    label: Annotated[
        str, typer.Option("--message", "-m", metavar="LABEL", help="A label, which keeps it for good.")
    ] = "",
) -> None:
    """Take a checkpoint now, and print it."""
    workspace = find_workspace(desk, name)
    with output.progress("Saving"):
        taken = desk.checkpoints.take(workspace.id, label)
    output.result_table(taken, _HEADERS, [_row(taken)])
    if taken.warning:
        output.say(taken.warning)


def _row(each: Checkpoint) -> tuple[Cell, ...]:
    note = Styled("incomplete" if each.warning else "", "yellow")
    return (
        each.id,
        wording.age(each.at),
        each.cause,
        each.label,
        (each.head or "")[:8],
        outcomes.checkpoint_changes(each),
        note,
    )
