"""`stead project`."""

from typing import Annotated

import typer

from stead import DesktopNode, Project
from stead.desktopnode.apps.cli import cloning, deleting
from stead.desktopnode.apps.cli.common import HostOption, Yes, confirm
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, shipping, wording

app = Commands()
commands = app.group(
    "project",
    "Projects. Each has at most one repository on each host.",
    "stead project add ~/code/app",
    "stead project add '~/src/app' --host buildbox",
    "stead project clone app --host buildbox",
)

ProjectName = Annotated[str, typer.Argument(metavar="PROJECT", help="Its name or id.")]
TargetHost = Annotated[str, typer.Option("--host", metavar="HOST", help="The host that gets it.")]


@commands.command()
def add(
    desk: DesktopNode,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A repository or a plain folder, on that host.")],
    host: HostOption = None,
    name: Annotated[str | None, typer.Option(help="The project to make or add to. Default: the folder's name.")] = None,
    worktrees: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where its new worktrees go.")] = None,
) -> None:
    """Register a repository, and adopt the worktrees that it already has."""
    with output.progress("Registering"):
        project = desk.projects.add(path, host=host or "local", name=name, worktree_folder=worktrees)
    _print([project], project)


@commands.command()
def clone(
    desk: DesktopNode,
    project: ProjectName,
    host: TargetHost,
    path: Annotated[
        str | None, typer.Option("--path", metavar="PATH", help="A new folder there. Default: in its state folder.")
    ] = None,
) -> None:
    """Put the repository on a host, through the link, with the same remotes.

    The clone gets the default branch, tags, submodules and LFS objects. If it is interrupted, the same command within
    an hour goes on where it stopped.
    """
    cloned = cloning.clone(desk, desk.projects.find(project), host, path)
    _print([cloned], cloned)


@commands.command()
def send_files(
    desk: DesktopNode,
    project: ProjectName,
    host: TargetHost,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Send no more, and remove what was sent.")] = False,
    yes: Yes = False,
) -> None:
    """Send a host the ignored files that `copy` names, such as .env, after listing them."""
    project_id = desk.projects.find(project).id
    if withdraw:
        removed = desk.projects.withdraw_files(project_id, host)
        gone = f" Removed from its main checkout: {', '.join(removed)}. Worktrees keep their copies." if removed else ""
        output.result({"removed": removed}, lambda: output.say(f"No more files will be sent to {host}.{gone}"))
        return
    files = desk.projects.files_for(project_id, host)
    if new := [file for file in files if not file.agreed]:
        confirm(shipping.agreement_in_words(new, host), f"Send them to {host}?", yes=yes)
    with output.progress("Sending"):
        files = desk.projects.send_files(project_id, host, [file.path for file in files])
    rows = ((file.path, wording.size(file.size), f"{host} {shipping.STATES[file.state]}") for file in files)
    output.result_table(files, ("FILE", "SIZE", "NOW"), rows)
    if not files:
        output.say("There is nothing to send: `copy` in .stead.toml names no ignored file that exists.")


@commands.command()
def ls(desk: DesktopNode) -> None:
    """List the projects."""
    projects = desk.projects.list()
    _print(projects, projects)
    if not projects:
        output.say("No projects yet. Add one with: stead project add PATH")


@commands.command()
def rename(desk: DesktopNode, project: ProjectName, name: Annotated[str, typer.Argument(metavar="NEW_NAME")]) -> None:
    """Rename a project."""
    renamed = desk.projects.rename(desk.projects.find(project).id, name)
    _print([renamed], renamed)


@commands.command()
def rm(
    desk: DesktopNode,
    project: ProjectName,
    delete_branch: deleting.DeleteBranch = False,
    keep_worktree: deleting.KeepWorktree = False,
    yes: Yes = False,
) -> None:
    """Delete a project, its tasks and their worktrees. Its repositories stay on disk."""
    deleting.delete(
        desk,
        yes=yes,
        projects=[desk.projects.find(project).id],
        delete_branch=delete_branch,
        keep_worktree=keep_worktree,
    )


def _print(projects: list[Project], value: object) -> None:
    output.result_table(
        value,
        ("PROJECT", "HOST", "PATH", "WORKTREES IN"),
        (
            (project.name, each.host, wording.short_path(each.path or "?", each.host), each.worktree_folder or "")
            for project in projects
            for each in project.repositories
        ),
    )
