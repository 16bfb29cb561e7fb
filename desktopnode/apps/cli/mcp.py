"""`stead mcp`. The SDK is an extra, and is slow to import, so only running this command loads it."""

import os
import shlex
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import typer

from stead import DesktopNode, SteadError, UnknownPath, Unsupported
from stead.desktopnode.apps.cli.common import open_desk
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.mcp.seat import Seat, find_seat, home_around
from stead.desktopnode.apps.shared import output

app = Commands()

# Another Python's pip would not find this Stead, and would fetch whatever its index has by that name.
_INSTALL = shlex.join([sys.executable, "-m", "pip", "install", "stead[mcp]"])


@app.command("claude mcp add stead -- stead mcp")
def mcp() -> None:
    """Serve an agent tools for sub-tasks, over MCP on standard input and output. It needs stead[mcp]."""
    import asyncio

    if output.wants_json():
        output.say("`stead mcp` takes no --json: its standard output is the protocol's alone.")
        raise typer.Exit(2)
    if not _has_sdk():
        raise Unsupported("`stead mcp` needs version 2 of the MCP SDK, which is an extra.", hint=_INSTALL)
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        raise UnknownPath("The current folder no longer exists.", hint="cd") from None
    if not os.environ.get("STEAD_HOME") and sys.platform != "win32" and (home := home_around(folder)):
        os.environ["STEAD_HOME"] = str(home)
    # The SDK's read of standard input cannot be interrupted, and any call is safe to cut short.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open_desk() as desk:
        seat: Seat | SteadError
        try:
            seat = find_seat(desk, os.environ, folder)
        except SteadError as error:
            output.report(seat := error, as_json=False)
            if sys.stdin.isatty():
                raise typer.Exit(1) from None
        if sys.stdin.isatty():
            output.say("Waiting for an MCP client on standard input. Ctrl-D stops.")
        asyncio.run(_serve(desk, seat))
    raise typer.Exit(1 if isinstance(seat, SteadError) else 0)


def _has_sdk() -> bool:
    return bool(find_spec("mcp") and find_spec("mcp.server.mcpserver"))


async def _serve(blocking: DesktopNode, seat: Seat | SteadError) -> None:
    from stead import AsyncDesktopNode
    from stead.desktopnode.apps.mcp.server import Server

    async with AsyncDesktopNode(blocking) as desk:
        await Server(desk, seat).run_stdio_async()
