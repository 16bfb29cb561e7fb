"""`init`."""

from typing import Annotated

import typer

from stead import DesktopNode, SettingsDraft, Workspace
from stead.desktopnode.apps.cli.common import HostOption
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.place import RepoOption, place_named
from stead.desktopnode.apps.shared import output
from stead.messages.hints import pasteable

app = Commands()


@app.command("stead init", "stead init --dry-run", "stead init --host buildbox")
def init(
    desk: DesktopNode,
    repo: RepoOption = None,
    host: HostOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it.")] = False,
) -> None:
    """Write a .stead.toml from the lock files and ignored settings files, and show it.

    It knows npm, pnpm, yarn, uv, Poetry, pip, Cargo and Go. `copy` gets files such as .env, except those named for
    production. If the file exists, it only shows its suggestion.
    """
    with output.progress("Looking at the repository"):
        place = place_named(desk, repo, host, "stead init")
        draft = desk.settings.init(place.id, write=not dry_run)
    output.say(_outcome(draft, "" if place.host == "local" else f" on host {place.host}"))
    output.result(draft, lambda: print(output.printable(draft.text, keep_lines=True), flush=True))
    for note in draft.notes:
        output.say(note)
    if draft.written:
        output.say(_next_steps(draft, place, repo))


def _outcome(draft: SettingsDraft, where: str) -> str:
    if draft.existed:
        return f"{draft.path}{where} is there already, and was left as it is. Stead would suggest this:"
    return f"{'Wrote' if draft.written else 'Would write'} {draft.path}{where}:"


def _next_steps(draft: SettingsDraft, place: Workspace, repo: str | None) -> str:
    host = None if place.host == "local" else place.host
    approve = [f"Approve its install: {pasteable('stead trust', repo=repo, host=host)}"] if draft.tools else []
    start = f"Start a task: {pasteable('stead new', 'my task', repo=repo, host=host)}"
    return "\n".join(["It counts from now on. Commit it to share it.", *approve, start])
