"""`stead task`. These work with every host away."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from stead import DesktopNode, Task, TaskStatus
from stead.desktopnode.apps.cli import deleting, workspaces
from stead.desktopnode.apps.cli.common import Json, Name, ProjectOption, group, open_desk
from stead.desktopnode.apps.shared import output, wording

app = typer.Typer()
commands = group("Tasks.", 'stead task status "fix login" review', 'stead task rename "fix login" "fix sign-in"')
app.add_typer(commands, name="task")

commands.command("new")(workspaces.new)
commands.command("rm")(deleting.rm)


@commands.command()
def ls(
    project: ProjectOption = None,
    archived: Annotated[bool, typer.Option("--archived", "--all", help="Include archived tasks.")] = False,
    as_json: Json = False,
) -> None:
    """List the tasks."""
    with open_desk() as desk:
        tasks = desk.tasks.list(desk.projects.find(project).id if project else None, archived=archived)
        output.print_json(tasks) if as_json else _print(tasks)


@commands.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show one task."""
    _with_task(name, as_json, lambda desk, task: task)


@commands.command()
def rename(name: Name, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")], as_json: Json = False) -> None:
    """Rename a task. Its branch and folder keep their names."""
    _with_task(name, as_json, lambda desk, task: desk.tasks.rename(task.id, new_name))


@commands.command()
def status(name: Name, to: Annotated[TaskStatus, typer.Argument(case_sensitive=False)], as_json: Json = False) -> None:
    """Set a task's status."""
    _with_task(name, as_json, lambda desk, task: desk.tasks.set_status(task.id, to))


@commands.command()
def archive(name: Name, as_json: Json = False) -> None:
    """Hide a task from `stead task ls`. Its worktree stays."""
    _with_task(name, as_json, lambda desk, task: desk.tasks.archive(task.id))


@commands.command()
def unarchive(name: Name, as_json: Json = False) -> None:
    """Bring an archived task back."""
    _with_task(name, as_json, lambda desk, task: desk.tasks.unarchive(task.id))


def _with_task(name: str, as_json: bool, act: Callable[[DesktopNode, Task], Task]) -> None:
    with open_desk() as desk:
        task = act(desk, desk.tasks.find(name))
        output.print_json(task) if as_json else _print([task])


def _print(tasks: list[Task]) -> None:
    output.print_table(
        ("TASK", "PROJECT", "HOST", "STATUS", "CREATED", "ARCHIVED", "ID"),
        (
            (
                task.name,
                task.project,
                task.host or "",
                task.status.value,
                wording.age(task.created_at),
                wording.age(task.archived_at) if task.archived_at else "",
                output.Styled(task.id[:8], "dim"),
            )
            for task in tasks
        ),
    )
