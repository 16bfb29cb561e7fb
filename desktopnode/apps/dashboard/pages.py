"""The pages: their columns, and which rows each lists in which order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stead import Overview, Task, TrashItem, Workspace, WorkspaceKind
from stead.desktopnode.apps.dashboard.rows import (
    CallingHeading,
    HostHeading,
    PendingRow,
    ProjectHeading,
    Row,
    TrashRow,
    WorkRow,
    needed_since,
)
from stead.desktopnode.apps.shared import wording

Groups = dict[Row | None, list[Row]]  # the rows under each heading, or under none


class Column(NamedTuple):
    title: str
    width: int
    share: int = 0  # of the room that is left over
    shown_at: range = range(10_000)  # these widths of the table


class Page(NamedTuple):
    title: str
    columns: tuple[Column, ...]
    when_empty: str


_NAME, _HOST, _PROJECT = Column("NAME", 16, 4), Column("HOST", 7, 1), Column("PROJECT", 8, 1)
_ROOMY, _WIDE, _WIDEST = (range(least, 10_000) for least in (96, 130, 150))
_STATE = (
    Column("ATTENTION", 12),
    Column("STATUS", 13, 2),
    Column("CHANGES", 11),
    Column("BASE", 7, 0, _ROOMY),
    Column("NOTES", 12, 8, range(_WIDE.start)),
    Column("CONFLICTS", 10, 2, _WIDE),
    Column("RUNNING", 13, 1, _WIDE),
    Column("BRANCH", 12, 2, _WIDEST),
    Column("MESSAGE", 20, 8, _WIDE),
)
_NO_WORK = "No tasks yet. Press n to make one."

PROJECTS = Page("Projects", (_NAME, _HOST, *_STATE), _NO_WORK)
HOSTS = Page("Hosts", (_NAME, _PROJECT, *_STATE), _NO_WORK)
TRASH = Page(
    "Trash",
    (Column("NAME", 16, 2), Column("KIND", 9), _PROJECT, _HOST, Column("DELETED", 8), Column("STATE", 20, 3)),
    "The trash is empty, and no delete is pending.",
)
PAGES = (PROJECTS, HOSTS, TRASH)


def groups(page: Page, overview: Overview, trash: Sequence[TrashItem], wanted: str) -> Groups:
    """Every word of `wanted` must occur in a row, in any letter case."""
    words = wanted.casefold().split()

    def admits(*facts: str | None) -> bool:
        text = " ".join(filter(None, facts)).casefold()
        return all(word in text for word in words)

    if page is TRASH:
        pending = sorted(overview.pending.items(), key=lambda each: (not each[1].has_failed, each[1].since))
        rows: list[Row] = [PendingRow(key) for key, each in pending if admits(each.name, each.kind, each.host)]
        held = (each for each in trash if (each.host, each.id) not in overview.pending)
        rows += [TrashRow(each) for each in held if admits(each.name, each.project, each.host, each.branch)]
        return {None: rows}
    found: defaultdict[str | None, list[Row]] = defaultdict(list)
    calling = []
    for _, row, task, workspace in sorted(_work(overview), key=lambda each: each[0]):
        if (owner := workspace or task) and (not words or admits(*searched(task, workspace))):
            if since := needed_since(workspace):
                calling.append((since, row))
            else:
                found[owner.host if page is HOSTS else (task or owner).project_id].append(row)
    first: Groups = {CallingHeading(): [row for _, row in sorted(calling, key=lambda each: each[0])]} if calling else {}
    if page is HOSTS:
        hosts = sorted({*overview.hosts, *filter(None, found)}, key=lambda name: (name != "local", name))
        return first | {HostHeading(name): found[name] for name in hosts if found[name] or admits(name)}
    projects = sorted(overview.projects.values(), key=lambda project: project.name.casefold())
    listed: Groups = first | {
        ProjectHeading(each.id): rows for each in projects if (rows := found.pop(each.id, [])) or admits(each.name)
    }
    # Until its project's event arrives, a row is listed with those that have none.
    return listed | ({ProjectHeading(None): [row for rows in found.values() for row in rows]} if found else {})


def searched(task: Task | None, workspace: Workspace | None) -> tuple[str | None, ...]:
    facts = (task.name, task.project) if task else ()
    if workspace is None:
        return facts
    state: tuple[str, ...] = (
        wording.status_words(task, workspace),
        wording.branch(workspace.git),
        wording.running(workspace),
    )
    state += (workspace.attention.state if workspace.attention else "",)
    return (*(facts or (workspace.name, workspace.project)), workspace.host, *state)


def placement(workspace: Workspace | None) -> object:
    """All of a workspace that decides where it is listed. While this stays the same, a change only needs drawing."""
    return workspace and (
        workspace.name,
        workspace.project_id,
        workspace.tasks,
        workspace.kind,
        needed_since(workspace),
        len(workspace.tasks) > 1 and [each.attention for each in workspace.processes],  # each task has its own place
    )


def _work(overview: Overview) -> Iterator[tuple[tuple[object, ...], Row, Task | None, Workspace | None]]:
    """Each with its sort key first: a project's own checkout, and then by name."""
    for task in overview.tasks.values():
        if workspace := overview.workspace_of(task):
            key = (workspace.host, workspace.id)
            yield (True, task.name.casefold(), task.id), WorkRow(task.id, key), task, workspace
        elif not task.archived_at:
            yield (True, task.name.casefold(), task.id), WorkRow(task.id, None), task, None
    for key, workspace in overview.workspaces.items():
        if not any(task.id in overview.tasks for task in workspace.tasks):
            order = (workspace.kind is WorkspaceKind.WORKTREE, workspace.name.casefold(), workspace.id)
            yield order, WorkRow(None, key), None, workspace
