"""Starts a command for `run` and `new`, and stays with it in the foreground."""

import os
import signal
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import typer

from stead import DesktopNode, NeedsTrust, NotFound, Process, ProcessFailed, ProcessStatus, SteadError, Workspace
from stead.desktopnode.apps.cli.approving import approving
from stead.desktopnode.apps.cli.common import refresh
from stead.desktopnode.apps.cli.processes.names import handle_for_scripts, setup_steps, shortest_name
from stead.desktopnode.apps.cli.subfolder import subfolder_here
from stead.desktopnode.apps.shared import output, relay
from stead.desktopnode.apps.shared.terminal import DETACH_KEY, attach, described, has_terminal, terminal_size
from stead.messages.hints import pasteable

_INTERRUPTED = 130
_NEVER_STARTED = 125


def run_command(
    desk: DesktopNode,
    workspace: Workspace,
    command: list[str],
    *,
    skip_setup: bool,
    script: str | None = None,
    name: str | None = None,
    env: dict[str, str] | None = None,
    agent_of: str | None = None,
    agent: str | None = None,
    prompt: str | None = None,
    resume: bool = False,
    detach: bool = False,
    prints_process: bool = True,
    no_terminal: bool = False,
    no_input: bool = False,
    starter: Callable[..., Process] | None = None,
    earlier_ids: Collection[str] = (),
    on_started: Callable[[], None] = lambda: None,
) -> int:
    """Returns the code to exit with.

    A `starter` knows what to run, and is told only how. If it gives one of `earlier_ids`, that is somebody else's
    process: it is joined, and nothing that happens to this command ends it or its input.
    """
    is_interactive = has_terminal() and os.isatty(relay.STDERR) and not output.wants_json() and not no_input
    wants_terminal = not no_terminal and (detach or is_interactive)
    takes_input = not no_input and (detach or relay.may_read_input())
    if starter is None:
        # A script is written for the root, and a named agent finds its sessions by the folder that it starts in.
        subfolder = "" if script or not command else subfolder_here(desk, workspace)
        if agent_of:
            starter = partial(desk.agents.start, agent_of, command, agent=agent, prompt=prompt, resume=resume)
        else:
            starter = partial(desk.processes.start, workspace.id, command)
        starter = partial(starter, script=script, name=name, subfolder=subfolder)
    start = partial(
        starter,
        env=(described() if is_interactive else {}) | (env or {}),
        terminal=terminal_size() if wants_terminal else None,
        open_input=takes_input,
        followed=not detach,
        skip_setup=skip_setup,
    )
    process = _start_asking(desk, workspace, start)
    on_started()
    if agent_of and not process.agent_of:
        output.say(f"Host {process.host} runs an older Stead, which knows no agents and cannot tell who needs you.")
    if agent_of and resume and (talk := desk.agents.conversation(agent_of)) and talk.lacks_session:
        output.say(f"{talk.title} has reported no session on this host, so it begins anew.")
    if detach:
        return _report_detached(desk, process, prints_process)
    if process.id in earlier_ids:
        return join_here(desk, process)
    try:
        return _stay_with(desk, process, takes_input)
    except BrokenPipeError:
        desk.processes.stop(process.id)
        raise
    except KeyboardInterrupt:
        output.say(f"Stopping {process.name}.")
        desk.processes.stop(process.id)
        return _INTERRUPTED


def never_started(process: Process) -> bool:
    return process.exit_code == _NEVER_STARTED and bool(process.problem)


def exit_code_of(process: Process) -> int:
    """The code to pass on. An end that was not the command's own doing is raised."""
    if process.exit_code is None or never_started(process):
        cause = "was lost" if process.exit_code is None else "did not start"
        raise ProcessFailed(f"{process.name} {cause}. {process.problem}", hint=f"stead ps {process.workspace_id[:8]}")
    if process.problem:
        output.say(f"stead: {process.problem}")
    return process.exit_code


def join_here(desk: DesktopNode, process: Process) -> int:
    """For a process that is already there. Returns the code to exit with."""
    desk.hosts.catch_up(process.host)
    desk.attention.mark_seen(process.id)
    if not output.wants_json():
        return _attach_here(desk, process)
    relay.forward_input(desk, process, close_at_end=False)
    relay.show_output(desk, process, relay.JsonPrinter(), 0, pace=False)
    exit_code = exit_code_of(process := _seen_to_its_end(desk, process))
    output.print_json(process)
    return exit_code


def _attach_here(desk: DesktopNode, process: Process, *, from_start: bool = False) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the terminal is put right
    if attach(desk, process, from_start=from_start):
        return exit_code_of(_seen_to_its_end(desk, process))
    desk.attention.mark_seen(process.id)
    output.say(f"\nDetached; it keeps running. To return: {pasteable('stead attach', shortest_name(desk, process))}")
    return 0


def _seen_to_its_end(desk: DesktopNode, process: Process) -> Process:
    ended = desk.processes.wait(process.id)
    desk.attention.mark_seen(process.id)
    return desk.processes.get(process.id) or ended


def _start_asking(desk: DesktopNode, workspace: Workspace, start: Callable[[], Process]) -> Process:
    def attempt() -> Process:
        with output.progress("Starting"):
            return start()

    try:
        return approving(desk, workspace.id, attempt)
    except typer.Exit:
        raise NeedsTrust("The scripts were not approved. --no-setup goes ahead without setup.") from None
    except NotFound:  # a host that has lost its registry learns of the workspace again
        refresh(desk, [workspace.host])
    return start()


def _not_started(desk: DesktopNode, process: Process) -> ProcessFailed:
    from stead.desktopnode.apps.shared import outcomes  # which loads the records of every other command

    message = outcomes.not_started_in_words(process)
    if task := desk.tasks.get(process.agent_of or ""):
        message += f"\nThe task {task.name} is there all the same, and can run the same agent again."
        return ProcessFailed(message, hint=pasteable("stead run", task.name, detach=True, resume=True))
    return ProcessFailed(message, hint="stead run --help")


def _report_detached(desk: DesktopNode, process: Process, prints_process: bool) -> int:
    if process.problem and not process.is_live:
        raise _not_started(desk, process)
    if not output.wants_json():
        when = "will start when setup is done" if process.status is ProcessStatus.STARTING else "started"
        name = shortest_name(desk, process)
        logs, attach = (pasteable(command, name) for command in ("stead logs -f", "stead attach"))
        output.say(f"It {when}. See it with: {logs}, or {attach} ({DETACH_KEY} detaches)")
    if prints_process:
        output.result_text(process, handle_for_scripts(desk, process))
    return 0


def _stay_with(desk: DesktopNode, process: Process, takes_input: bool) -> int:
    if process.status is ProcessStatus.STARTING:
        step = next((step.name for step in setup_steps(desk, process.workspace_id) if step.is_live), "setup")
        with output.progress(f"Waiting for {step} (stead logs -f {process.workspace_id[:8]} {step})"):
            desk.activation.wait(process.workspace_id)
    if process.terminal:
        return _attach_here(desk, process, from_start=True)
    if takes_input and process.is_live:
        relay.forward_input(desk, process, close_at_end=True)
    with relay.forwarding_interrupts(desk, process):
        exit_code = relay.show_output(
            desk, process, relay.JsonPrinter() if output.wants_json() else relay.print_streams, 0, pace=True
        )
    with suppress(SteadError):  # its workspace may be gone by now, and the code is known in any case
        process = desk.processes.wait(process.id, patience_s=0)
    if process.is_live and exit_code is not None:
        return exit_code
    exit_code = exit_code_of(process)
    output.result(process)
    return exit_code
