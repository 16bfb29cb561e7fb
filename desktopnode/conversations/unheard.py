"""Notices that a host has messages to import. The code that imports them is loaded only then."""

import threading
from collections.abc import Callable
from contextlib import suppress

from stead.actors.keys import KeyType
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.journal import JournalEntry
from stead.messages.errors import SteadError
from stead.messages.process import PROCESS
from stead.messages.said import UNHEARD_FIELD

_TOPICS = (f"resource:{PROCESS.name}", "conversation", "presence")
_IMPORTING = KeyType("importing")


class Unheard:
    def __init__(self, core: DesktopCore, import_announced: Callable[[], None]) -> None:
        self._core = core
        self._import_announced = import_announced
        self._is_due = threading.Event()

    def follow(self) -> None:
        self._core.on_stop.append(self._core.journal.listen(self._on_commit))

    def collect(self) -> None:
        if any(self._core.rows.mentioning(PROCESS.name, host, UNHEARD_FIELD) for host in self._core.connections):
            self._import_announced()

    def _on_commit(self, entries: list[JournalEntry] | None) -> None:
        if not self._is_due.is_set() and (entries is None or any(entry.topic in _TOPICS for entry in entries)):
            self._is_due.set()
            self._core.executor.submit((_IMPORTING(),), self._collect_due)

    def _collect_due(self) -> None:
        self._is_due.clear()
        with suppress(SteadError):  # they stay on the host
            self.collect()
