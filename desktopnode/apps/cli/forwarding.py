"""`forward`."""

import re
import signal
import time
from contextlib import suppress
from typing import Annotated

import typer

from stead import DesktopNode, ForwardedPort, SteadError
from stead.desktopnode.apps.cli.common import Name, find_workspace
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output

app = Commands()

_REPEAT_S = 5.0

Ports = Annotated[
    list[str] | None,
    typer.Argument(metavar="[[LOCAL:]PORT]...", help="By default, those that its processes listen on. LOCAL 0 is any."),
]


@app.command("stead forward fix-login", "stead forward fix-login 3000 15432:5432")
def forward(desk: DesktopNode, name: Name, ports: Ports = None) -> None:
    """Serve a task's ports on this machine's loopback until Ctrl-C, and print each URL."""
    wanted = [_parsed(each) for each in ports or ()]
    workspace = find_workspace(desk, name)
    for number in (signal.SIGINT, signal.SIGTERM):  # a background job starts with the first ignored
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), desk.forwarding.open(workspace.id, wanted, on_refusal=_Refusals().say) as served:
        output.result(served.ports(), lambda: print("\n".join(each.url for each in served.ports()), flush=True))
        for each in served.ports():
            output.say(_in_words(each, workspace.host, was_chosen=not wanted))
        output.say("Ctrl-C ends this.")
        served.wait()


def _parsed(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(?:(\d{1,5}):)?(\d{1,5})", text, re.ASCII)):
        raise typer.BadParameter(f"{text[:80]!r} is not PORT or LOCAL:PORT, such as 3000 or 8080:3000.")
    return int(match[1] or match[2]), int(match[2])


def _in_words(each: ForwardedPort, host: str, *, was_chosen: bool) -> str:
    if host == "local" and each.port == each.local_port:
        return f"Port {each.port} is on this machine already."
    why = f", since {each.port} is taken here" if was_chosen and each.port != each.local_port else ""
    return f"Port {each.local_port} leads to port {each.port} on host {host}{why}."


class _Refusals:
    """A page that cannot load tries many connections, which all fail for one reason."""

    def __init__(self) -> None:
        self._last = ("", 0.0)

    def say(self, error: SteadError) -> None:
        if error.message != self._last[0] or time.monotonic() - self._last[1] > _REPEAT_S:
            self._last = (error.message, time.monotonic())
            output.say(error.message)
