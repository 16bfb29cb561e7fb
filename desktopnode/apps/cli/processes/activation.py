"""`activate`, `deactivate` and `trust`."""

from contextlib import suppress
from typing import Annotated

import typer

from stead import (
    DesktopNode,
    NeedsTrust,
    NotFound,
    ProcessFailed,
    SetupState,
    Workspace,
    WorkspaceStatus,
)
from stead.desktopnode.apps.cli.approving import approve_scripts, can_ask_to_approve, say_new_notes
from stead.desktopnode.apps.cli.common import (
    NAME_HELP,
    HostOption,
    Name,
    Yes,
    find_workspace,
    open_desk,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.place import RepoOption, place_named
from stead.desktopnode.apps.cli.processes.names import setup_steps
from stead.desktopnode.apps.shared import output, relay, wording
from stead.messages.hints import pasteable

app = Commands()


@app.command("stead activate fix-login")
def activate(desk: DesktopNode, name: Name) -> None:
    """Give a workspace its ports and copied files, and run its setup script unless that is done."""
    with output.progress("Activating"):
        workspace = desk.activation.activate((before := find_workspace(desk, name)).id, wait=False)
    say_new_notes(before, workspace)
    while workspace.setup is SetupState.NEEDS_TRUST:
        if not can_ask_to_approve():
            raise NeedsTrust(workspace.problem or "Its scripts await approval.", hint=pasteable("stead trust", name))
        approve_scripts(desk, [workspace], yes=False)
        workspace = desk.activation.activate(workspace.id, wait=False)
    if workspace.setup in (SetupState.RUNNING, SetupState.FAILED):
        workspace = _show_setup(desk, workspace)
    if workspace.setup is SetupState.FAILED:
        failed = "prepare" if workspace.problem.startswith("prepare") else "setup"
        raise ProcessFailed(workspace.problem, hint=pasteable("stead logs", name, failed))
    ports = f" Its ports are {wording.ports(workspace)}." if workspace.port else ""
    output.result(workspace, lambda: output.say(f"{workspace.name} is activated.{ports}"))


def _show_setup(desk: DesktopNode, workspace: Workspace) -> Workspace:
    for step in setup_steps(desk, workspace.id):
        with suppress(NotFound):  # setup is withdrawn when prepare fails
            relay.show_output(desk, step, lambda stretch: relay.write_all(relay.STDERR, stretch.data), 0, pace=False)
    return desk.activation.wait(workspace.id)


@app.command("stead deactivate fix-login")
def deactivate(desk: DesktopNode, name: Name) -> None:
    """Stop all that a workspace started, and run its teardown script."""
    with output.progress("Deactivating"):
        workspace = desk.activation.deactivate(find_workspace(desk, name).id)
    output.result(workspace)
    output.say(f"{workspace.name} is deactivated{f', but {workspace.problem}' if workspace.problem else '.'}")


@app.command("stead trust", "stead trust fix-login", "stead trust --host buildbox --yes")
def trust(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help=f"Only this workspace's. {NAME_HELP}")] = None,
    repo: RepoOption = None,
    host: HostOption = None,
    yes: Yes = False,
) -> None:
    """Show a repository's scripts, and approve that exact text. With NAME, also its code from outside the project."""
    if name and (repo or host):
        raise typer.BadParameter("Give NAME, or --repo and --host, but not both.")
    with open_desk() as desk:
        workspaces = (
            [find_workspace(desk, name)]
            if name
            else _with_those_waiting(desk, place_named(desk, repo, host, "stead trust"))
        )
        approved = approve_scripts(desk, workspaces, yes=yes)
        output.result([{"name": each.name, "text": each.text, "digest": each.digest} for each in approved])
        output.say("Approved." if approved else "No script awaits approval.")


def _with_those_waiting(desk: DesktopNode, place: Workspace) -> list[Workspace]:
    """A worktree's branch may have other scripts than the checkout here."""
    refresh(desk, [place.host])
    others = [
        each
        for each in desk.workspaces.list(host=place.host)
        if each.repository_id == place.repository_id and each.id != place.id and place.repository_id
    ]
    return [
        place,
        *(each for each in others if each.setup is SetupState.NEEDS_TRUST and each.status is WorkspaceStatus.READY),
    ]
