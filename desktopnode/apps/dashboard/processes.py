"""The keys for what runs in a workspace: logs, attaching, a shell, its ports and its scripts."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import partial

from stead import AttentionState, PortTaken, Process, SteadError, Workspace
from stead.desktopnode.apps.dashboard import details
from stead.desktopnode.apps.dashboard.alerts import Alerts
from stead.desktopnode.apps.dashboard.dialogs import Dialog, Question
from stead.desktopnode.apps.dashboard.logs import LogScreen
from stead.desktopnode.apps.dashboard.rows import Row
from stead.desktopnode.apps.dashboard.text import line
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import terminal
from stead.desktopnode.apps.shared.output import printable

_SHELL_NAME = "shell"
_SHELL = ["sh", "-c", 'exec "${SHELL:-sh}"']  # the one that the person has on that host
_BROWSE = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
_BROWSER_VERDICT_S = 3
_WAYS_TO_RUN = "A starts an agent, t a shell."


class Processes:
    def __init__(self, bench: Workbench, alerts: Alerts) -> None:
        self._alerts = alerts
        self._bench, self._desk, self._overview = bench, bench.desk, bench.overview
        self._urls: dict[tuple[str, int], str] = {}  # by workspace and port; the desktop closes each forward at its end
        self._forwarding = asyncio.Lock()

    async def mark_seen(self, row: Row) -> None:
        if (workspace := self._bench.workspace(row, "mark seen")) is None:
            return
        if await self._desk.attention.mark_seen((row.task(self._overview) or workspace).id):
            return
        is_waiting = workspace.attention and workspace.attention.state is AttentionState.WAITING
        self._bench.tell("It waits, which only input ends. Press i to answer." if is_waiting else "It has no mark.")

    async def approve(self, row: Row) -> None:
        if workspace := self._bench.workspace(row, "approve the scripts of"):
            answers = []
            while is_agreed := await self._bench.approve(workspace):  # outside code comes before its scripts
                answers.append(is_agreed)
            if answers or is_agreed is None:
                self._bench.tell("Approved." if answers else "No script awaits approval.")

    async def logs(self, row: Row) -> None:
        if process := await self._choose(row.workspace(self._overview), live_only=False):
            await self._bench.app.push_screen_wait(LogScreen(self._desk, process))

    async def attach(self, row: Row) -> None:
        if (workspace := row.workspace(self._overview)) and any(each.is_live for each in workspace.processes):
            await self._cover(f"Attaching to {workspace.name}", partial(self._choose, workspace, live_only=True))
        else:
            self._bench.tell(f"Nothing is running here. {_WAYS_TO_RUN}")

    async def stop(self, row: Row) -> None:
        if (workspace := row.workspace(self._overview)) and (process := await self._choose(workspace, live_only=True)):
            facts = line("This ends it, and all that it started.")
            if await self._bench.ask(Question(f"Stop {process.name} in {workspace.name}?", facts, "stop")):
                await self._desk.processes.stop(process.id)
                self._bench.tell(f"Stopped {process.name}.")

    async def shell(self, row: Row) -> None:
        if workspace := self._bench.workspace(row, "open a shell in"):
            await self._cover(f"Opening a shell in {workspace.name}", lambda over: self._shell(workspace))

    async def _shell(self, workspace: Workspace) -> Process:
        left = await self._desk.processes.matching(_SHELL_NAME, workspace_id=workspace.id)
        return next((each for each in left if each.is_live), None) or await self._desk.processes.start(
            workspace.id,
            _SHELL,
            name=_SHELL_NAME,
            env=terminal.described(),
            terminal=terminal.terminal_size(),
            open_input=True,
            skip_setup=True,  # a shell is how a setup that has failed gets mended
        )

    async def _cover(self, title: str, find: Callable[[object], Awaitable[Process | None]]) -> None:
        """Hides the board until the process has the terminal, so that what is typed too early does not act there."""
        cover = Dialog[None](title, ("Esc", "cancel"))

        async def attach() -> None:
            try:
                if process := await find(cover):
                    await self._attach(process, cover)
            finally:
                cover.action_answer(None)

        await self._bench.app.push_screen(cover)
        self._bench.begin(attach())

    async def open_port(self, row: Row) -> None:
        if (workspace := self._bench.workspace(row, "open a port of")) is None:
            return
        if not (ports := workspace.listening_ports):
            self._bench.tell(f"No process of {workspace.name} listens on a port.")
            return
        owners = {port: each.name for each in workspace.processes for port in each.listening_ports}
        options = [line(f"{port:<7}", (owners.get(port, ""), "dim")) for port in ports]
        if (index := await self._bench.choose("Which port?", options)) is None:
            return
        url = await self._url_of(workspace, ports[index])
        self._bench.tell(f"Opening {url}")
        if not await asyncio.to_thread(_browse, url):
            self._bench.app.copy_to_clipboard(url)
            self._bench.warn(f"No browser could be started. Open {url} yourself, or set BROWSER.")

    async def _url_of(self, workspace: Workspace, port: int) -> str:
        async with self._forwarding:
            if (workspace.id, port) not in self._urls:
                try:
                    forward = await self._desk.forwarding.open(workspace.id, [port])
                except PortTaken:
                    forward = await self._desk.forwarding.open(workspace.id, [(0, port)])
                self._urls[workspace.id, port] = (await forward.ports())[0].url
            return self._urls[workspace.id, port]

    async def _attach(self, process: Process, cover: Dialog[None]) -> None:
        if not (process.terminal and terminal.has_terminal()):
            self._bench.tell(f"{process.name} has no terminal to attach to, so this follows its output.")
            await self._bench.app.push_screen_wait(LogScreen(self._desk, process))
            return
        await self._desk.processes.read(process.id, -1)  # an absent host fails here, before the screen is given up
        if not cover.is_active:
            return
        failure, has_ended = None, False
        with self._alerts.attached_to(process.id), self._bench.app.suspend():
            print(f"Attached to {printable(process.name)}. {terminal.DETACH_KEY} returns to the dashboard.", flush=True)
            try:
                has_ended = terminal.attach(self._desk.blocking, process)
            except SteadError as error:  # Textual takes the terminal back only if nothing is raised
                failure = error
        if failure:
            raise failure
        if has_ended:
            await self._desk.processes.wait(process.id)
        await self._desk.attention.mark_seen(process.id)

    async def _choose(self, workspace: Workspace | None, over: object = None, *, live_only: bool) -> Process | None:
        processes = details.by_interest(workspace) if workspace else []
        processes = [each for each in processes if each.is_live or not live_only]
        if not processes:
            self._bench.tell(f"Nothing {'is running' if live_only else 'has run'} here. {_WAYS_TO_RUN}")
            return None
        index = await self._bench.choose("Which process?", [line(details.of_process(each)) for each in processes], over)
        return None if index is None else await self._desk.processes.get(processes[index].id)


def _browse(url: str) -> bool:
    """In a process without this terminal, since a browser may write to it, and may stay for hours."""
    nowhere = subprocess.DEVNULL
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _BROWSE, url],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
    )
    try:
        return opener.wait(_BROWSER_VERDICT_S) == 0
    except subprocess.TimeoutExpired:
        threading.Thread(target=opener.wait, daemon=True).start()
        return True
