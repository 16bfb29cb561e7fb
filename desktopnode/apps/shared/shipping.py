"""What a person is told before a repository or its ignored files go to another host."""

from stead import DesktopNode, FileForHost, NotFound, Project, SentFileState, SteadError, Workspace
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

STATES = {
    SentFileState.LACKING: "lacks it",
    SentFileState.SAME: "has it",
    SentFileState.OUTDATED: "has an older copy",
    SentFileState.OWN: "has its own, which stays",
}


def before_cloning(project: Project, host: str) -> str:
    return (
        f"{host} has no repository of {project.name}. A clone sends its history, and no uncommitted or ignored file."
        f"\nIf it has one already, add that: {pasteable('stead project add PATH', host=host, name=project.name)}"
    )


def clone_stage(done: int, total: int) -> str:
    return wording.share_of(done, total) if done < total else f"checking {wording.size(total)}"


def files_to_offer(desk: DesktopNode, project: Project, host: str) -> list[FileForHost]:
    """Whatever goes wrong, the create that follows says what the host lacks."""
    if len(project.repositories) < 2:
        return []
    try:
        return [file for file in desk.projects.files_for(project.id, host) if file.is_wanted and not file.agreed]
    except SteadError:
        return []


def agreement_in_words(files: list[FileForHost], host: str) -> str:
    source = wording.machine(files[0].source_host)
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


def own_checkout_if_inside(desk: DesktopNode, project: Project) -> Workspace | None:
    """The project's main checkout on this machine, if this program runs in any of its checkouts."""
    try:
        here = desk.workspaces.find(".")
    except NotFound:
        return None
    return desk.workspaces.get(here.repository_id, host=here.host) if here.project_id == project.id else None
