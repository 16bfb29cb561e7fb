"""`sync`."""

import queue
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from stead import DesktopNode, PendingDelete
from stead.desktopnode.apps.cli.common import (
    mention_absent_hosts,
    open_desk,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording

app = Commands()


@app.command("stead sync", "stead sync --watch --json")
def sync(
    watch: Annotated[bool, typer.Option("--watch", help="Stay, to sweep and to run automations.")] = False,
) -> None:
    """Bring the mirror up to date and carry out pending deletes."""
    with open_desk(stays=watch) as desk:
        with output.progress("Syncing"):
            desk.sync()
        hosts, pending = desk.hosts.list(), desk.resources.pending()
        output.result_table(
            {"hosts": hosts, "pending": pending},
            ("PENDING", "KIND", "HOST", "SINCE", "WHY"),
            map(_pending_row, pending),
        )
        mention_absent_hosts(desk)
        output.say(wording.in_sync(hosts))
        if watch:
            _watch(desk)


def _pending_row(pending: PendingDelete) -> tuple[str, ...]:
    why = pending.outcome.message.partition("\n")[0] if pending.outcome else "waiting for its host"
    return pending.name, pending.kind, pending.host, wording.age(pending.since), why


def _watch(desk: DesktopNode) -> None:
    from stead import HostChanged

    def tell(event: object) -> None:
        if output.wants_json():
            output.print_json(event)
        elif isinstance(event, HostChanged) and (host := event.host):
            output.say(wording.absence(host) or f"Host {host.name} is {host.presence}.")

    # Printed on this thread, so that a reader who leaves ends the command.
    events: list[object] = []
    deliveries: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
    desk.subscribe(events.append, dispatch=deliveries.put)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output.say("Watching. Ctrl-C stops.")
    with suppress(KeyboardInterrupt):
        while True:
            with suppress(queue.Empty):
                deliveries.get(timeout=1)()  # a wait without a limit cannot be interrupted on Windows
            while events:
                tell(events.pop(0))
