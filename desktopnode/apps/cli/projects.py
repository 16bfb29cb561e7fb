"""`stead project`."""

from __future__ import annotations

from typing import Annotated

import typer

from stead import Project
from stead.desktopnode.apps.cli import deleting
from stead.desktopnode.apps.cli.common import HostOption, Json, Yes, group, open_desk
from stead.desktopnode.apps.shared import output, wording

app = typer.Typer()
commands = group(
    "Projects. Each has at most one repository on each host.",
    "stead project add ~/code/app",
    "stead project add '~/src/app' --host buildbox",
)
app.add_typer(commands, name="project")

ProjectName = Annotated[str, typer.Argument(metavar="PROJECT", help="Its name or id.")]


@commands.command()
def add(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A repository or a plain folder, on that host.")],
    host: HostOption = None,
    name: Annotated[str | None, typer.Option(help="The project to make or add to. Default: the folder's name.")] = None,
    worktrees: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where its new worktrees go.")] = None,
    as_json: Json = False,
) -> None:
    """Register a repository, and adopt the worktrees that it already has."""
    with open_desk() as desk:
        with output.progress("Registering"):
            project = desk.projects.add(path, host=host or "local", name=name, worktree_folder=worktrees)
        _print([project], project, as_json)


@commands.command()
def ls(as_json: Json = False) -> None:
    """List the projects."""
    with open_desk() as desk:
        projects = desk.projects.list()
        _print(projects, projects, as_json)
        if not projects:
            output.say("No projects yet. Add one with: stead project add PATH")


@commands.command()
def rename(
    project: ProjectName, name: Annotated[str, typer.Argument(metavar="NEW_NAME")], as_json: Json = False
) -> None:
    """Rename a project."""
    with open_desk() as desk:
        renamed = desk.projects.rename(desk.projects.find(project).id, name)
        _print([renamed], renamed, as_json)


@commands.command()
def rm(
    project: ProjectName,
    delete_branch: deleting.DeleteBranch = False,
    keep_worktree: deleting.KeepWorktree = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Delete a project, its tasks and their worktrees. Its repositories stay on disk."""
    with open_desk() as desk:
        deleting.delete(
            desk,
            yes=yes,
            as_json=as_json,
            projects=[desk.projects.find(project).id],
            delete_branch=delete_branch,
            keep_worktree=keep_worktree,
        )


def _print(projects: list[Project], value: object, as_json: bool) -> None:
    if as_json:
        output.print_json(value)
        return
    output.print_table(
        ("PROJECT", "HOST", "PATH", "WORKTREES IN"),
        (
            (project.name, each.host, wording.short_path(each.path or "?", each.host), each.worktree_folder or "")
            for project in projects
            for each in project.repositories
        ),
    )
