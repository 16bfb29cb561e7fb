"""`run`, `ps`, `logs`, `attach`, `wait` and `stop`."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

import typer

from stead import DesktopNode, Output, Process, ProcessStatus, SteadError
from stead.desktopnode.apps.cli.common import (
    AgentOption,
    Cached,
    HostOption,
    Name,
    Prompt,
    find_workspace,
    mention_absent_hosts,
    open_desk,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.fitting import Column, print_fitted, shortened
from stead.desktopnode.apps.cli.processes.names import Target, Within, find_all, find_current, find_process, task_named
from stead.desktopnode.apps.cli.processes.running import exit_code_of, join_here, run_command
from stead.desktopnode.apps.shared import escapes, output, relay, wording
from stead.desktopnode.apps.shared.output import Cell, Styled

app = Commands()

_STYLES = {ProcessStatus.RUNNING: "green", ProcessStatus.FAILED: "red", ProcessStatus.LOST: "yellow"}
_COMMAND_CHARS = 60
_WAIT_HELP = (
    "A process, a workspace, or a workspace and its process. With --attention, workspaces. Default: the one here."
)


@app.command(
    "stead run fix-login -- make test",
    "stead run fix-login --detach --script dev",
    "stead run fix-login --script test -- -k login",
    "git diff | stead run buildbox:review -- git apply",
)
def run(
    name: Name,
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="What to run.")] = None,
    script: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run this script of .stead.toml, with COMMAND as its arguments.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Leave it running, and print its name.")] = False,
    env: Annotated[
        list[str] | None, typer.Option("--env", "-e", metavar="K=V", help="K alone passes yours on.")
    ] = None,
    called: Annotated[str | None, typer.Option("--name", metavar="TEXT", help="What to call the process.")] = None,
    as_agent: Annotated[bool, typer.Option("--as-agent", help="Make it the task's agent.")] = False,
    agent: AgentOption = None,
    prompt: Prompt = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the task's last agent.")] = False,
    no_setup: Annotated[bool, typer.Option("--no-setup", help="Go ahead without the setup script.")] = False,
    no_terminal: Annotated[bool, typer.Option("--no-terminal", "-T", help="Give it pipes, not a terminal.")] = False,
    no_input: Annotated[bool, typer.Option("--no-input", "-n", help="Do not pass standard input on.")] = False,
) -> None:
    """Run a command in a workspace, and exit with its code.

    The command runs without a shell. It gets a terminal if you are at one, or with --detach. With a stream redirected
    it gets pipes: then Ctrl-C is passed on, and a second Ctrl-C or a closed output stops it. It goes on if `stead run`
    itself is killed. A host that goes away is waited for, 60 seconds or at a terminal 10 minutes.

    With --json, output comes as lines with stream, text and next_offset, and the last line is the process.
    """
    as_agent = as_agent or resume or agent is not None or prompt is not None
    if not (command or as_agent) and script is None:
        raise typer.BadParameter("Give -- COMMAND or --script NAME.")
    variables = dict(map(_variable, env or []))
    with open_desk() as desk:
        exit_code = run_command(
            desk,
            workspace := find_workspace(desk, name),
            command or [],
            skip_setup=no_setup,
            script=script,
            name=called,
            env=variables,
            agent_of=(task_named(desk, name, workspace) or desk.tasks.find(name)).id if as_agent else None,
            agent=agent,
            prompt=prompt,
            resume=resume,
            detach=detach,
            no_terminal=no_terminal,
            no_input=no_input,
        )
    raise typer.Exit(exit_code)


def _variable(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not (equals or key in os.environ):
        raise typer.BadParameter(f"--env takes K=V, or the name of a variable that is set; {key!r} is neither.")
    return key, value if equals else os.environ[key]


@app.command("stead ps", "stead ps fix-login --json")
def ps(
    desk: DesktopNode,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this workspace's.")] = None,
    cached: Cached = False,
    host: HostOption = None,
) -> None:
    """List processes, with their exit codes and when they last wrote."""
    workspace = (desk.workspaces.find(name) if cached else find_workspace(desk, name)) if name else None
    if host := (workspace.host if workspace else host):
        desk.hosts.require(host)
    if not cached:
        refresh(desk, [host] if host else None)
    processes = desk.processes.list(workspace.id if workspace else None, host=host)
    workspaces = desk.workspaces.get_many({(process.host, process.workspace_id) for process in processes})
    names = {workspace.id: workspace.name for workspace in workspaces}
    # Those of a deleted project are kept only for its restore.
    processes = [process for process in processes if process.is_live or process.workspace_id in names]
    if output.wants_json():
        output.print_json(processes)
    elif processes:
        _print_processes(processes, names, {each.name for each in desk.hosts.list() if each.reachable})
    else:
        output.say("No processes. Start one with: stead run NAME -- COMMAND")
    mention_absent_hosts(desk, host)


def _print_processes(processes: Sequence[Process], names: dict[str, str], reachable: set[str]) -> None:
    def cells(cell: Callable[[Process], Cell]) -> list[Cell]:
        return [*map(cell, processes)]

    def status(process: Process) -> Cell:
        return Styled("removing" if process.delete_pending else process.status.value, _STYLES.get(process.status, ""))

    def attention(process: Process) -> Cell:
        return Styled(*wording.told(process.attention, is_current=process.host in reachable))

    def command(process: Process) -> Cell:
        text = f"script {process.script}" if process.script else shlex.join(process.command)
        return Styled(shortened(text, _COMMAND_CHARS), "dim")

    print_fitted(
        [
            Column("NAME", cells(_name_cell), 0, 12, 18, keeps_end=True),
            Column("WORKSPACE", cells(lambda each: names.get(each.workspace_id, "(gone)")), 0, 12, 16, keeps_end=True),
            Column("STATUS", cells(status), 0),
            Column("EXIT", cells(lambda each: "" if each.exit_code is None else str(each.exit_code)), 0),
            Column("ATTENTION", cells(attention), 0),
            Column("STARTED", cells(lambda each: wording.age(each.started_at)), 3),
            Column("LAST OUTPUT", cells(lambda each: wording.age(each.last_output_at)), 1),
            Column("COMMAND", cells(command), 2, 12, 12),
        ]
    )


def _name_cell(process: Process) -> str:
    return (
        ("" if process.host == "local" else f"{process.host}:")
        + process.name
        + (" (agent)" if process.agent_of else "")
    )


@app.command("stead logs -f dev", "stead logs fix-login setup", "stead logs dev --offset -2000")
def logs(
    desk: DesktopNode,
    name: Target = ".",
    within: Within = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the process ends.")] = False,
    offset: Annotated[int, typer.Option(metavar="BYTES", help="Begin there; if negative, that far from the end.")] = 0,
) -> None:
    """Print what a process wrote.

    A task's name alone means its agent, or else what it is running or ran last.
    """
    process = find_process(desk, name, within)
    log_filter = escapes.LogFilter(from_terminal=process.terminal, to_terminal=os.isatty(relay.STDOUT))

    def print_text(stretch: Output) -> None:
        relay.mention_gap(stretch)
        is_last = stretch.end >= stretch.written and (stretch.ended or not follow)
        relay.write_all(relay.STDOUT, log_filter.feed(stretch.data, is_last=is_last))

    printer = relay.JsonPrinter() if output.wants_json() else print_text
    if follow:
        desk.attention.mark_seen(process.id)
        relay.show_output(desk, process, printer, offset, pace=False)
        with suppress(SteadError):  # its workspace may be gone by now
            desk.attention.mark_seen(desk.processes.wait(process.id, patience_s=0).id)
        return
    for number, stretch in enumerate(desk.processes.read_all(process.id, offset)):
        if number == 0:
            desk.attention.mark_seen(process.id)  # before a reader such as `head` can leave
        printer(stretch)


@app.command("stead attach fix-login", "stead attach buildbox:vim")
def attach(desk: DesktopNode, name: Target = ".", within: Within = None) -> None:
    """Give this terminal to a process. Ctrl-] detaches and leaves it running.

    Several people can attach, and the size is that of the last to attach or resize. A program that suspends itself on
    Ctrl-Z is continued, since no shell stands behind it. From a process with pipes, only text and colours reach your
    terminal.
    """
    raise typer.Exit(join_here(desk, find_process(desk, name, within)))


@app.command("stead wait fix-login", "stead wait make --timeout 600", "stead wait api docs --attention")
def wait(
    desk: DesktopNode,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=_WAIT_HELP)] = None,
    attention: Annotated[bool, typer.Option("--attention", help="Print the first NAME that needs a person.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, max=1e9, help="Give up then.")] = None,
) -> None:
    """Wait for a process, or all that a workspace is running, and exit with the first code that is not 0."""
    name, *others = names or ["."]
    if attention:
        from stead.desktopnode.apps.cli.processes.attention import wait_for_attention

        wait_for_attention(desk, [name, *others], timeout)
        return
    if len(others) > 1:
        raise typer.BadParameter("Give NAME [PROCESS], or several names with --attention.")
    processes = find_current(desk, name, next(iter(others), None))
    deadline = None if timeout is None else time.monotonic() + timeout
    ended = [desk.processes.wait(each.id, deadline and max(0, deadline - time.monotonic())) for each in processes]
    deciding = next((process for process in ended if process.exit_code != 0), ended[-1])
    exit_code = exit_code_of(deciding)
    output.result(deciding)
    raise typer.Exit(exit_code)


@app.command("stead stop dev", "stead stop fix-login")
def stop(
    desk: DesktopNode,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A process, or a workspace for all of its processes.")],
    within: Within = None,
    grace: Annotated[float, typer.Option(metavar="SECONDS", min=0, max=3600, help="From TERM to KILL.")] = 5.0,
) -> None:
    """Stop a process and all that it started."""
    processes = find_all(desk, name, within)
    with output.progress("Stopping"):
        stopped = desk.processes.stop(*(process.id for process in processes), grace_s=grace)
    names = ", ".join(process.name for process in processes if process.is_live)
    output.result(stopped, lambda: output.say(f"Stopped {names}." if names else "Nothing is running."))
