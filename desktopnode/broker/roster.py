"""Where a broker is and who may use it. Its configuration is made from this alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from stead.actors.links.nats.access import Role, parse_address, read_text
from stead.actors.state.home import write_atomically
from stead.messages import subjects
from stead.messages.errors import BadSettings, InvalidInput, NotFound, UnknownHost
from stead.messages.hints import pasteable


class Member(msgspec.Struct, frozen=True):
    role: Role
    name: str
    key: str  # the public half; only the member's token has the other
    hosts: list[str] = []

    def __post_init__(self) -> None:
        if not all(map(subjects.is_name, [self.name, *self.hosts])) or not re.fullmatch("U[A-Z2-7]{55}", self.key):
            raise ValueError("A member's name, key or hosts are malformed")

    def without(self, hosts: Iterable[str]) -> Member:
        """Returns the member with those hosts no longer granted."""
        return msgspec.structs.replace(self, hosts=sorted(set(self.hosts).difference(hosts)))


class Roster(msgspec.Struct):
    address: str  # what tokens tell members to connect to
    listen: str
    members: list[Member] = []

    def desktop(self, name: str) -> Member:
        for member in self.members:
            if (member.role, member.name) == ("desktop", name):
                return member
        raise NotFound(f"The broker has no desktop {name!r}.", hint="stead broker ls")

    def host_names(self) -> list[str]:
        return [member.name for member in self.members if member.role == "host"]

    def checked_hosts(self, names: Iterable[str]) -> list[str]:
        wanted = set(map(subjects.check_host_name, names))
        if unknown := sorted(wanted.difference(self.host_names())):
            raise UnknownHost(f"The broker has no host {unknown[0]}.", hint=f"stead broker invite host {unknown[0]}")
        return sorted(wanted)

    def put(self, member: Member) -> None:
        others = [other for other in self.members if (other.role, other.name) != (member.role, member.name)]
        self.members = sorted([*others, member], key=lambda each: (each.role != "host", each.name))

    def save(self, path: Path) -> None:
        write_atomically(path, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @staticmethod
    def load(path: Path) -> Roster:
        hint = pasteable("${EDITOR:-vi}", path)
        try:
            roster = msgspec.json.decode(read_text(path, "the broker's members", hint), type=Roster)
            parse_address(roster.address)
            parse_address(roster.listen)
        except (msgspec.DecodeError, InvalidInput) as error:
            raise BadSettings(f"{path} is damaged: {error}", hint=hint) from None
        return roster
