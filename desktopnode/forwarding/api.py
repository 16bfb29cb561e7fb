"""`desk.forwarding`: a workspace's servers, on this machine's loopback."""

import errno
import os
import socket
import weakref
from collections.abc import Sequence
from contextlib import ExitStack

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.forwarding.forward import Forward, ForwardedPort, OnRefusal
from stead.desktopnode.forwarding.listening import take_port
from stead.messages.errors import InvalidInput, NotListening, PortTaken, Unsupported
from stead.messages.forwarding import MAX_LISTED_PORTS, FindListeningPorts
from stead.messages.hints import pasteable
from stead.messages.subjects import LOCAL_HOST


class Forwarding(Feature):
    def __init__(self, foundation: Foundation) -> None:
        super().__init__(foundation)
        self._forwards: weakref.WeakSet[Forward] = weakref.WeakSet()  # an open one is held by its thread
        self._core.on_stop.append(self._close_all)

    def open(
        self, workspace_id: str, ports: Sequence[int | tuple[int, int]] = (), *, on_refusal: OnRefusal | None = None
    ) -> Forward:
        """Serves ports of the workspace's host here. Each is a number, or a local port and the host's; local 0 is any.

        By default they are those that its processes listen on, each under its own number if that is free here.
        `on_refusal` is told why a connection failed.
        """
        pairs = [*dict.fromkeys(map(_checked, ports))]
        if len(pairs) > MAX_LISTED_PORTS:
            raise InvalidInput(f"At most {MAX_LISTED_PORTS} ports can be forwarded at once.")
        workspace = self._looked_at(workspace_id)
        if not (pairs := pairs or [(port, port) for port in workspace.listening_ports[:MAX_LISTED_PORTS]]):
            live = ", ".join(each.name for each in workspace.processes if each.is_live and not each.agent_of)
            advice = f"If {live} is still starting, try again soon" if live else "Start its server"
            raise NotListening(
                f"No process of {workspace.name} listens on a port. {advice}, or name the port.",
                hint=pasteable("stead forward", workspace.name, str(workspace.port or 3000)),
            )
        served = []
        listeners: dict[socket.socket, int] = {}
        with ExitStack() as undo:
            for local_port, port in pairs:
                if workspace.host != LOCAL_HOST or local_port != port:
                    taken = _take(local_port, port, workspace, may_differ=not ports)
                    listeners |= {undo.enter_context(each): port for each in taken}
                    local_port = taken[0].getsockname()[1]
                served.append(ForwardedPort(port, local_port, f"http://localhost:{local_port}"))
            self._forwards.add(forward := Forward(self._foundation, workspace, served, listeners, on_refusal))
            undo.pop_all()
        return forward

    def _looked_at(self, workspace_id: str) -> Workspace:
        host = self._catalog.workspaces.meant_by(workspace_id).host
        try:
            self._hosts.call(host, FindListeningPorts())
        except Unsupported:
            raise Unsupported(f"The Stead on host {host} is too old to forward a port. Upgrade it.") from None
        return self._catalog.workspaces.meant_by(workspace_id, host)

    def _close_all(self) -> None:
        for forward in [*self._forwards]:
            forward.close()


def _checked(wanted: int | tuple[int, int]) -> tuple[int, int]:
    local_port, port = (wanted, wanted) if isinstance(wanted, int) else wanted
    for number, least in ((port, 1), (local_port, 0)):
        if not isinstance(number, int) or not least <= number < 2**16:
            raise InvalidInput(f"{number!r} is not a port: use 1 to 65535.", hint="stead forward --help")
    return local_port, port


def _take(local_port: int, port: int, workspace: Workspace, *, may_differ: bool) -> list[socket.socket]:
    try:
        return take_port(local_port)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        if may_differ:
            return take_port(0)
        raise PortTaken(
            f"Port {local_port} of this machine cannot be used: {os.strerror(error.errno)}. "
            "Name another local port, or 0 for any.",
            hint=pasteable("stead forward", workspace.name, f"0:{port}"),
        ) from None
