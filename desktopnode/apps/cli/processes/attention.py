"""`seen` and `report`, and what `wait --attention` does."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

import stead
from stead import AttentionState, DesktopNode, Process
from stead._hooks import run_hook
from stead._reporting import read_message
from stead.desktopnode.apps.cli.common import NAME_HELP, find_workspace, refresh
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.processes.names import find_target, task_named
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

app = Commands()


class Reported(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    FINISHED = "finished"
    SAID = "said"
    HOOK = "hook"


@app.command("stead seen fix-login", "stead seen docs tests/dev")
def seen(
    desk: DesktopNode, names: Annotated[list[str], typer.Argument(metavar="NAME...", help=f"Or a process. {NAME_HELP}")]
) -> None:
    """Clear the mark of a task that has finished or failed."""
    targets = [(name, find_target(desk, name)) for name in names]
    refresh(desk, sorted({target.host for _, target in targets}))
    keys: dict[tuple[str, str], None] = {}
    cleared = 0
    for name, target in targets:
        task = None if isinstance(target, Process) else task_named(desk, name, target)
        cleared += desk.attention.mark_seen((task or target).id)
        keys[target.host, target.workspace_id if isinstance(target, Process) else target.id] = None
    workspaces = desk.workspaces.get_many(keys)
    output.result(workspaces, lambda: output.say(f"Cleared {wording.counted(cleared, 'mark')}."))
    for each in workspaces:
        if each.attention and each.attention.state is AttentionState.WAITING:
            output.say(f"{each.name} is waiting, which only input ends: {pasteable('stead attach', each.name)}")


@app.command(
    'stead report waiting "Which database?"', "stead report finished", "stead report said --role assistant < answer.txt"
)
def report(
    state: Annotated[
        Reported, typer.Argument(metavar="STATE", help="working, waiting or finished; said, for a message; or hook.")
    ],
    text: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]", help="What to show with it.")] = None,
    role: Annotated[
        str | None, typer.Option("--role", metavar="ROLE", help="Who said it, such as user or assistant.")
    ] = None,
    session: Annotated[str, typer.Option(metavar="ID", help="With said: the agent's own id, for resuming.")] = "",
) -> None:
    """From inside a process, say whether it needs a person, or what was said.

    `said` reads a message from standard input, and `hook` what Claude Code or Codex gives a hook.
    """
    if (state is Reported.SAID) != (role is not None) or (session and role is None):
        raise typer.BadParameter("said needs --role, and only said takes --role and --session.")
    if role is not None:
        stead.report_said(role, " ".join(text) if text else read_message(), session=session)
    elif state is Reported.HOOK:
        run_hook()
        return
    else:
        stead.report(state.value, " ".join(text or ()))
    output.result({"state": state.value})


def wait_for_attention(desk: DesktopNode, names: Sequence[str], timeout_s: float | None) -> None:
    given = {}
    for name in names:
        place = find_workspace(desk, name)
        given[next((task.id for task in place.tasks if task.name == name and len(place.tasks) > 1), place.id)] = name
    workspace = desk.attention.wait(*given, timeout_s=timeout_s)
    callers = [each.agent_of for each in workspace.processes if each.attention == workspace.attention]
    name = next(given[key] for key in (*callers, workspace.id, *(task.id for task in workspace.tasks)) if key in given)
    name = workspace.name if name == "." else name
    if not output.wants_json():
        output.say(f"{name}: {wording.attention_in_full(workspace)}")
    output.result_text(workspace, name)
