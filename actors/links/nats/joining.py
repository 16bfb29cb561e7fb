"""Trying a login, and joining a broker with a token."""

import os
from pathlib import Path
from typing import TextIO

import msgspec

from stead.actors.links.nats.access import BrokerAccess, Role, token_path
from stead.actors.links.nats.invitation import JOIN_COMMANDS, MAX_TOKEN_CHARS, parse_token, save_invitation
from stead.actors.state.home import state_home
from stead.messages.errors import BrokerError, InvalidInput, OutcomeClass


class Membership(msgspec.Struct, frozen=True):
    role: Role
    name: str
    broker: str
    hosts: list[str]
    reachable: bool
    replaced: bool  # this machine had joined before, with another token

    def notes(self) -> list[str]:
        """What a command tells its user."""
        notes = [f"Joined {self.broker} as the {self.role} {self.name}."]
        if self.replaced:
            notes.append("This takes the place of the token that this machine joined with before.")
        if not self.reachable:
            notes.append("The broker cannot be reached just now, so the token has not been tried.")
        if os.environ.get("STEAD_NATS_URL"):
            notes.append("STEAD_NATS_URL is set and is used instead, until you run: unset STEAD_NATS_URL")
        return notes


def join(token: str, role: Role = "desktop", home: str | os.PathLike[str] | None = None) -> Membership:
    """Keeps the token unless its broker refuses it, in which case an earlier one stays."""
    invitation = parse_token(token, role)
    try:
        try_login(invitation.access)
        reachable = True
    except BrokerError as error:
        if error.class_ is OutcomeClass.TERMINAL:
            error.hint = f"stead broker invite {role} {invitation.name} --replace"
            raise
        reachable = False
    folder = state_home(home)
    replaced = _holds_another(token_path(folder, role), invitation.token)
    save_invitation(folder, invitation)
    return Membership(role, invitation.name, invitation.access.urls[0], invitation.hosts, reachable, replaced)


def read_token(argument: str | None, role: Role, stdin: TextIO | None) -> str:
    """From standard input when there is no argument or it is `-`, which keeps the token out of `ps` and histories."""
    if argument not in (None, "-"):
        return argument
    if stdin is None:
        return ""
    if stdin.isatty():
        import getpass

        return getpass.getpass("Token: ")
    try:
        return stdin.buffer.read(MAX_TOKEN_CHARS + 1).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(
            "Standard input is not UTF-8 text. Save the token as UTF-8, or paste it.", hint=JOIN_COMMANDS[role]
        ) from None


def try_login(access: BrokerAccess) -> None:
    """Raises BrokerError, which is transient if the broker is only away."""
    from concurrent.futures import ThreadPoolExecutor

    from stead.actors.links.nats.dialing import dial
    from stead.actors.links.nats.loop import QuietLoop

    async def connect_and_leave() -> None:
        (await dial(access, refuse_open_broker=False)).close()

    # Not on the caller's thread, which may have a loop of its own.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(QuietLoop().run_and_close, connect_and_leave()).result()


def _holds_another(path: Path, token: str) -> bool:
    return path.exists() and token.encode() not in path.read_bytes()
