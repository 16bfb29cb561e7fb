"""`stead task`. These work with every host away."""

from typing import Annotated

import typer

from stead import DesktopNode, Task, TaskStatus
from stead.desktopnode.apps.cli import deleting
from stead.desktopnode.apps.cli.common import Name, ProjectOption, project_id_of
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.new import new
from stead.desktopnode.apps.shared import output, wording

app = Commands()
commands = app.group(
    "task", "Tasks.", 'stead task status "fix login" review', 'stead task rename "fix login" "fix sign-in"'
)

commands.command()(new)
commands.command()(deleting.rm)

_HEADERS = ("TASK", "PROJECT", "HOST", "STATUS", "CREATED", "ARCHIVED", "ID")


@commands.command()
def ls(
    desk: DesktopNode,
    project: ProjectOption = None,
    archived: Annotated[bool, typer.Option("--archived", "--all", help="Include archived tasks.")] = False,
) -> None:
    """List the tasks."""
    tasks = desk.tasks.list(project_id_of(desk, project), archived=archived)
    output.result_table(tasks, _HEADERS, map(_row, tasks))


@commands.command()
def show(desk: DesktopNode, name: Name) -> None:
    """Show one task."""
    _print_one(desk.tasks.find(name))


@commands.command()
def rename(desk: DesktopNode, name: Name, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")]) -> None:
    """Rename a task. Its branch and folder keep their names."""
    _print_one(desk.tasks.rename(desk.tasks.find(name).id, new_name))


@commands.command()
def status(desk: DesktopNode, name: Name, to: Annotated[TaskStatus, typer.Argument(case_sensitive=False)]) -> None:
    """Set a task's status."""
    _print_one(desk.tasks.set_status(desk.tasks.find(name).id, to))


@commands.command()
def archive(desk: DesktopNode, name: Name) -> None:
    """Hide a task from `stead ls` and `stead task ls`. Its worktree stays."""
    _print_one(desk.tasks.archive(desk.tasks.find(name).id))


@commands.command()
def unarchive(desk: DesktopNode, name: Name) -> None:
    """Bring an archived task back."""
    _print_one(desk.tasks.unarchive(desk.tasks.find(name).id))


def _print_one(task: Task) -> None:
    output.result_table(task, _HEADERS, [_row(task)])


def _row(task: Task) -> tuple[output.Cell, ...]:
    return (
        task.name,
        task.project,
        task.host or "",
        task.status.value,
        wording.age(task.created_at),
        wording.age(task.archived_at) if task.archived_at else "",
        output.Styled(task.id[:8], "dim"),
    )
