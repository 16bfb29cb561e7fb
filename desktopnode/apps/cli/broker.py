"""`stead broker` and `stead join`."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import stead
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output

if TYPE_CHECKING:
    from stead import BrokerStatus, Member

app = Commands()
commands = app.group(
    "broker",
    "The server through which desktops reach hosts on other machines.",
    "stead broker init --address hub.example.com",
    "stead broker invite host box > box.token",
    "stead broker invite desktop laptop --host box > laptop.token",
    "stead broker serve",
)

Role = Literal["host", "desktop"]
MemberName = Annotated[str, typer.Argument(metavar="NAME")]
Address = Annotated[str | None, typer.Option(metavar="HOST[:PORT]", help="Where members reach the broker.")]
Listen = Annotated[str | None, typer.Option(metavar="HOST[:PORT]", help="Where it listens, if not at that address.")]


@commands.command()
def init(address: Address = None, listen: Listen = None) -> None:
    """Set up a broker with TLS and no anonymous access. It is on loopback unless given an address."""
    status = stead.Broker().init(address, listen=listen)
    _print_status(status)
    output.say("Next: stead broker invite host NAME")


@commands.command()
def serve(address: Address = None, listen: Listen = None) -> None:
    """Run the broker in the foreground. A new address is remembered."""
    stead.Broker().serve(address, listen=listen, on_start=_print_status)


@commands.command()
def status() -> None:
    """Show where the broker is. Fails if it is not running."""
    found = stead.Broker().status()
    if found.pid is None:
        raise stead.BrokerError(f"The broker at {found.address} is not running.", hint="stead broker serve")
    _print_status(found)


@commands.command()
def ls() -> None:
    """List the members, and the hosts that each desktop may reach."""
    _print_members(stead.Broker().status().members)


@commands.command("stead broker invite host box", "stead broker invite desktop me --host box")
def invite(
    role: Annotated[Role, typer.Argument(metavar="host|desktop")],
    name: MemberName,
    hosts: Annotated[
        list[str] | None, typer.Option("--host", metavar="HOST", help="A host that this desktop may run commands on.")
    ] = None,
    address: Address = None,
    replace: Annotated[bool, typer.Option("--replace", help="End this member's earlier token.")] = False,
) -> None:
    """Print a token for one host or desktop. It is a secret, and cannot be shown again."""
    invitation = stead.Broker().invite(role, name, hosts or (), address=address, replace=replace)
    _make_output_file_private()
    fields = ("role", "name", "hosts", "address", "token")
    output.result_text({field: getattr(invitation, field) for field in fields}, invitation.token)
    output.say(f"On that machine, give the token to: {invitation.join_command}")
    if address is None and invitation.access.endpoints[0].is_loopback:
        output.say(f"It names {invitation.address}, so it works on this machine only. See: stead broker serve --help")


@commands.command()
def grant(
    desktop: Annotated[str, typer.Argument(metavar="DESKTOP")],
    hosts: Annotated[list[str], typer.Argument(metavar="HOST...")],
) -> None:
    """Let a desktop run commands on more hosts."""
    _print_members([stead.Broker().grant(desktop, hosts)])
    output.say(f"On that desktop: {' && '.join(f'stead host add {host}' for host in hosts)}")


@commands.command("stead broker revoke laptop", "stead broker revoke laptop --host box")
def revoke(
    name: MemberName,
    role: Annotated[Role | None, typer.Option(help="Only this role, where a name has both.")] = None,
    hosts: Annotated[
        list[str] | None, typer.Option("--host", metavar="HOST", help="Only take this host away from the desktop.")
    ] = None,
) -> None:
    """End a member's token, and disconnect it if the broker is running."""
    if hosts and role == "host":
        raise typer.BadParameter("only a desktop is granted hosts", param_hint="--host")
    if hosts:
        _print_members([stead.Broker().withdraw(name, hosts)])
        return
    revoked = stead.Broker().revoke(name, role)
    for member in revoked:
        output.say(f"Revoked the {member.role} {name}{', and every grant of it' if member.role == 'host' else ''}.")
    output.result(revoked)


@app.command("stead join < laptop.token", "stead join")
def join(
    token: Annotated[str | None, typer.Argument(metavar="[TOKEN]", help="Default: read standard input.")] = None,
) -> None:
    """Join a broker as a desktop, with a token from `stead broker invite`."""
    given = stead.read_token(token, "desktop", sys.stdin)
    with output.progress("Trying the token"):
        membership = stead.join(given)
    for note in (*membership.notes(), f"Granted: {', '.join(membership.hosts)}. See them with: stead host ls"):
        output.say(note)
    output.result(membership)


def _make_output_file_private() -> None:
    """A shell's `>` makes a file that every user of the machine can read."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            os.chmod(sys.stdout.fileno(), 0o600)


def _print_status(status: BrokerStatus) -> None:
    fields = [("address", status.address), ("listens on", status.listen), ("configuration", status.configuration)]
    output.result(status, lambda: output.print_fields([*fields, ("process", str(status.pid or ""))]))


def _print_members(members: Sequence[Member]) -> None:
    output.result_table(
        members, ("NAME", "ROLE", "HOSTS"), ((each.name, each.role, " ".join(each.hosts)) for each in members)
    )
