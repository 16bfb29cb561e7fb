"""`stead ui`."""

import os
import signal
import sys
from contextlib import suppress

import typer

from stead import DesktopNode, Unsupported
from stead.desktopnode.apps.cli.common import open_desk
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output

app = Commands()


@app.command("stead ui", "stead ui --json")
def ui() -> None:
    """Show a live dashboard, and run automations while it is open. With --json, print its state and each change."""
    import asyncio

    has_terminal = sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if not (has_terminal or output.wants_json()):
        raise Unsupported("The dashboard needs a terminal. With --json it prints its events instead.", hint="stead ls")
    # TERM acts as Ctrl-C does, so that the terminal is put right. A background job starts with that one ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with open_desk(stays=True) as desk, suppress(KeyboardInterrupt):
        raise typer.Exit(asyncio.run(_print_events(desk) if output.wants_json() else _show(desk)))


async def _show(blocking: DesktopNode) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from stead.desktopnode.apps.shared import terminal

    output.prepare_screen()
    with ThreadPoolExecutor() as pool:  # a terminal that is slow to answer does so while Textual loads
        background = pool.submit(terminal.background_colour)
        from stead import AsyncDesktopNode
        from stead.desktopnode.apps.dashboard.app import Dashboard

    async with AsyncDesktopNode(blocking) as desk:
        dashboard = Dashboard(desk, background.result())
        await dashboard.run_async()
        return dashboard.return_code or 0


async def _print_events(blocking: DesktopNode) -> int:
    from stead import AsyncDesktopNode

    async with AsyncDesktopNode(blocking) as desk:
        async for event in desk.events(with_current=True):
            output.print_json(event)
    return 0
