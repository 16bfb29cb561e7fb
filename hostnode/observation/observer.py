"""Keeps the git state of every tracked checkout current, and tells a listener when it changes."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import open_reader
from stead.hostnode.git.readers.asking import ask_git
from stead.hostnode.observation.changes import Changes, Totals
from stead.hostnode.observation.positions import Positions, Subject
from stead.hostnode.observation.scope import EVERYTHING
from stead.messages.errors import SteadError
from stead.messages.workspace import GitState


class ObserverListener(Protocol):
    def on_git_state(self, workspace_id: str, state: GitState | None, problem: str) -> None: ...
    def on_layout_changed(self, repository_id: str) -> None: ...
    def on_branches(self, repository_id: str, branches: dict[str, str]) -> None: ...


class Observer:
    def __init__(self, state_dir: Path, listener: ObserverListener, *, watch_budget: int | None = None) -> None:
        self._listener = listener
        self._repositories: dict[str, Positions] = {}
        self._tracked: dict[str, Subject] = {}
        self._reported: dict[str, tuple[GitState | None, str]] = {}
        self._branches: dict[str, dict[str, str]] = {}
        self._looking = threading.RLock()
        self._wake = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._poll, name="observer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()

    def track_repository(self, repository_id: str, common_dir: Path) -> None:
        self._repositories[repository_id] = Positions(open_reader(common_dir))

    def untrack_repository(self, repository_id: str) -> None:
        self._repositories.pop(repository_id, None)
        self._branches.pop(repository_id, None)

    def track(self, workspace_id: str, repository_id: str, checkout: Checkout, base: str | None) -> None:
        if self._tracked.get(workspace_id) != (checkout, base):
            self._tracked[workspace_id] = Subject(checkout, base)
            self._wake.set()

    def track_fresh(self, workspace_id: str, repository_id: str, checkout: Checkout, base: str | None) -> GitState:
        state = Positions(open_reader(checkout.common_dir)).locate_new(Subject(checkout, base))
        self._reported[workspace_id] = state, ""
        self.track(workspace_id, repository_id, checkout, base)
        return state

    def untrack(self, workspace_id: str) -> None:
        self._tracked.pop(workspace_id, None)
        self._reported.pop(workspace_id, None)

    def touch(self, workspace_id: str) -> None:
        self._wake.set()

    def look_now(self, workspace_id: str) -> None:
        with self._looking:
            if subject := self._tracked.get(workspace_id):
                report: tuple[GitState | None, str]
                try:
                    report = _look(subject), ""
                except (SteadError, OSError) as error:
                    report = None, SteadError.wrap(error).message
                if workspace_id in self._tracked and report != self._reported.get(workspace_id):
                    self._reported[workspace_id] = report
                    self._listener.on_git_state(workspace_id, *report)

    def barrier(self) -> None:
        with self._looking:
            for repository_id, positions in list(self._repositories.items()):
                self._listener.on_layout_changed(repository_id)
                with suppress(SteadError, OSError):
                    if (branches := positions.read_refs()) != self._branches.get(repository_id):
                        self._branches[repository_id] = branches
                        self._listener.on_branches(repository_id, branches)
            for workspace_id in list(self._tracked):
                self.look_now(workspace_id)

    def _poll(self) -> None:
        while not self._stopped:
            self._wake.clear()
            self.barrier()
            self._wake.wait(1)


def _look(subject: Subject) -> GitState:
    state, totals = Positions(open_reader(subject.checkout.common_dir)).locate_new(subject), Totals()
    if not subject.checkout.is_bare:
        changes = Changes(subject.checkout.path)
        tree = state.head or ask_git(subject.checkout.path, "hash-object", "-t", "tree", "--stdin").text
        changes.scan(EVERYTHING, tree, {})
        totals = changes.totals()
    return replace(state, dirty=any(totals), **totals._asdict())
