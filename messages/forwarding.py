"""Reaching the ports of a host's loopback from a desktop."""

from typing import Annotated

import msgspec

from stead.messages.kinds import Verb
from stead.messages.stream import OpenStream

Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]

MAX_LISTED_PORTS = 64  # for each process
ListeningPorts = Annotated[tuple[Port, ...], msgspec.Meta(max_length=MAX_LISTED_PORTS)]


class ConnectToPort(OpenStream[None], frozen=True):
    """The stream carries one TCP connection. No address can be named: it is always the host's loopback."""

    verb = "port.connect"
    port: Port


class FindListeningPorts(Verb[None], frozen=True):
    """Answered once each process's record has the ports that it listens on now."""

    verb = "port.find"
    needs_caller = False
