"""Every process on this host: starting, naming, stopping and forgetting them, and publishing their records."""

from __future__ import annotations

import logging
import os
import re
import shutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stead.hostnode.machine.disk import list_folder
from stead.hostnode.processes.activity import Activity
from stead.hostnode.processes.channel import ID_VARIABLE
from stead.hostnode.processes.folder import Description, ProcessFolder
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.runtime.registry import Registry
from stead.messages.activation import LIFECYCLE_SCRIPTS, PREPARE
from stead.messages.attention import AttentionRecord
from stead.messages.errors import Deleted, NameTaken, NotFound, ProcessFailed, SpecMismatch, Unsupported
from stead.messages.naming import numbered
from stead.messages.process import PROCESS, ProcessRecord, ProcessSpec
from stead.messages.said import CONVERSATION_VARIABLE
from stead.messages.status import AttentionState

if TYPE_CHECKING:
    from stead.hostnode.processes.descendants import Descendants

log = logging.getLogger(__name__)

_GRACE_S = 5.0
#: Limit: Finished processes that a workspace keeps, besides recent ones, its last scripts and its agents.
_FINISHED_LIMIT = 20
_RECENT_LIMIT, _RECENT_S = 200, 600.0
_KEEPER_START_LIMIT_S = 60.0
_OUTPUT_NEWS_S = 30.0  # output alone changes a record only this often, or each busy process would send a delta a second
_essence = attrgetter("workspace_id", "command", "script", "name")  # a replay may come from a window of another size


