"""`stead host`."""

from typing import Annotated

import typer

from stead import PRESENCES, DesktopNode, Host
from stead.desktopnode.apps.cli.common import Cached, Yes, confirm, refresh
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording

app = Commands()
commands = app.group("host", "The machines that hold workspaces.", "stead host add buildbox", "stead host ls")

HostName = Annotated[str, typer.Argument(metavar="HOST")]


@commands.command()
def add(desk: DesktopNode, name: HostName) -> None:
    """Add a host that serves the broker in STEAD_NATS_URL. One that you were granted is there already."""
    with output.progress(f"Asking {name}"):
        host = desk.hosts.add(name)
    output.result(host, lambda: _print([host]))
    if not host.reachable:
        output.say(f"Added, though it does not answer yet. On that machine: stead-host serve --name {name}")


@commands.command()
def ls(desk: DesktopNode, cached: Cached = False) -> None:
    """List the hosts, and whether each can be reached."""
    if not cached:
        refresh(desk)
    hosts = desk.hosts.list()
    output.result(hosts, lambda: _print(hosts))


@commands.command()
def forget(desk: DesktopNode, name: HostName, yes: Yes = False) -> None:
    """Drop what is known of a host, and its pending deletes. Nothing on the host is touched, and tasks stay."""
    desk.hosts.require(name)
    if pending := desk.resources.pending(name):
        facts = f"{wording.counted(len(pending), 'pending delete')} on {name} would never be carried out."
        confirm(facts, "Forget it?", yes=yes)
    desk.hosts.forget(name)
    output.say(f"Forgot {name}. To undo: stead host add {name}")
    output.result({"name": name})


@commands.command()
def stop(desk: DesktopNode) -> None:
    """End this machine's host node. Workspace processes live on, and the next command that needs it starts it."""
    with output.progress("Stopping"):
        stopped = desk.hosts.stop_local()
    output.say("Stopped the local host." if stopped else "The local host was not running.")
    output.result({"stopped": stopped})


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
