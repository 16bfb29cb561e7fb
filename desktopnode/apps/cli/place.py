"""The checkout that `--repo` and `--host` mean."""

from typing import Annotated

import typer

from stead import DesktopNode, NotFound, UnknownPath, Workspace
from stead.messages.hints import pasteable

RepoOption = Annotated[str | None, typer.Option(metavar="PATH", help="The repository. Default: the one here.")]


def place_named(desk: DesktopNode, repo: str | None, host: str | None, command: str) -> Workspace:
    if repo:
        return desk.workspaces.register(repo, host=host or "local")
    try:
        here = desk.workspaces.register(".", require_git=True)
    except UnknownPath as error:
        error.hint = pasteable(command, host=host, repo="PATH")
        raise
    if host in (None, here.host):
        return here
    project = desk.projects.get(here.project_id or "")
    repository = project.repository_on(host or "") if project else None
    if workspace := desk.workspaces.get(repository.workspace_id if repository else None, host=host):
        return workspace
    raise NotFound(
        f"This project has no repository on host {host}.",
        hint=pasteable(command, host=host, repo="PATH"),
    )
