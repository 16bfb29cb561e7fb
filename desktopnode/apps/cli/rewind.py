"""`rewind`."""

from functools import partial
from typing import Annotated

import typer

from stead import DesktopNode, InvalidInput, NeedsConfirmation, Rewound
from stead.desktopnode.apps.cli.common import Name, Yes, confirm, find_workspace, follows_dashes
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.subfolder import from_root, subfolder_here
from stead.desktopnode.apps.shared import outcomes, output
from stead.messages.hints import pasteable

app = Commands()


@app.command('stead rewind "fix login" 10m', 'stead rewind . "tests pass" -- src/app.py')
def rewind(
    desk: DesktopNode,
    name: Name,
    checkpoint: Annotated[
        str | None, typer.Argument(metavar="CHECKPOINT", help="An id, a label, or an age such as 10m.")
    ] = None,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[-- PATH...]", help="Only these files.")] = None,
    yes: Yes = False,
) -> None:
    """Bring back a checkpoint's files, index and HEAD."""
    workspace = find_workspace(desk, name)
    if checkpoint is None or _is_a_path(name, checkpoint, paths or []):
        raise InvalidInput(
            "Say which checkpoint to go back to: an id or a label from its history, or an age such as 10m.",
            hint=pasteable("stead history", name),
        )
    here = subfolder_here(desk, workspace)
    wanted = [from_root(workspace, here, path) for path in paths or ()]
    go_back = partial(desk.checkpoints.rewind, workspace.id, paths=wanted, keep_folder=here)
    try:
        with output.progress("Rewinding"):
            done = go_back(checkpoint, while_running=yes, drop_commits=yes)
    except NeedsConfirmation as objection:
        meant = desk.checkpoints.find(workspace.id, checkpoint)  # an age moves on while it asks
        confirm(objection.message, outcomes.REWIND_ANYWAY, yes=False)
        with output.progress("Rewinding"):
            done = go_back(meant.id, while_running=True, drop_commits=True)
    output.result(done, lambda: _tell(done, name, workspace.name, paths or []))


def _is_a_path(name: str, checkpoint: str, paths: list[str]) -> bool:
    """In `rewind NAME -- PATH` the parser takes the path for the checkpoint, and every file would go back."""
    needs_dashes = checkpoint.startswith("-") or follows_dashes([name, checkpoint, *paths])
    return follows_dashes([checkpoint, *paths]) and not needs_dashes


def _tell(done: Rewound, name: str, shown_name: str, paths: list[str]) -> None:
    for line in outcomes.rewound_in_words(shown_name, done, len(paths)):
        output.say(output.printable(line))
    if done.changed:
        output.say(f"To undo this: {pasteable('stead rewind', name, done.before.id, then=paths)}")
