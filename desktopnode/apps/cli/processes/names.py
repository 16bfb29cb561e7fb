"""Which processes `NAME [PROCESS]` means."""

from collections.abc import Callable
from typing import TypeVar

from stead import Ambiguous, DesktopNode, NotFound, Process, ProcessStatus, Workspace
from stead.desktopnode.apps.cli.common import find_workspace, refresh
from stead.messages.hints import pasteable

T = TypeVar("T")


def handle(process: Process) -> str:
    """What to type for it."""
    return process.name if process.host == "local" else f"{process.host}:{process.name}"


def find_all(desk: DesktopNode, name: str, within: str | None) -> list[Process]:
    """The process, or all those of the workspace, as the host has them now."""
    target = find_workspace(desk, name) if within else _workspace_or_process(desk, name)
    if target is None:
        refresh(desk)
        if (target := _workspace_or_process(desk, name)) is None:
            raise NotFound(f"No process or workspace matches {name!r}.", hint="stead ps")
    if isinstance(target, Process):
        return [target]
    refresh(desk, [target.host])
    if within:
        return [desk.processes.find(within, workspace_id=target.id)]
    if not (processes := desk.processes.list(target.id)):
        desk.hosts.catch_up(target.host)  # of a host that is away, "none" is not known
    return processes


def find_current(desk: DesktopNode, name: str, within: str | None) -> list[Process]:
    """Of a workspace, those that are running, or else the newest but for a teardown that went well."""
    if not (processes := find_all(desk, name, within)):
        raise NotFound(f"Nothing has run in {name!r}.", hint=pasteable("stead run", name, then=["COMMAND"]))
    live = [process for process in processes if process.is_live]
    telling = [process for process in processes if process.script != "teardown" or process.exit_code != 0]
    own = [process for process in live if not _is_setup_step(process)]
    begun = [process for process in live if process.status is not ProcessStatus.STARTING]
    return own or begun or live or (telling or processes)[-1:]


def setup_steps(desk: DesktopNode, workspace_id: str) -> list[Process]:
    """The runs of prepare and setup, in that order."""
    steps = [each for each in desk.processes.list(workspace_id) if _is_setup_step(each)]
    return sorted(steps, key=lambda step: step.script == "setup")


def _is_setup_step(process: Process) -> bool:
    return process.script == process.name and process.name in ("prepare", "setup")


def find_process(desk: DesktopNode, name: str, within: str | None) -> Process:
    if len(processes := find_current(desk, name, within)) > 1:
        names = "".join(f"\n  {handle(process)}" for process in processes)
        raise Ambiguous(f"{name!r} is running several processes. Name one:{names}", hint=pasteable("stead ps", name))
    return processes[0]


def _workspace_or_process(desk: DesktopNode, name: str) -> Workspace | Process | None:
    workspace = _found(desk.workspaces.find, name)
    process = _found(desk.processes.find, name)
    if workspace and process and process.workspace_id != workspace.id and process.is_live:
        raise Ambiguous(
            f"{name!r} is the workspace {workspace.id[:8]}, and the process {process.id[:8]} of another. Use the id.",
            hint="stead ps",
        )
    return workspace or process


def _found(find: Callable[[str], T], name: str) -> T | None:
    try:
        return find(name)
    except NotFound:
        return None
