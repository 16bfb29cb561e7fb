"""Keeps the attention of every process on this host. Its one thread hears of reports, and notices time passing."""

import logging
import os
import selectors
import threading
import time
from contextlib import suppress
from pathlib import Path

from stead._reporting import WAKE_PIPE
from stead.hostnode.attention.equipment import Equipment
from stead.hostnode.attention.watched import Watched
from stead.hostnode.processes.activity import Activity
from stead.hostnode.processes.table import ProcessTable, is_of_activation
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.attention import AttentionRecord
from stead.messages.process import ProcessRecord

log = logging.getLogger(__name__)

_LOOK_S = 1.0
_PIPE_BYTES = 2**16


class AttentionWatcher:
    def __init__(self, host_folder: Path, table: ProcessTable) -> None:
        self._table = table
        self._pipe_path = host_folder / WAKE_PIPE
        self._equipment = Equipment(host_folder / "bin")
        self._lock = threading.Lock()
        self._watched: dict[TrackedProcess, Watched] = {}
        self._stopping = threading.Event()
        self._pipe: tuple[int, int] | None = None
        self._thread = threading.Thread(target=self._run, name="stead-attention", daemon=True)
        table.attention_of = self._attention_of
        table.on_activity = self._hear
        table.on_forget = self._drop
        table.variables_for = self._equipment.variables

    def start(self) -> None:
        try:
            self._pipe = _open_pipe(self._pipe_path)
            self._equipment.install()
        except OSError as error:  # a full disk must not keep the host from starting
            log.warning("Reports may be late, or lack their command: %s", error)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._pipe:
            with suppress(BlockingIOError):
                os.write(self._pipe[1], b"\n")
        if self._thread.is_alive():
            self._thread.join()
        for descriptor in self._pipe or ():
            os.close(descriptor)
        self._pipe = None
        self._pipe_path.unlink(missing_ok=True)
        for watched in [*self._watched.values()]:
            watched.save()

    def catch_up(self) -> None:
        """Publishes every report that was made before now, and when exactly each process last wrote."""
        for watched in [*self._watched.values()]:
            watched.take_report()
        self._table.publish_exactly([*self._watched])
        self._table.look_for_messages(self._table.all())

    def _attention_of(self, process: TrackedProcess, record: ProcessRecord) -> AttentionRecord | None:
        return watched.attention(record) if (watched := self._watch(process)) else None

    def _hear(self, process: TrackedProcess, activity: Activity) -> None:
        if process.record.is_live and (watched := self._watch(process)):
            watched.hear(activity)
            self._publish_news(process, watched)

    def _watch(self, process: TrackedProcess) -> Watched | None:
        if is_of_activation(process.spec):  # the workspace's setup state tells of those
            return None
        with self._lock:
            watched = self._watched.get(process) or Watched(process)
            if process.record.is_live:
                self._watched[process] = watched
            return watched

    def _drop(self, process: TrackedProcess) -> None:
        with self._lock:
            self._watched.pop(process, None)

    def _publish_news(self, process: TrackedProcess, watched: Watched) -> None:
        if watched.has_news():
            self._table.publish_exactly([process])

    def _run(self) -> None:
        next_look_s = 0.0
        with selectors.PollSelector() as selector:
            if self._pipe:
                selector.register(self._pipe[0], selectors.EVENT_READ)
            while not self._stopping.is_set():
                try:
                    if time.monotonic() >= next_look_s:
                        next_look_s = time.monotonic() + _LOOK_S
                        self._look()
                    for ready, _ in selector.select(next_look_s - time.monotonic()):
                        self._take_reports(os.read(ready.fd, _PIPE_BYTES).decode(errors="replace").split())
                except Exception:
                    log.exception("Judging attention failed")

    def _take_reports(self, process_ids: list[str]) -> None:
        for process in filter(None, map(self._table.find, set(process_ids))):
            self._table.look_for_messages([process])
            if watched := self._watched.get(process):
                watched.take_report()
                self._publish_news(process, watched)

    def _look(self) -> None:
        self._table.look_for_messages([*self._watched])
        for process, watched in [*self._watched.items()]:
            if not process.record.is_live:
                self._drop(process)
                continue
            watched.take_report()  # a sandbox may have kept it from the pipe
            watched.look_for_progress()
            watched.look_for_question()
            self._publish_news(process, watched)
            watched.save()


def _open_pipe(path: Path) -> tuple[int, int]:
    """Its own writing end keeps it from reading as ended between reports."""
    path.unlink(missing_ok=True)
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK), os.open(path, os.O_WRONLY | os.O_NONBLOCK)
