"""A task as the tools show it."""

from stead import DiffTotal, Task, Workspace
from stead.desktopnode.apps.mcp.results import Agent, Changes, TaskSummary
from stead.desktopnode.apps.mcp.scope import Scope


def summary(scope: Scope, task: Task, workspace: Workspace | None) -> TaskSummary:
    git = workspace.git if workspace else None
    return TaskSummary(
        id=task.id,
        name=task.name,
        project=task.project,
        parent_id=next(iter(scope.ancestors.get(task.id, ())), None),
        can_change=scope.holds(task.id),
        host=task.host,
        reachable=bool(workspace and workspace.reachable),
        path=workspace.path if workspace else None,
        branch=git.branch if git else None,
        base=workspace.base if workspace else None,
        worktree=workspace.status if workspace else None,
        setup=workspace.setup if workspace else None,
        problem=workspace.problem if workspace else "",
        changes=changes(git.total) if git and git.total else None,
        agent=_agent(task, workspace) if workspace else None,
    )


def changes(total: DiffTotal) -> Changes:
    return Changes(files=total.files, lines_added=total.lines_added, lines_removed=total.lines_removed)


def _agent(task: Task, workspace: Workspace) -> Agent | None:
    if (process := next((each for each in reversed(workspace.processes) if each.agent_of == task.id), None)) is None:
        return None
    attention = process.attention
    return Agent(
        status=process.status,
        exit_code=process.exit_code,
        attention=attention.state if attention else None,
        message=attention.message if attention else "",
    )
