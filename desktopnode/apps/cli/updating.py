"""`stead update`, `stead push` and `stead pull`."""

import posixpath
from itertools import groupby
from typing import Annotated

import typer

from stead import (
    DesktopNode,
    HostUnreachable,
    InvalidInput,
    SteadError,
    Workspace,
    WorkspaceKind,
    WorkspaceStatus,
)
from stead.desktopnode.apps.cli.common import (
    NAME_HELP,
    HostOption,
    Name,
    OnOption,
    ProjectOption,
    find_workspace,
    project_id_of,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.subfolder import from_root, subfolder_here
from stead.desktopnode.apps.shared import outcomes, output, wording

app = Commands()


@app.command("stead update fix-login", "stead update --all", "stead update fix-login --resolve")
def update(
    desk: DesktopNode,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help=NAME_HELP)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every task's worktree.")] = False,
    merge: Annotated[bool, typer.Option("--merge", help="Merge the base in, and rewrite no commit.")] = False,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="Leave a conflict in the worktree. Once it is solved, go on.")
    ] = False,
    keep_own: Annotated[
        list[str] | None, typer.Option("--keep-own", metavar="FILE", help="Solve it with the task's version.")
    ] = None,
    keep_base: Annotated[
        list[str] | None, typer.Option("--keep-base", metavar="FILE", help="Solve it with the base's version.")
    ] = None,
    onto: Annotated[str | None, typer.Option("--onto", metavar="BRANCH", help="In place of its base.")] = None,
    on: OnOption = None,
    project: ProjectOption = None,
    host: HostOption = None,
) -> None:
    """Fetch the base and rebase tasks onto it, keeping uncommitted work."""
    if bool(names) == everything or (names and (project or host)):
        raise InvalidInput(
            "Give either names, or --all, which --project and --host narrow.", hint="stead update --help"
        )
    if (keep_own or keep_base) and len(names or ()) != 1:
        raise InvalidInput("Name the one task whose conflict --keep-own or --keep-base solves.", hint="stead ls")
    failed: list[dict[str, object]] = []

    def fail(name: str, workspace_id: str | None, error: SteadError) -> None:
        if names and len(names) == 1:
            raise error
        failed.append({"name": name, "workspace_id": workspace_id, "error": output.error_fields(error)})
        if not output.wants_json():
            output.report(type(error)(f"{name}: {error.message}", hint=error.hint), as_json=False)

    workspaces = {each.id: each for each in _of_every_task(desk, project, host)} if everything else {}
    for name in names or ():
        try:
            workspace = find_workspace(desk, name)
            workspaces[workspace.id] = workspace
        except SteadError as error:
            fail(name, None, error)
    notes = _fetch(desk, list(workspaces.values()), on) if onto is None else []
    updated = []
    for workspace in workspaces.values():
        # Only a task that is named goes on from a conflict: of the others, nobody has said that it is solved.
        resolves = resolve and not (everything and wording.operation(workspace.git))
        try:
            with output.progress(f"Updating {workspace.name}") as on_stage:
                result = desk.updating.update(
                    workspace.id,
                    merge=merge,
                    resolve=resolves,
                    keep_own=_as_git_names(desk, workspace, keep_own),
                    keep_base=_as_git_names(desk, workspace, keep_base),
                    fetch=False,
                    onto=onto,
                    on=on,
                    on_stage=on_stage,
                )
        except SteadError as error:
            fail(workspace.name, workspace.id, error)
        else:
            updated.append(result)
            output.say("\n".join(outcomes.updated_in_words(workspace.name, result)))
    if everything and not workspaces:
        output.say("There is no task with a worktree to update.")
    output.result({"updated": updated, "failed": failed, "notes": notes})
    if failed or any(each.next_steps for each in updated):
        raise typer.Exit(1)


def _as_git_names(desk: DesktopNode, workspace: Workspace, typed: list[str] | None) -> list[str]:
    here = subfolder_here(desk, workspace) if typed else ""
    return [posixpath.normpath(from_root(workspace, here, path)) for path in typed or ()]


def _of_every_task(desk: DesktopNode, project: str | None, host: str | None) -> list[Workspace]:
    project_id = project_id_of(desk, project)
    listed = desk.workspaces.list(host=host and desk.hosts.require(host).name, project_id=project_id)
    return [
        each
        for each in listed
        if each.tasks
        and each.kind is WorkspaceKind.WORKTREE
        and each.status is WorkspaceStatus.READY
        and not each.delete_pending
    ]


def _fetch(desk: DesktopNode, workspaces: list[Workspace], on: str | None) -> list[str]:
    def repository(workspace: Workspace) -> tuple[str, str]:
        return workspace.host, workspace.repository_id or ""

    notes = []
    for _, group in groupby(sorted(workspaces, key=repository), key=repository):
        try:
            with output.progress("Fetching"):
                notes += desk.updating.fetch([each.id for each in group], on=on)
        except HostUnreachable:
            pass  # each update there says so
        except SteadError as error:
            notes.append(f"Nothing could be fetched. {error.message}")
    for note in notes:
        output.say(note)
    return notes


@app.command("stead push fix-login", "stead push fix-login --pr")
def push(
    desk: DesktopNode,
    name: Name,
    pull_request: Annotated[bool, typer.Option("--pr", help="Then open a pull request, and print its URL.")] = False,
    branch: Annotated[str | None, typer.Option("--as", metavar="BRANCH", help="Its name on the remote.")] = None,
    on: OnOption = None,
) -> None:
    """Push a task's branch under its own name."""
    workspace = find_workspace(desk, name)
    with output.progress(f"Pushing {workspace.name}") as on_stage:
        pushed = desk.pushing.push(workspace.id, pull_request=pull_request, branch=branch, on=on, on_stage=on_stage)
    output.say("\n".join(outcomes.pushed_in_words(pushed)))
    if pushed.pull_request:
        output.result_text(pushed, pushed.pull_request.url)
    else:
        output.result(pushed)


@app.command("stead pull fix-login", "stead pull fix-login --as review")
def pull(
    desk: DesktopNode,
    name: Name,
    branch: Annotated[str | None, typer.Option("--as", metavar="BRANCH", help="Its name on this machine.")] = None,
) -> None:
    """Fetch a remote task's branch into this machine's repository. Prints the branch."""
    workspace = find_workspace(desk, name)
    with output.progress(f"Pulling {workspace.name}") as on_stage:
        pulled = desk.pulling.pull(workspace.id, branch=branch, on_stage=on_stage)
    output.say("\n".join(outcomes.pulled_in_words(pulled)))
    output.result_text(pulled, pulled.branch)
