"""For a decision that must not rest on an old mirror, where a refresh's look at every disk is more than it needs."""

from __future__ import annotations

from stead.desktopnode.hosts.api import Hosts
from stead.messages import codec
from stead.messages.protocol import Hello


def catch_up(hosts: Hosts, host: str) -> None:
    """On return the mirror holds all that the host knew when it was asked. Raises if it cannot be reached."""
    hosts.reach(host).send_encoded(Hello.verb, codec.encode(Hello()), attempt="").result()
