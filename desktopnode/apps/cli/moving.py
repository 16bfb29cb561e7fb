"""`move`."""

from typing import Annotated

import typer

from stead import DesktopNode
from stead.desktopnode.apps.cli import cloning
from stead.desktopnode.apps.cli.common import Name, Yes, confirm, mention_setup
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import outcomes, output, wording
from stead.messages.hints import pasteable

app = Commands()


@app.command('stead move "fix login" --to buildbox', "stead move . --to local --yes")
def move(
    desk: DesktopNode,
    name: Name,
    to: Annotated[str, typer.Option(metavar="HOST", help="The host that it goes to.")],
    no_setup: Annotated[bool, typer.Option("--no-setup", help="Do not activate it or run its setup.")] = False,
    yes: Yes = False,
) -> None:
    """Move a task to another host, with its commits, index, files and checkpoints."""
    task = desk.tasks.find(name)
    with output.progress("Looking"):
        plan = desk.moving.preview(task.id, to)
    if facts := [*outcomes.before_moving(plan, to)]:
        confirm("\n".join(facts), f"Move {task.name}?", yes=yes)
    project = desk.projects.require(task.project_id)
    if plan.needs_clone:
        project = cloning.clone(desk, project, to)
    if to not in ("local", task.host):
        cloning.offer_files(desk, project, to)
    with output.progress(f"Moving {task.name} to {to}") as on_stage:
        moved = desk.moving.move(
            task.id,
            to,
            stop_processes=yes or bool(plan.stopped),
            activate=not no_setup,
            on_stage=on_stage,
            on_progress=lambda done, total: on_stage(wording.share_of(done, total)),
        )
    for sentence in outcomes.moved_in_words(moved):
        output.say(output.printable(sentence))
    mention_setup(moved.workspace)
    if moved.from_host and (last := desk.agents.conversation(task.id)) and last.command:
        output.say(f"To start its agent there: {pasteable('stead run', task.name, resume=True)}")
    output.result_text(moved, moved.workspace.path)
