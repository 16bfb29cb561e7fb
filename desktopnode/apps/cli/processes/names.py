"""Which processes `NAME [PROCESS]` means."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, TypeVar

import typer

from stead import Ambiguous, AttentionState, DesktopNode, NotFound, Process, ProcessStatus, Task, Workspace
from stead.desktopnode.apps.cli.common import find_workspace, refresh
from stead.messages.hints import MOVED_HERE, pasteable, quoted

T = TypeVar("T")

Target = Annotated[str, typer.Argument(metavar="[NAME]", help="A process or a workspace. Default: the workspace here.")]
Within = Annotated[str | None, typer.Argument(metavar="[PROCESS]", help="Which of that workspace's processes.")]


def handle(desk: DesktopNode, process: Process) -> str:
    """What to type for it, also once another workspace has a process of its name."""
    if workspace := desk.workspaces.get(process.workspace_id, host=process.host):
        host = "" if process.host == "local" else f"{process.host}:"
        for place in (workspace.name, f"{workspace.project}/{workspace.name}"):
            with suppress(Ambiguous):
                found = _workspace_or_process(desk, name := f"{host}{place}/{process.name}")
                if found and found.id == process.id:
                    return name
    return process.id[:8]


def handle_for_scripts(desk: DesktopNode, process: Process) -> str:
    """One word, which no shell splits or expands, and no command takes for an option."""
    name = handle(desk, process)
    return name if quoted(name) == name and not name.startswith("-") else process.id[:8]


def shortest_name(desk: DesktopNode, process: Process) -> str:
    """For a hint. A task's name means its agent, until another takes that one's place."""
    if task := desk.tasks.get(process.agent_of or ""):
        with suppress(Ambiguous):
            agent, found = desk.agents.get(task.id), _workspace_or_process(desk, task.name)
            if agent and agent.id == process.id and found and found.id == process.workspace_id:
                return task.name
    return handle(desk, process)


def find_target(desk: DesktopNode, name: str) -> Workspace | Process:
    """From the mirror, asking the hosts only if it has no such thing."""
    if (target := _workspace_or_process(desk, name)) is None:
        refresh(desk)
        if (target := _workspace_or_process(desk, name)) is None:
            raise NotFound(f"No process or workspace matches {name!r}.", hint="stead ps")
    return target


def find_all(desk: DesktopNode, name: str, within: str | None) -> list[Process]:
    """The process, or all those of the workspace, as the host has them now."""
    return _look_up(desk, name, within)[1]


def find_current(desk: DesktopNode, name: str, within: str | None) -> list[Process]:
    """Of a workspace, those that are running, or else the newest but for a teardown that went well."""
    return _current(_look_up_some(desk, name, within)[1])


def find_process(desk: DesktopNode, name: str, within: str | None) -> Process:
    """Of a workspace, its task's agent. Without one, the process that needs a person, or else the current one."""
    workspace, processes = _look_up_some(desk, name, within)
    task = task_named(desk, name, workspace) if workspace else None
    agents = {each.agent_of: each for each in processes if each.agent_of}
    if task and task.id in agents:
        return agents[task.id]
    candidates = [] if task else [*agents.values()]
    current = _current(candidates or [each for each in processes if not each.agent_of] or processes)
    if not any(each.is_live for each in current):
        return next((each for each in reversed(candidates or processes) if _has_failed(each, task)), current[0])
    if len(meant := [each for each in current if each.attention and each.attention.needs_person] or current) > 1:
        names = "".join(f"\n  {handle(desk, process)}" for process in meant)
        raise Ambiguous(f"{name!r} is running several processes. Name one:{names}", hint=pasteable("stead ps", name))
    return meant[0]


def task_named(desk: DesktopNode, name: str, workspace: Workspace) -> Task | None:
    """Which of the tasks that share the workspace is meant, if the name is a task's."""
    return next((task for task in desk.tasks.matching(name) if task.workspace_id == workspace.id), None)


def setup_steps(desk: DesktopNode, workspace_id: str) -> list[Process]:
    """The runs of prepare and setup, in that order."""
    steps = [each for each in desk.processes.list(workspace_id) if _is_setup_step(each)]
    return sorted(steps, key=lambda step: step.script == "setup")


def _look_up(desk: DesktopNode, name: str, within: str | None) -> tuple[Workspace | None, list[Process]]:
    target = find_workspace(desk, name) if within else find_target(desk, name)
    if isinstance(target, Process):
        return None, [target]
    refresh(desk, [target.host])
    if within:
        return None, [desk.processes.find(within, workspace_id=target.id)]
    if not (processes := desk.processes.list(target.id)):
        desk.hosts.catch_up(target.host)  # of a host that is away, "none" is not known
    return target, processes


def _look_up_some(desk: DesktopNode, name: str, within: str | None) -> tuple[Workspace | None, list[Process]]:
    workspace, processes = _look_up(desk, name, within)
    if processes or not workspace:
        return workspace, processes
    had_agent = any((last := desk.agents.conversation(task.id)) and last.command for task in workspace.tasks)
    hint = pasteable("stead run", name, resume=True) if had_agent else pasteable("stead run", name, then=["COMMAND"])
    if MOVED_HERE in (workspace.start_notes or ()):
        raise NotFound(f"Nothing has run in {name!r} since it came to {workspace.host}. {MOVED_HERE}", hint=hint)
    raise NotFound(f"Nothing has run in {name!r}.", hint=hint)


def _current(processes: Sequence[Process]) -> list[Process]:
    live = [process for process in processes if process.is_live]
    telling = [process for process in processes if process.script != "teardown" or process.exit_code != 0]
    own = [process for process in live if not _is_setup_step(process)]
    begun = [process for process in live if process.status is not ProcessStatus.STARTING]
    return own or begun or live or [(telling or processes)[-1]]


def _has_failed(process: Process, task: Task | None) -> bool:
    is_another_tasks = task and process.agent_of
    return bool(process.attention and process.attention.state is AttentionState.FAILED and not is_another_tasks)


def _is_setup_step(process: Process) -> bool:
    return process.script == process.name and process.name in ("prepare", "setup")


def _workspace_or_process(desk: DesktopNode, name: str) -> Workspace | Process | None:
    workspace, processes = _found(desk.workspaces.find, name), desk.processes.matching(name)
    if workspace is None:
        return _one_of(desk, name, processes) if processes else _found(desk.processes.find, name)
    if rival := next((each for each in processes if each.workspace_id != workspace.id and each.is_live), None):
        raise Ambiguous(
            f"{name!r} is the workspace {workspace.id[:8]}, and the process {rival.id[:8]} of another. Use the id.",
            hint="stead ps",
        )
    return workspace


def _one_of(desk: DesktopNode, name: str, processes: Sequence[Process]) -> Process:
    """Of namesakes in several workspaces: the one here, or else the only one that is running."""
    if len(processes) > 1:
        here = _found(desk.workspaces.find, ".")
        near = [each for each in processes if here and each.workspace_id == here.id]
        processes = near or [each for each in processes if each.is_live] or processes
    if len(processes) > 1:
        names = "".join(f"\n  {handle(desk, process)}" for process in processes[:20])
        raise Ambiguous(f"Several workspaces have a process {name!r}. Name one:{names}", hint="stead ps")
    return processes[0]


def _found(find: Callable[[str], T], name: str) -> T | None:
    try:
        return find(name)
    except NotFound:
        return None
