"""`desk.processes`: commands and scripts that run in workspaces."""

import builtins
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec

from stead.desktopnode.catalog.attention import unseen
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Attention
from stead.desktopnode.hosts.patience import PATIENCE_S, OnOutage
from stead.desktopnode.naming.resolver import Way, only, qualified, resolve
from stead.desktopnode.processes.starting import ProcessStarter, StartOptions
from stead.desktopnode.processes.streams import ProcessInput, read_output
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.rows import ListingState, MirrorRow
from stead.desktopnode.workspaces.api import Workspaces
from stead.messages.errors import NotFound
from stead.messages.naming import is_id_prefix
from stead.messages.process import (
    PROCESS,
    Extent,
    Interrupt,
    Output,
    Resize,
    StopProcess,
)
from stead.messages.status import LIVE_STATUSES, ProcessStatus
from stead.messages.terminal import TerminalSize


class Process(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    host: str
    workspace_id: str
    command: tuple[str, ...]
    script: str | None
    status: ProcessStatus
    exit_code: int | None  # 128 + n after signal n
    started_at: datetime
    ended_at: datetime | None
    last_output_at: datetime | None
    terminal: bool
    problem: str
    delete_pending: bool
    agent_of: str | None = None  # a task's id
    attention: Attention | None = None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES


class Processes(Feature):
    def __init__(
        self,
        foundation: Foundation,
        resources: Resources,
        workspaces: Workspaces,
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._workspaces = workspaces

    def list(self, workspace_id: str | None = None, *, host: str | None = None) -> builtins.list[Process]:
        """Lists the processes, oldest first."""
        workspace_id = self._catalog.workspaces.id_meant_by(workspace_id)
        rows = [row for row in self._core.rows.of_kind(PROCESS.name, host) if row.is_listed]
        found = [each for each in self._views(rows) if workspace_id in (None, each.workspace_id)]
        return sorted(found, key=lambda each: (each.started_at, each.id))

    def get(self, process_id: str) -> Process | None:
        """Returns the process with this id, or None."""
        row = self._core.rows.find(process_id)
        return next(self._views([row]), None) if row and row.kind == PROCESS.name else None

    def require(self, process_id: str) -> Process:
        """Returns the process with this id, or raises `NotFound`."""
        if process := self.get(process_id):
            return process
        raise NotFound(f"There is no process {process_id}, or it was removed.", hint="stead ps")

    def find(self, name: str, *, workspace_id: str | None = None) -> Process:
        """Finds one by id, name, script, id prefix, `host:name` or `workspace/name`.

        In one workspace, the running or newest wins.
        """
        workspace_id = self._catalog.workspaces.id_meant_by(workspace_id)
        if found := self.matching(name, workspace_id=workspace_id) or self._within(name, workspace_id):
            return only(name, found, lambda each: f"{qualified(each.host, None, each.name)}  {each.id}")
        raise NotFound(f"No process matches {name!r}.", hint="stead ps")

    def matching(self, name: str, *, workspace_id: str | None = None) -> builtins.list[Process]:
        """Lists those with this name or id: at most one of each workspace, since names count within one."""
        processes = self.list(workspace_id)

        def where(matches: Callable[[Process, str], bool]) -> Way[Process]:
            return lambda read: (
                each for each in processes if read.admits(each.host, None) and matches(each, read.name)
            )

        named = where(lambda each, text: text in (each.id, each.name, None if workspace_id is None else each.script))
        found = resolve(name, named, where(lambda each, text: is_id_prefix(text, each.id)))
        return [*{each.workspace_id: each for each in sorted(found, key=lambda each: each.is_live)}.values()]

    def start(
        self,
        workspace_id: str,
        command: Sequence[str] = (),
        *,
        script: str | None = None,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = None,
        open_input: bool = False,
        followed: bool = False,
        skip_setup: bool = False,
        process_id: str | None = None,
        owner_id: str | None = None,
        subfolder: str = "",
    ) -> Process:
        """Starts a command or a script, and returns at once. While setup runs, the process is `starting`.

        The same `process_id` again starts nothing. Without a terminal its input is empty unless `open_input`. Pass
        `followed` before a `follow` with `pace`. The entity `owner_id` is bound to it before anything is sent.
        It starts in `subfolder` of the workspace, or at the root if that is not there. With a `script`, `command` is
        that script's arguments.
        """
        options = StartOptions(
            process_id=process_id or str(uuid.uuid4()),
            script=script,
            name=name,
            subfolder=subfolder,
            env=env,
            terminal=terminal,
            open_input=open_input,
            followed=followed,
            skip_setup=skip_setup,
            owner_id=owner_id,
        )
        ProcessStarter(self._foundation, self._resources).start(workspace_id, command, options)
        return self.require(options.process_id)

    def read(self, process_id: str, offset: int = 0) -> Output:
        """Reads the next stretch of its log, which is empty at the end. A negative offset counts from the end."""
        patience = self._hosts.patience(self.require(process_id).host, 0)
        [output] = read_output(patience, process_id, offset, Extent.ONE_STRETCH)
        return output

    def read_all(self, process_id: str, offset: int = 0) -> Iterator[Output]:
        """Yields what its log holds now, and waits for no more."""
        return read_output(self._hosts.patience(self.require(process_id).host), process_id, offset, Extent.TO_PRESENT)

    def follow(
        self,
        process_id: str,
        offset: int = 0,
        *,
        pace: bool = False,
        patience_s: float = PATIENCE_S,
        on_outage: OnOutage | None = None,
    ) -> Iterator[Output]:
        """Yields its output until it has ended, and an empty stretch now and then while it is quiet.

        With `pace`, the process is held back to this reader's speed, so that nothing is dropped. A host that goes away
        is waited for, up to `patience_s`.
        """
        patience = self._hosts.patience(self.require(process_id).host, patience_s, on_outage)
        return read_output(patience, process_id, offset, Extent.TO_END, pace)

    def wait(self, process_id: str, timeout_s: float | None = None, *, patience_s: float = PATIENCE_S) -> Process:
        """Waits until the process has ended, and returns it."""
        process = self.require(process_id)
        if process.is_live:
            patience = self._hosts.patience(process.host, patience_s)
            patience.wait_until(lambda: not self.require(process_id).is_live, timeout_s)
        return self.require(process_id)

    def input(self, process_id: str, *, patience_s: float = PATIENCE_S) -> ProcessInput:
        """Returns a writer for the process's input."""
        return ProcessInput(self._hosts.patience(self.require(process_id).host, patience_s), process_id)

    def resize(self, process_id: str, size: TerminalSize) -> None:
        """Sets the size of the process's terminal."""
        self._hosts.call(self.require(process_id).host, Resize(process_id, size))

    def interrupt(self, process_id: str) -> None:
        """Interrupts the process, as Ctrl-C does."""
        self._hosts.call(self.require(process_id).host, Interrupt(process_id))

    def stop(self, *process_ids: str, grace_s: float = 5.0) -> builtins.list[Process]:
        """Stops them and all that they started, also if they have ended: TERM, and after `grace_s` KILL."""
        calls = [self._hosts.send(self.require(each).host, StopProcess(each, grace_s)) for each in process_ids]
        for call in calls:
            with suppress(NotFound):  # an old one that the host has just dropped
                call.result()
        return [process for each in process_ids if (process := self.get(each))]

    def remove(self, process_id: str) -> None:
        """Has the host stop the process and drop its log, now or when it is back.

        What it has said to its conversation is imported before that.
        """
        self._resources.delete(self.require(process_id).id)

    def _within(self, name: str, workspace_id: str | None) -> builtins.list[Process]:
        """As `workspace/name`, where either may itself hold a slash."""
        for cut in reversed([index for index, character in enumerate(name) if character == "/" and index]):
            with suppress(NotFound):
                place = self._workspaces.find(name[:cut]).id
                if workspace_id in (None, place) and (found := self.matching(name[cut + 1 :], workspace_id=place)):
                    return found
        return []

    def _views(self, rows: Sequence[MirrorRow]) -> Iterator[Process]:
        seen = self._catalog.seen.among(row.id for row in rows)
        return filter(None, (_view(row, seen.get(row.id)) for row in rows))


def _view(row: MirrorRow, seen_since: float | None) -> Process | None:
    if (record := row.body(PROCESS)) is None:
        return None
    vanished = record.is_live and row.listing == ListingState.ABSENT
    is_current = row.is_listed and not row.is_tombstone
    return Process(
        id=row.id,
        name=record.name,
        host=row.host,
        workspace_id=record.workspace_id,
        command=tuple(record.command),
        script=record.script,
        status=ProcessStatus.LOST if vanished else record.status,
        exit_code=record.exit_code,
        started_at=moment(record.started_at),
        ended_at=moment(record.ended_at),
        last_output_at=moment(record.last_output_at),
        terminal=record.terminal,
        problem="The host no longer has it." if vanished else record.problem,
        delete_pending=row.is_tombstone,
        agent_of=record.agent_of,
        attention=unseen(row.id, record, seen_since) if is_current else None,
    )
