"""The token that lets one member join a broker, and where a machine keeps it."""

import base64
import zlib
from pathlib import Path

import msgspec

from stead.actors.links.nats.access import BrokerAccess, Role, parse_address, read_text, token_path
from stead.actors.state.home import write_atomically
from stead.messages import codec, subjects
from stead.messages.errors import BadMessage, BadSettings, InvalidInput

# The name in the certificate of a broker that Stead set up. Its CA signed nothing else, so the address may be any.
CERTIFICATE_NAME = "broker.stead.invalid"
MAX_TOKEN_CHARS = 2**20
JOIN_COMMANDS: dict[Role, str] = {"host": "stead-host join", "desktop": "stead join"}

_PREFIX = "stead1_"
_CHECKSUM_BYTES = 4


class Invitation(msgspec.Struct, frozen=True, array_like=True):
    role: Role
    name: str
    address: str
    seed: str
    ca: bytes
    hosts: list[str] = []

    @property
    def access(self) -> BrokerAccess:
        endpoints = [parse_address(self.address)]
        return BrokerAccess(endpoints, name=self.name, hosts=self.hosts, seed=self.seed, pinned_ca=self.ca)

    @property
    def token(self) -> str:
        body = codec.encode(self)
        return _PREFIX + base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")

    @property
    def join_command(self) -> str:
        return JOIN_COMMANDS[self.role]

    def __repr__(self) -> str:
        return f"Invitation({self.role} {self.name} at {self.address})"


def parse_token(token: str, role: Role) -> Invitation:
    """White space anywhere is ignored, since mail and terminals wrap long lines."""
    hint = f"stead broker invite {role} NAME"
    text = "".join(token.removeprefix("\ufeff").split())
    if not text:
        raise InvalidInput("No token was given.", hint=hint)
    if len(token) > MAX_TOKEN_CHARS or not text.startswith(_PREFIX):
        raise InvalidInput(f"That is not a token: one begins with {_PREFIX} and is under 1 MiB.", hint=hint)
    try:
        invitation = _decode(text.removeprefix(_PREFIX))
    except (ValueError, BadMessage, InvalidInput):
        raise InvalidInput("The token is cut short or altered. Copy all of it again.", hint=hint) from None
    if invitation.role != role:
        raise InvalidInput(
            f"That token is for the {invitation.role} {invitation.name}, and this command joins a {role}.",
            hint=invitation.join_command,
        )
    return invitation


def save_invitation(home: Path, invitation: Invitation) -> None:
    write_atomically(token_path(home, invitation.role), f"{invitation.token}\n".encode())


def load_invitation(home: Path, role: Role) -> Invitation:
    path, hint = token_path(home, role), JOIN_COMMANDS[role]
    try:
        return parse_token(read_text(path, "the broker's token", hint), role)
    except InvalidInput as error:
        raise BadSettings(f"{path}: {error.message}", hint=hint) from None


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _decode(text: str) -> Invitation:
    data = base64.b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)
    body = data[:-_CHECKSUM_BYTES]
    if _checksum(body) != data[-_CHECKSUM_BYTES:]:
        raise ValueError("wrong checksum")
    invitation = codec.decode(body, Invitation)
    parse_address(invitation.address)
    subjects.check_name(invitation.name, invitation.role)
    for host in invitation.hosts:
        subjects.check_host_name(host)
    return invitation
