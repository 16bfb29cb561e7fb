"""Putting a project's repository and files on a host, and asking first."""

from stead import DesktopNode, Project
from stead.desktopnode.apps.cli.common import agrees, can_ask, confirm
from stead.desktopnode.apps.shared import output, shipping


def clone(desk: DesktopNode, project: Project, host: str, path: str | None = None) -> Project:
    notes: list[str] = []
    with output.progress(f"Cloning {project.name} to {host}") as on_stage:

        def on_progress(done: int, total: int) -> None:
            on_stage(shipping.clone_stage(done, total))

        project = desk.projects.clone(project.id, host, path, on_progress=on_progress, on_note=notes.append)
    for note in notes:
        output.say(note)
    return project


def offer_clone(desk: DesktopNode, project: Project, host: str, *, yes: bool) -> Project:
    """Returns the project once it has a repository on that host."""
    desk.hosts.require(host)
    roots = (desk.workspaces.get(each.workspace_id, host=each.host) for each in project.repositories)
    if project.repository_on(host) or not any(root and root.repository_id for root in roots):
        return project
    desk.hosts.catch_up(host)  # one that is away is refused as that, before any question
    confirm(shipping.before_cloning(project, host), f"Clone {project.name} to {host}?", yes=yes)
    project = clone(desk, project, host)
    if repository := project.repository_on(host):
        output.say(f"Cloned {project.name} to {repository.path} on {host}.")
    return project


def offer_files(desk: DesktopNode, project: Project, host: str) -> None:
    """Only at a terminal."""
    files = shipping.files_to_offer(desk, project, host) if can_ask() else []
    if files and agrees(shipping.agreement_in_words(files, host), f"Send them to {host}?"):
        desk.projects.send_files(project.id, host, [file.path for file in files])
