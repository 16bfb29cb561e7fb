"""Where the server was started, which decides once and for all which tasks it may change."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stead import (
    Ambiguous,
    DesktopNode,
    NotAllowed,
    Origin,
    UnknownPath,
    Unsupported,
    Workspace,
    WorkspaceKind,
)


class Seat(NamedTuple):
    task_id: str | None  # None outside any task
    folder: Path


def home_around(folder: Path) -> Path | None:
    """A client may strip STEAD_HOME, below which worktrees then are. No checkout can hold so private a folder."""
    for parent in folder.parents:
        with suppress(OSError):
            if parent.name == "worktrees" and (parent.parent / "desktop.db").is_file():
                found = parent.parent.stat()
                if not found.st_mode & 0o077 and found.st_uid == os.getuid():
                    return parent.parent
    return None


def find_seat(desk: DesktopNode, environment: Mapping[str, str], folder: Path) -> Seat:
    """Raises if this may be a task and cannot be told which, since outside a task there is no bound."""
    if folder.is_relative_to(desk.home / "trash"):
        raise NotAllowed("This server was started in the trash.", hint="stead trash")
    process_id = environment.get("STEAD_PROCESS_ID")
    if workspace_id := environment.get("STEAD_WORKSPACE_ID"):
        if (named := desk.workspaces.get(workspace_id)) is None:
            raise _no_task(desk, environment.get("STEAD_WORKSPACE_PATH", str(folder)))
        if _is_for_a_task(named):
            return Seat(_task_in(desk, named, process_id), folder)
    if any((each / ".git").is_file() for each in (folder, *folder.parents)):  # as in a linked worktree
        desk.refresh(["local"])
        if not any(each.kind is WorkspaceKind.WORKTREE for each in workspaces_around(desk, folder)):
            with suppress(UnknownPath):  # one that another desktop made is not listed until its repository is
                desk.workspaces.register(folder, require_git=True, keep_listed=False)
    workspace = next(filter(_is_for_a_task, workspaces_around(desk, folder)), None)
    return Seat(_task_in(desk, workspace, process_id) if workspace else None, folder)


def workspaces_around(desk: DesktopNode, folder: Path) -> list[Workspace]:
    """The innermost first. A repository nested in a task is still in that task."""
    found = [each for each in desk.workspaces.list(host="local") if each.path and folder.is_relative_to(each.path)]
    return sorted(found, key=lambda each: -len(each.path))


def _is_for_a_task(workspace: Workspace) -> bool:
    return bool(workspace.tasks) or workspace.origin is Origin.MADE


def _task_in(desk: DesktopNode, workspace: Workspace, process_id: str | None) -> str:
    tasks = workspace.tasks
    if not tasks:
        raise _no_task(desk, workspace.path)
    own = {each.agent_of for each in workspace.processes if each.id == process_id}
    running = {each.agent_of for each in workspace.processes if each.is_live}
    for likely in (own, running, {task.id for task in tasks}):
        if len(found := [task for task in tasks if task.id in likely]) == 1:
            return found[0].id
    raise Ambiguous(
        f"The tasks {', '.join(repr(task.name) for task in tasks)} share {workspace.path}, and nothing tells which of "
        "them started this server. Have the MCP client pass on STEAD_PROCESS_ID.",
        hint="",
    )


def _no_task(desk: DesktopNode, path: str) -> Unsupported:
    if not desk.projects.list():
        return Unsupported(
            f"{path} belongs to a task, but there is no desktop in {desk.home}. On a machine that is only a host, "
            "`stead mcp` cannot work: tasks are kept by the desktop that made them, so run it there. If that desktop "
            "is on this machine, have the MCP client pass on its STEAD_HOME."
        )
    return Unsupported(
        f"{path} belongs to a task that the desktop in {desk.home} does not have. It was deleted, or another desktop "
        "made it. Run `stead mcp` where that desktop is, with its STEAD_HOME."
    )
