"""What the commands share: their common options, opening the desktop, and asking first."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from stead import DesktopNode, NeedsConfirmation, NotFound, SetupState, Workspace, WorkspaceStatus
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import printable, progress, say
from stead.messages.hints import pasteable, quoted

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Cached = Annotated[bool, typer.Option("--cached", help="Show what is already known, without asking any host.")]
HostOption = Annotated[str | None, typer.Option("--host", metavar="HOST", help="The host.")]
OnOption = Annotated[
    str | None,
    typer.Option("--on", metavar="HOST", help="Use the repository there. By default this machine's, else the task's."),
]
ProjectOption = Annotated[str | None, typer.Option("--project", "-p", metavar="PROJECT", help="The project.")]
AgentOption = Annotated[
    str | None, typer.Option("--agent", metavar="AGENT", help="A named agent: claude, codex or yours.")
]
Prompt = Annotated[str | None, typer.Option("--prompt", metavar="TEXT", help="The first thing to tell the agent.")]
NAME_HELP = "A task, branch, path or id. Narrow it as host:project/name."
Name = Annotated[str, typer.Argument(metavar="NAME", help=NAME_HELP)]

_LARGE_TRASH_BYTES = 2 * 10**9


def open_desk(*, stays: bool = False) -> DesktopNode:
    """A short command contacts only the hosts that it needs. One that stays follows them all and runs automations."""
    #: Reads STEAD_AUTOSTART: With `0`, the command never starts a host on this machine.
    return DesktopNode.open(local_host=os.environ.get("STEAD_AUTOSTART") != "0", connect=stays, run_automations=stays)


def refresh(desk: DesktopNode, hosts: list[str] | None = None) -> None:
    with progress("Asking the hosts"):
        desk.refresh(hosts)


def mention_absent_hosts(desk: DesktopNode, only: str | None = None) -> None:
    for host in desk.hosts.list():
        if only in (None, host.name) and (sentence := wording.absence(host)):
            say(sentence)


def mention_trash_size(desk: DesktopNode) -> None:
    """Says nothing until the trash has grown large."""
    if (total := desk.trash.total_bytes()) >= _LARGE_TRASH_BYTES:
        say(f"The trash holds {wording.size(total)}. To see what: stead trash")


def mention_setup(workspace: Workspace) -> None:
    if workspace.setup is SetupState.NEEDS_TRUST and workspace.problem:
        say(f"{workspace.problem} Review it, then: {pasteable('stead trust', workspace.name)}")
        return
    if workspace.setup is SetupState.NEEDS_TRUST:
        say(f"Its setup awaits your approval: {pasteable('stead trust', workspace.name)}")
    elif workspace.setup is SetupState.RUNNING:
        say("It is being set up; commands will wait for that.")
    if workspace.problem:
        say(workspace.problem)


def mention_problems(lines: Sequence[str], limit: int) -> None:
    """Each line is about one workspace."""
    for line in lines[:limit]:
        say(line)
    if len(lines) > limit:
        say(f"... and {len(lines) - limit} more. See each with: stead show NAME")


def find_workspace(desk: DesktopNode, name: str) -> Workspace:
    """From the mirror, asking the hosts only if that is plainly behind, as for a worktree just made or moved."""
    try:
        workspace = desk.workspaces.find(name)
    except NotFound:
        refresh(desk)
        return desk.workspaces.find(name)
    if workspace.host == "local" and os.path.isdir(workspace.path) == (workspace.status is WorkspaceStatus.MISSING):
        refresh(desk, [workspace.host])
        return desk.workspaces.get(workspace.id, host=workspace.host) or desk.workspaces.find(name)
    return workspace


def latest(desk: DesktopNode, workspace: Workspace) -> Workspace:
    """As the mirror has it now, or as it was if it has gone."""
    return desk.workspaces.get(workspace.id, host=workspace.host) or workspace


def project_id_of(desk: DesktopNode, name: str | None) -> str | None:
    """For `--project` as a filter."""
    return desk.projects.find(name).id if name else None


def follows_dashes(last_words: Sequence[str]) -> bool:
    """Whether `--` came before them on the command line, which the parser does not tell."""
    return "--" in sys.argv[: -len(last_words)]


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def agrees(facts: str, question: str) -> bool:
    say(facts)
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm(facts: str, question: str, *, yes: bool) -> None:
    """Returns only if the user agrees."""
    if yes:
        return
    if not can_ask():
        arguments = sys.argv[1:]
        arguments.insert(arguments.index("--") if "--" in arguments else len(arguments), "--yes")
        raise NeedsConfirmation(
            f"{facts}\nThere is no terminal to ask at.", hint=" ".join(["stead", *map(quoted, arguments)])
        )
    if not agrees(facts, question):
        say("Nothing was changed.")
        raise typer.Exit(1)
