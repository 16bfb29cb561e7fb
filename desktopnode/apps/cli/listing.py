"""How `ls` orders and draws the workspaces."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath

from stead import AttentionState, Severity, Task, Workspace, WorkspaceKind
from stead.desktopnode.apps.cli.fitting import Column, available_width, print_fitted, shortened
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import Cell, Styled, say
from stead.messages.hints import pasteable

_MAX_MESSAGES_BELOW = 5


def by_need(workspaces: Sequence[Workspace]) -> list[Workspace]:
    """Those that need a person come first, the longest in need at the top.

    Then come those that fell silent at a question, and those of either kind whose host is away.
    """

    def place(workspace: Workspace) -> tuple[int, bool, float]:
        if (attention := workspace.attention) and _deserves_a_look(workspace):
            return int(not workspace.reachable), not attention.needs_person, attention.since.timestamp()
        return 2, True, 0.0

    return sorted(workspaces, key=place)


def is_archived(workspace: Workspace, tasks: Mapping[str, Task]) -> bool:
    """A project's own checkout is listed whatever became of the tasks that used it."""
    own = [tasks[each.id] for each in workspace.tasks if each.id in tasks]
    return workspace.kind is WorkspaceKind.WORKTREE and bool(own) and all(task.archived_at for task in own)


def print_workspaces(workspaces: Sequence[Workspace], tasks: Mapping[str, Task], names: Mapping[str, str]) -> None:
    def cells(cell: Callable[[Workspace], Cell]) -> list[Cell]:
        return [*map(cell, workspaces)]

    has_other_hosts = any(each.host != "local" for each in workspaces)
    project_rank = 3 if len({each.project for each in workspaces}) == 1 else 1
    headers = print_fitted(
        [
            Column("ATTENTION", cells(lambda each: Styled(*wording.attention(each))), 0),
            Column("NAME", _name_cells(workspaces), 0, 14, 32, keeps_end=True),
            Column("PROJECT", cells(lambda each: each.project or ""), project_rank, 7, 14, keeps_end=True),
            Column("HOST", cells(lambda each: each.host if has_other_hosts else ""), 0, 6, 8, keeps_end=True),
            Column("STATUS", cells(lambda each: _status_cell(each, tasks)), 0, 12, 24),
            Column("CHANGES", cells(wording.size_of_work), 0),
            Column("CONFLICTS", cells(lambda each: Styled(wording.conflicts(each, names), "yellow")), 0, 9, 9),
            Column("BASE", cells(lambda each: wording.distance(each.git)), 2),
            Column("BRANCH", cells(lambda each: wording.branch(each.git)), 4, 12, 20, keeps_end=True),
            Column("RUNNING", cells(wording.running), 4, 8, 14),
            Column("MESSAGE", cells(_message_cell), 2, 20, 32),
            Column("PATH", cells(lambda each: Styled(wording.short_path(each.path, each.host), "dim")), 5),
        ]
    )
    if "MESSAGE" not in headers:
        calling = [each for each in workspaces if _deserves_a_look(each) and each.reachable]
        for each in [each for each in calling if wording.attention_message(each)][:_MAX_MESSAGES_BELOW]:
            say(shortened(f"{shortened(each.name, 32)}: {wording.attention_message(each)}", available_width() or 80))


def _deserves_a_look(workspace: Workspace) -> bool:
    known = workspace.attention
    return bool(known and (known.needs_person or (known.state is AttentionState.QUIET and known.message)))


def _message_cell(workspace: Workspace) -> Cell:
    message, known = wording.attention_message(workspace), workspace.attention
    if not message and known and known.state is AttentionState.WAITING:
        return Styled(f"see: {pasteable('stead screen', workspace.name)}", "dim")
    return message


def _status_cell(workspace: Workspace, tasks: Mapping[str, Task]) -> Styled:
    own = [tasks[each.id] for each in workspace.tasks if each.id in tasks]
    words = wording.standing(min(own, key=lambda task: bool(task.archived_at), default=None), workspace)
    if (severity := workspace.severity if workspace.reachable else Severity.WARNING) is Severity.OK:
        return Styled(words, "" if own else "dim")
    return Styled(words, wording.SEVERITY_STYLES[severity])


def _name_cells(workspaces: Sequence[Workspace]) -> list[Cell]:
    """Namesakes in different projects are told apart here, since the column PROJECT may find no room."""
    named = [(_name_cell(each), each.project) for each in workspaces]
    projects_with = Counter(cell.text for cell, _ in set(named))
    return [
        Styled(_qualified(project, cell.text), cell.style) if project and projects_with[cell.text] > 1 else cell
        for cell, project in named
    ]


def _qualified(project: str, name: str) -> str:
    return f"({project})" if name == f"({WorkspaceKind.REPOSITORY})" else f"{project}/{name}"


def _name_cell(workspace: Workspace) -> Styled:
    if workspace.tasks or workspace.delete_pending:
        return Styled(", ".join(task.name for task in workspace.tasks) or workspace.name, "")
    if workspace.kind is not WorkspaceKind.WORKTREE and not workspace.project:  # nothing else in its row says which
        return Styled(f"({PurePath(workspace.path).name})", "dim")
    return Styled(wording.label(workspace), "dim")
