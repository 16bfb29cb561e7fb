"""Puts into words what goes with a worktree."""

from stead.desktopnode.catalog.views import Workspace
from stead.messages.preview import Loss, Stopped
from stead.messages.quantities import counted
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import FrozenBranch


def loss_in_mirror(workspace: Workspace, branch: FrozenBranch | None) -> Loss:
    """The mirror knows each HEAD alone, and nothing that `git status` does not show."""
    if (git := workspace.git) is None:
        return Loss()
    return Loss(commits=git.commits_lost(branch), operation=git.operation, operation_branch=git.branch)


def running_in(workspace: Workspace) -> list[str]:
    return [process.name for process in workspace.processes if process.is_live]


def risks(workspace: Workspace, loss: Loss, stopped: Stopped | None, doubt: str) -> tuple[str, ...]:
    found = []
    if git := workspace.git:
        found += _counted(git.changed_files, "changed file") + _counted(git.untracked_files, "untracked file")
        if git.dirty and not found:
            found.append("uncommitted changes")
    elif workspace.status not in (WorkspaceStatus.MISSING, WorkspaceStatus.CREATE_FAILED):
        found.append("its state is unknown")
    found += _counted(loss.hidden_edits, "changed file", " that git was told to overlook")
    found += _counted(loss.autostashed, "changed file", " in an autostash")
    if loss.operation:
        of_branch = f" of {loss.operation_branch}" if loss.operation_branch else ""
        staying = (
            f", which stays with its {counted(loss.operation_commits, 'commit')}" if loss.operation_commits else ""
        )
        found.append(f"an unfinished {loss.operation}{of_branch}{staying}")
    found += _counted(loss.commits, "commit", " that no other ref holds")
    found += _counted(loss.inner_commits, "commit", " that only a submodule or clone in it has")
    running = [*dict.fromkeys([*running_in(workspace), *(stopped.running if stopped else ())])]
    found += _listed("running, and will be stopped", running)
    found += _listed(
        "left in the background by its commands, and will be stopped", stopped.left_running if stopped else []
    )
    found += _listed("working in its folder, and will not be stopped", loss.programs)
    if loss.problem:
        found.append(f"there may be more, since its host could not look: {loss.problem}")
    if doubt:
        found.append(f"{doubt}, so there may be more")
    return tuple(found)


def _counted(count: int, noun: str, rest: str = "") -> list[str]:
    return [counted(count, noun) + rest] if count else []


def _listed(heading: str, names: list[str]) -> list[str]:
    return [f"{heading}: {', '.join(names)}"] if names else []