class ProcessTable:
    """Thread-safe. Callers keep launches in one workspace, and all work on one id, from overlapping."""

    def __init__(self, root: Path, registry: Registry) -> None:
        self._root = root
        self._registry = registry
        self._records = registry.of(PROCESS)
        # These are set before the first process is loaded or launched.
        self.on_change: Callable[[TrackedProcess], None] = lambda process: None
        self.on_activity: Callable[[TrackedProcess, Activity], None] = lambda process, activity: None
        self.on_forget: Callable[[TrackedProcess], None] = lambda process: None  # a restore reuses its id
        self.attention_of: Callable[[TrackedProcess, ProcessRecord], AttentionRecord | None] = lambda *_: None
        self.variables_for: Callable[[Path, Mapping[str, str]], dict[str, str]] = lambda folder, environment: {}
        self._lock = threading.RLock()
        self._processes: dict[str, TrackedProcess] = {}
        self._by_workspace: defaultdict[str, dict[str, TrackedProcess]] = defaultdict(dict)

    def load(self) -> None:
        self._root.mkdir(mode=0o700, exist_ok=True)
        with self._registry.batch():
            for process_id in self._records.all():
                self._records.remove(process_id, for_good=False)
            for entry in list(os.scandir(self._root)):
                if entry.is_dir():
                    self._recover(ProcessFolder(Path(entry)))
            self._registry.mark_looked(PROCESS.name)
        for process in list(self._processes.values()):
            if process.has_keeper:
                process.channel.listen()

    def close(self) -> None:
        for process in list(self._processes.values()):
            process.channel.close()

    def find(self, process_id: str) -> TrackedProcess | None:
        return self._processes.get(process_id)

    def get(self, process_id: str) -> TrackedProcess:
        if process := self.find(process_id):
            return process
        raise NotFound(f"This host has no process {process_id[:80]}.", hint="stead ps")

    def workspace_ids(self) -> list[str]:
        with self._lock:
            return list(self._by_workspace)

    def all(self) -> list[TrackedProcess]:
        return list(self._processes.values())

    def of(self, workspace_id: str) -> list[TrackedProcess]:
        with self._lock:
            return list(self._by_workspace.get(workspace_id, {}).values())

    def has_launched(self, process_id: str, spec: ProcessSpec) -> bool:
        if self._registry.is_dead(process_id):
            raise Deleted(f"The process {process_id} was removed, and an id is never used again.", hint="stead ps")
        if (process := self.find(process_id)) and _essence(process.spec) != _essence(spec):
            raise SpecMismatch(f"The process {process_id} was started as something else.", hint="stead ps")
        return process is not None and self._confirm_launch(process)

    def launch(
        self,
        process_id: str,
        spec: ProcessSpec,
        command: list[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        wait_for_go: bool = False,
    ) -> TrackedProcess:
        """Returns once the keeper has tried to start the command, or holds it ready."""
        if getattr(sys, "frozen", False):  # `sys.executable` is then the app, which would start again for each command
            raise Unsupported("A host inside a frozen app has no Python to keep a command.", hint="stead-host serve")
        is_prepare = spec.script == spec.name == PREPARE  # it gets only what a spare would give it
        added = {} if is_prepare else self.variables_for(self._root / process_id, environment)
        marked = {**environment, **added, ID_VARIABLE: process_id}
        with self._lock:
            self._refuse_second_agent(spec)
            description = Description(spec, self._name_for(spec), command, time.time())
            process = TrackedProcess(
                ProcessFolder(self._root / process_id), description, self._publish, self.on_activity
            )
            self._add(process)
        try:
            process.folder.create(description)
            if CONVERSATION_VARIABLE in environment:
                process.said.create()
            self._records.put(process_id, self._record_of(process), durable=False)
            process.channel.spawn(
                [os.fsencode(argument) for argument in command],
                {os.fsencode(name): os.fsencode(value) for name, value in marked.items()},
                os.fsencode(folder),
                spec.terminal and (spec.terminal.columns, spec.terminal.rows),
                spec.open_input,
                spec.followed,
                wait_for_go,
            )
        except BaseException:
            self._forget(process)
            raise
        process.channel.listen()
        process.folder.sync()  # while the keeper loads, so that its own sync has little to do
        if not self._confirm_launch(process):
            raise ProcessFailed("The program that keeps a command could not start on the host.", hint="")
        return process

    def _confirm_launch(self, process: TrackedProcess) -> bool:
        """If its keeper ended without taking the command on, it is forgotten, and its id is free for a replay."""
        process.wait_for(lambda: process.state.keeper_pid or not process.has_keeper, _KEEPER_START_LIMIT_S)
        if process.never_ran:
            self._forget(process)
        return not process.never_ran

    def stop(self, processes: Sequence[TrackedProcess], grace_s: float = _GRACE_S) -> list[int]:
        """Returns the pids that could not be ended."""
        unsettled = [process for process in processes if not process.state.left_nothing]
        for process in unsettled:
            process.channel.send(wire.STOPPING)
        survivors = _descendants(unsettled).end(grace_s) if unsettled else []
        if survivors:
            log.warning("These processes outlasted KILL: %s", survivors)
        return survivors

    def stop_or_fail(self, process: TrackedProcess, grace_s: float = _GRACE_S) -> None:
        if survivors := " ".join(map(str, self.stop([process], grace_s))):
            raise ProcessFailed(f"KILL did not end {survivors}: they may be another user's.", hint=f"ps -f {survivors}")

    def discard(self, processes: Sequence[TrackedProcess]) -> None:
        """Keeps each whose messages have not been imported, since its task may be restored."""
        self.stop(processes)
        self.remove([process for process in processes if not process.said.last_unheard()])

    def remove(self, processes: Sequence[TrackedProcess]) -> None:
        """Call it for processes that were stopped."""
        _dismiss_keepers(processes)
        with self._registry.batch():
            for process in processes:
                self._records.remove(process.id)
        for process in processes:
            self._forget(process)

    def put_away(self, processes: Sequence[TrackedProcess], folder: Path) -> None:
        """Stops them, and moves each with its log into the folder. Their ids stay theirs, for `bring_back`."""
        self.stop(processes)
        _dismiss_keepers(processes)
        folder.mkdir(mode=0o700, exist_ok=True)
        for process in processes:
            process.channel.close()
            process.folder.move_into(folder)
            self._forget(process)

    def bring_back(self, folder: Path, workspace_id: str) -> None:
        """Each is rewritten before it moves, so a repeat after a crash finishes the job. It works before `load`."""
        self._root.mkdir(mode=0o700, exist_ok=True)
        for away in (ProcessFolder(Path(found)) for found in list_folder(folder)):
            if saved := away.read():
                spec, name = replace(saved[0].spec, workspace_id=workspace_id), saved[0].name
                with self._lock:
                    if spec.name is None and any(other.record.name == name for other in self.of(workspace_id)):
                        name = self._name_for(spec)
                away.describe_anew(replace(saved[0], spec=spec, name=name))
                self._recover(ProcessFolder(away.move_into(self._root)))

    def is_crowded(self, workspace_id: str) -> bool:
        return len(self.of(workspace_id)) > _FINISHED_LIMIT

    def prune(self, workspace_id: str) -> None:
        """Drops old finished processes, but none that somebody may be about to read or wait for.

        Each task's latest agent stays, and so does the latest other failure that nobody was watching.
        """
        processes = sorted(self.of(workspace_id), key=lambda process: process.record.started_at)
        kept = {each.spec.agent_of: each for each in processes if each.spec.agent_of or self._has_failed_mark(each)}
        finished = [
            process
            for process in processes
            if not (process.record.is_live or is_of_activation(process.spec) or process in kept.values())
        ]
        finished.sort(key=lambda process: process.last_used_at, reverse=True)
        recent = sum(process.last_used_at > time.time() - _RECENT_S for process in finished)
        self.drop_idle(finished[max(_FINISHED_LIMIT, min(recent, _RECENT_LIMIT)) :])

    def drop_idle(self, processes: Sequence[TrackedProcess]) -> None:
        """Keeps each that left something running: a stop must still find that. So too with unimported messages."""
        ended = [process for process in processes if not (process.record.is_live or process.said.last_unheard())]
        self.remove([each for each in ended if each.state.left_nothing or not _descendants([each]).look()[0]])

    def look_for_messages(self, processes: Sequence[TrackedProcess]) -> None:
        for process in processes:
            if process.said.last_unheard() != process.last_unheard:
                with self._registry.batch():  # so that the last to look is the last to publish
                    process.last_unheard = process.said.last_unheard()
                    self.publish_exactly([process])

    def publish_exactly(self, processes: Sequence[TrackedProcess]) -> None:
        with self._registry.batch():
            for process in processes:
                if self._published(process):
                    self._records.put(process.id, self._record_of(process), durable=False)

    def _published(self, process: TrackedProcess) -> ProcessRecord | None:
        """None also once it has been to the trash and back: a thread that was held up may still have the old object."""
        return self._records.get(process.id) if self._processes.get(process.id, process) is process else None

    def _recover(self, folder: ProcessFolder) -> None:
        if (saved := folder.read()) and not self._registry.is_dead(folder.path.name):
            process = TrackedProcess(folder, saved[0], self._publish, self.on_activity)
            process.recover(saved[1])
            if not process.never_ran:
                self._add(process)
                self._records.put(process.id, self._record_of(process), durable=False)
                return
        shutil.rmtree(folder.path, ignore_errors=True)

    def _add(self, process: TrackedProcess) -> None:
        with self._lock:
            self._processes[process.id] = self._by_workspace[process.spec.workspace_id][process.id] = process

    def _forget(self, process: TrackedProcess) -> None:
        process.channel.close()
        if self._records.get(process.id):
            self._records.remove(process.id, for_good=False)
        shutil.rmtree(process.folder.path, ignore_errors=True)
        with self._lock:
            self._processes.pop(process.id, None)
            siblings = self._by_workspace[process.spec.workspace_id]
            siblings.pop(process.id, None)
            if not siblings:
                del self._by_workspace[process.spec.workspace_id]
        self.on_forget(process)

    def _publish(self, process: TrackedProcess) -> None:
        with self._registry.batch():
            if (old := self._published(process)) and _is_news(old, new := self._record_of(process)):
                self._records.put(process.id, new, durable=False)
        self.on_change(process)

    def _record_of(self, process: TrackedProcess) -> ProcessRecord:
        record = process.record  # read once, since another thread may replace it
        attention = self.attention_of(process, record)
        return replace(record, agent_of=process.spec.agent_of, attention=attention, last_unheard=process.last_unheard)

    def _has_failed_mark(self, process: TrackedProcess) -> bool:
        record = self._records.get(process.id)
        return bool(record and record.attention and record.attention.state is AttentionState.FAILED)

    def _refuse_second_agent(self, spec: ProcessSpec) -> None:
        for other in self.of(spec.workspace_id) if spec.agent_of else ():
            if other.spec.agent_of == spec.agent_of and other.record.is_live:
                raise NameTaken(f"Its agent, {other.record.name}, is still running.", hint=f"stead stop {other.id[:8]}")

    def _name_for(self, spec: ProcessSpec) -> str:
        """A derived name is unique in its workspace."""
        if spec.name is not None:
            if any(other.record.is_live and other.record.name == spec.name for other in self.of(spec.workspace_id)):
                raise NameTaken(f"A process called {spec.name!r} is running in this workspace.", hint="stead ps")
            return spec.name
        stem = re.sub(r"[^\w.-]+", "-", spec.script or PurePath(spec.command[0]).name)[:40].strip("-.") or "command"
        taken = {process.record.name for process in self.of(spec.workspace_id)}
        return next(name for name in numbered(stem) if name not in taken)


def is_of_activation(spec: ProcessSpec) -> bool:
    return spec.script == spec.name and spec.name in (PREPARE, *LIFECYCLE_SCRIPTS)


def _is_news(old: ProcessRecord, new: ProcessRecord) -> bool:
    has_aged = (new.last_output_at or 0) - (old.last_output_at or 0) >= _OUTPUT_NEWS_S
    return has_aged or replace(new, last_output_at=old.last_output_at) != old


def _dismiss_keepers(stopped: Sequence[TrackedProcess]) -> None:
    if lingering := [process for process in stopped if not process.state.left_nothing]:
        _descendants(lingering).dismiss_keepers()


def _descendants(processes: Sequence[TrackedProcess]) -> Descendants:
    from stead.hostnode.processes.descendants import Descendants  # psutil is slow to import

    return Descendants(processes)
