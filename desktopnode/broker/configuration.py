"""The text of a nats-server configuration, and the permissions that it gives each member."""

import os
from pathlib import Path

from stead.actors.links.nats.access import parse_address
from stead.actors.links.nats.connection import MAX_PAYLOAD_BYTES
from stead.desktopnode.broker.roster import Member, Roster
from stead.messages import subjects

_TEMPLATE = """\
# Stead writes this file anew at every start and every change of members.
listen: {listen}
max_payload: {max_payload}
ping_interval: "10s"
ping_max: 2
tls {{
  cert_file: {certificate}
  key_file: {private_key}
  timeout: 10
}}
authorization {{
  timeout: 10
  users: [
{users}
  ]
}}
"""


def render(roster: Roster, witness_key: str, certificate: Path, private_key: Path) -> str:
    """The witness may do nothing. It is there because a server with no users lets anyone in."""
    users = [_user(member.key, *_permissions(member)) for member in roster.members]
    return _TEMPLATE.format(
        listen=_quoted(parse_address(roster.listen).address),
        max_payload=MAX_PAYLOAD_BYTES,
        certificate=_quoted(certificate),
        private_key=_quoted(private_key),
        users="\n".join([_user(witness_key, [], []), *users]),
    )


def _permissions(member: Member) -> tuple[list[str], list[str]]:
    """What it may publish and subscribe to. Replies are named outright: `allow_responses` lapses at any reload."""
    name = member.name
    if member.role == "host":
        return [subjects.events(name), subjects.replies(name)], [subjects.requests(name)]
    heard = [subject for host in member.hosts for subject in (subjects.events(host), subjects.replies(host, name))]
    return [subjects.requests(host, name) for host in member.hosts], heard


def _user(key: str, publish: list[str], subscribe: list[str]) -> str:
    permissions = f"publish: {_only(publish)}, subscribe: {_only(subscribe)}"
    return f"    {{ nkey: {_quoted(key)}, permissions: {{ {permissions} }} }}"


def _only(allowed: list[str]) -> str:
    """To nats-server an empty allow list allows everything."""
    return f"{{ allow: [{', '.join(map(_quoted, allowed))}] }}" if allowed else '{ deny: [">"] }'


def _quoted(text: str | Path) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\$' else f"\\x{byte:02x}" for byte in os.fsencode(text)
    )
    return f'"{"".join(escaped)}"'
