"""`stead host`."""

from __future__ import annotations

from typing import Annotated

import typer

from stead import PRESENCES, Host
from stead.desktopnode.apps.cli.common import Cached, Json, Yes, confirm, group, open_desk, refresh
from stead.desktopnode.apps.shared import output, wording

app = typer.Typer()
commands = group("The machines that hold workspaces.", "stead host add buildbox", "stead host ls")
app.add_typer(commands, name="host")

HostName = Annotated[str, typer.Argument(metavar="HOST")]


@commands.command()
def add(name: HostName, as_json: Json = False) -> None:
    """Add a host that serves the broker in STEAD_NATS_URL. One that you were granted is there already."""
    with open_desk() as desk:
        with output.progress(f"Asking {name}"):
            host = desk.hosts.add(name)
        output.print_json(host) if as_json else _print([host])
        if not host.reachable:
            output.say(f"Added, though it does not answer yet. On that machine: stead-host serve --name {name}")


@commands.command()
def ls(cached: Cached = False, as_json: Json = False) -> None:
    """List the hosts, and whether each can be reached."""
    with open_desk() as desk:
        if not cached:
            refresh(desk)
        hosts = desk.hosts.list()
        output.print_json(hosts) if as_json else _print(hosts)


@commands.command()
def forget(name: HostName, yes: Yes = False, as_json: Json = False) -> None:
    """Drop what is known of a host, and its pending deletes. Nothing on the host is touched, and tasks stay."""
    with open_desk() as desk:
        desk.hosts.require(name)
        if pending := desk.resources.pending(name):
            facts = f"{wording.counted(len(pending), 'pending delete')} on {name} would never be carried out."
            confirm(facts, "Forget it?", yes=yes)
        desk.hosts.forget(name)
        output.say(f"Forgot {name}. To undo: stead host add {name}")
        if as_json:
            output.print_json({"name": name})


@commands.command()
def stop(as_json: Json = False) -> None:
    """End this machine's host node. Workspace processes live on, and the next command that needs it starts it."""
    with open_desk() as desk:
        with output.progress("Stopping"):
            stopped = desk.hosts.stop_local()
        output.say("Stopped the local host." if stopped else "The local host was not running.")
        if as_json:
            output.print_json({"stopped": stopped})


def _print(hosts: list[Host]) -> None:
    output.print_table(
        ("HOST", "STATUS", "LAST SEEN", "WHY"),
        (
            (
                host.name,
                output.Styled(host.presence.value, wording.SEVERITY_STYLES[PRESENCES.severity(host.presence)]),
                "now" if host.reachable else wording.age(host.observed_at),
                host.problem
                or ("it starts when first needed" if host.name == "local" and not host.observed_at else ""),
            )
            for host in hosts
        ),
    )
