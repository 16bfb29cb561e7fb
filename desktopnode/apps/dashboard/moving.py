"""Moves a task to another host."""

from stead import Task, Workspace
from stead.desktopnode.apps.dashboard.dialogs import Question
from stead.desktopnode.apps.dashboard.rows import Row, presence
from stead.desktopnode.apps.dashboard.shipping import equip
from stead.desktopnode.apps.dashboard.text import line, stacked
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import outcomes, wording


async def move(bench: Workbench, row: Row) -> None:
    if (task := row.task(bench.overview)) is None:
        bench.tell("Select a task to move.")
    elif workspace := bench.idle_workspace(row, "move"):
        bench.begin(_move(bench, task, workspace), f"Moving {task.name} did not finish")


async def _move(bench: Workbench, task: Task, workspace: Workspace) -> None:
    if (host := await _choose_host(bench, task)) is None:
        return
    plan = await bench.desk.moving.preview(task.id, host)
    facts = stacked(
        line("Its commits, files and checkpoints go along. The old worktree goes to the trash, if Stead made it."),
        *(line((each, "yellow")) for each in outcomes.before_moving(plan, host)),
    )
    if not await bench.ask(Question(f"Move {task.name} to {host}?", facts, "move")):
        return
    with bench.progress(workspace, "moving") as on_stage:
        if not await equip(bench, await bench.desk.projects.require(task.project_id), host, on_stage):
            return
        moved = await bench.desk.moving.move(
            task.id,
            host,
            stop_processes=bool(plan.stopped),
            on_stage=on_stage,
            on_progress=lambda done, total: on_stage(wording.share_of(done, total)),
        )
    await bench.report("Move", outcomes.moved_in_words(moved))


async def _choose_host(bench: Workbench, task: Task) -> str | None:
    if not (others := [host for name, host in sorted(bench.overview.hosts.items()) if name != task.host]):
        bench.tell("There is no other host to move it to.")
        return None
    options = [line(host.name, (f"  {presence(host)}", "dim")) for host in others]
    index = await bench.choose(f"Move {task.name} where?", options)
    return None if index is None else others[index].name
