"""Putting a project's repository and files on a host, and asking first."""

import sys

from stead import DesktopNode, FileForHost, FileState, Project, SteadError
from stead.desktopnode.apps.cli.common import can_ask, confirm
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

STATES = {
    FileState.LACKING: "lacks it",
    FileState.SAME: "has it",
    FileState.OUTDATED: "has an older copy",
    FileState.OWN: "has its own, which stays",
}


def clone(desk: DesktopNode, project: Project, host: str, path: str | None = None) -> Project:
    notes: list[str] = []
    with output.progress(f"Cloning {project.name} to {host}") as on_stage:

        def on_progress(done: int, total: int) -> None:
            on_stage(wording.share_of(done, total) if done < total else f"checking {wording.size(total)}")

        project = desk.projects.clone(project.id, host, path, on_progress, on_note=notes.append)
    for note in notes:
        output.say(note)
    return project


def offer_clone(desk: DesktopNode, project: Project, host: str, *, yes: bool) -> Project:
    """Returns the project once it has a repository on that host."""
    desk.hosts.require(host)
    roots = (desk.workspaces.get(each.workspace_id, host=each.host) for each in project.repositories)
    if project.repository_on(host) or not any(root and root.repository_id for root in roots):
        return project
    facts = (
        f"{host} has no repository of {project.name}. A clone sends its history, and no uncommitted or ignored file."
        f"\nIf it has one already, add that: {pasteable('stead project add PATH', host=host, name=project.name)}"
    )
    confirm(facts, f"Clone {project.name} to {host}?", yes=yes)
    project = clone(desk, project, host)
    if repository := project.repository_on(host):
        output.say(f"Cloned {project.name} to {repository.path} on {host}.")
    return project


def offer_files(desk: DesktopNode, project: Project, host: str) -> None:
    """Only at a terminal. Whatever goes wrong, the create that follows says what the host lacks."""
    if not can_ask() or len(project.repositories) < 2:
        return
    try:
        files = [file for file in desk.projects.files_for(project.id, host) if file.is_wanted and not file.agreed]
    except SteadError:
        return
    if files:
        output.say(agreement_in_words(files, host))
        print(output.printable(f"Send them to {host}? [y/N] "), end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            desk.projects.send_files(project.id, host, [file.path for file in files])


def agreement_in_words(files: list[FileForHost], host: str) -> str:
    source = "this machine" if files[0].source_host == "local" else files[0].source_host
    lines = (
        f"  {output.printable(file.path)} ({wording.size(file.size)}; {host} {STATES[file.state]})" for file in files
    )
    return "\n".join(
        [
            f"New worktrees get these files from {source}. They may hold secrets:",
            *lines,
            f"If you agree, they go to {host} now, and again with a new task there whenever they have changed. "
            "Any other file needs another yes.",
        ]
    )
