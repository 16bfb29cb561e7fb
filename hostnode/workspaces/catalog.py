"""The workspace records, and the surveys and observations that keep them true."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import RefReader
from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.observation.observer import Observer
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.workspaces.locating import verified
from stead.hostnode.workspaces.probing import is_folder
from stead.hostnode.workspaces.survey import Surveyor
from stead.messages.errors import NotFound, NotReady, OutcomeClass
from stead.messages.hints import pasteable
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE, GitState, WorkspaceKind, WorkspaceRecord

_OPEN_READERS = 8


class Catalog:
    def __init__(self, host: HostContext) -> None:
        self.home = host.home
        self.registry = host.registry
        self.records = host.registry.of(WORKSPACE)
        self.observer = Observer(host.home / "host", self, read_host_settings(host.home).watcher)
        self.branch_listeners: list[Callable[[str, dict[str, str]], None]] = []
        # Told of a worktree that is new to this run, or has moved, before its record is.
        self.on_found: Callable[[str, Checkout], None] = lambda workspace_id, checkout: None
        self.reader = lru_cache(_OPEN_READERS)(RefReader)
        self._surveyors: dict[str, Surveyor] = {}
        self._surveyors_lock = threading.Lock()

    def record(self, workspace_id: str) -> WorkspaceRecord:
        if record := self.records.get(workspace_id):
            return record
        raise NotFound(f"This host has no workspace {workspace_id[:80]}.", hint="stead sync")

    def checkout(self, workspace_id: str) -> Checkout:
        record = self.record(workspace_id)
        if checkout := verified(workspace_id, record):
            return checkout
        if record.kind is WorkspaceKind.DIRECTORY:
            raise NotReady(f"{record.path} is not a git repository.", hint=pasteable("git init", record.path))
        raise NotReady(f"The {record.kind} at {record.path} is missing or broken. {record.problem}".rstrip())

    def repository(self, repository_id: str) -> Checkout:
        record = self.record(repository_id)
        if record.kind is WorkspaceKind.WORKTREE:
            raise NotFound(f"{record.path} is a worktree, where a repository is needed.")
        if checkout := verified(repository_id, record):
            return checkout
        self.survey(repository_id)
        return self.checkout(repository_id)

    def repository_id_of(self, workspace_id: str) -> str:
        """A plain folder stands for itself."""
        return self.record(workspace_id).repository_id or workspace_id

    def repository_reader(self, repository_id: str) -> RefReader:
        return self.reader(self.repository(repository_id).common_dir)

    def add_start_notes(self, workspace_id: str, notes: Sequence[str]) -> None:
        if notes:
            with self.registry.batch():
                earlier = self.record(workspace_id).start_notes or []
                self.records.update(workspace_id, durable=False, start_notes=list(dict.fromkeys([*earlier, *notes])))

    def surveyor(self, repository_id: str) -> Surveyor:
        with self._surveyors_lock:
            if repository_id not in self._surveyors:
                self._surveyors[repository_id] = Surveyor(
                    repository_id, self.registry, self.observer, self.on_branches, self.on_found
                )
            return self._surveyors[repository_id]

    def surveys_paused(self, repository_id: str) -> AbstractContextManager[object]:
        return self.surveyor(repository_id).lock

    def survey(self, scope: str) -> None:
        record = self.records.get(scope)
        if record and record.kind is WorkspaceKind.REPOSITORY:
            self.surveyor(scope).survey()
        elif record and record.kind is WorkspaceKind.DIRECTORY:
            self._look_at_folder(scope, record)

    def survey_outdated(self) -> None:
        for workspace_id, record in self.records.all().items():
            if record.kind is WorkspaceKind.DIRECTORY:
                self._look_at_folder(workspace_id, record)
            elif record.kind is WorkspaceKind.REPOSITORY:
                self.surveyor(workspace_id).survey_if_outdated()

    def require_known_absent(self, resource_id: str, noun: str, repository_id: str) -> None:
        """Having no record proves nothing before the repository was looked at."""
        if not self.registry.is_dead(resource_id) and not self.registry.has_looked(repository_id):
            raise NotReady(
                f"The host has not been able to look at this {noun}'s repository since it started.",
                hint=f"stead untrack {resource_id}",
                class_=OutcomeClass.TRANSIENT,
            )

    def release(self, scope: str) -> None:
        surveyor = self.surveyor(scope)
        with surveyor.lock:
            surveyor.untrack_all()
            self.registry.release(scope)

    def on_git_state(self, workspace_id: str, state: GitState | None, problem: str) -> None:
        with self.registry.batch():
            record = self.records.get(workspace_id)
            # A report can arrive after its checkout was untracked, and would then never be corrected.
            current = record and record.repository_id and self.surveyor(record.repository_id).tracked(workspace_id)
            if record and current and record.status not in (WorkspaceStatus.MISSING, WorkspaceStatus.BROKEN):
                # The last review stands for the moment until the next, unless the state has been unknown since.
                state = state and replace(state, total=record.git.total if record.git else None)
                conflicts = record.conflicts if state and record.git else None
                self.records.update(workspace_id, durable=False, git=state, problem=problem, conflicts=conflicts)

    def on_layout_changed(self, repository_id: str) -> None:
        self.survey(repository_id)

    def on_branches(self, repository_id: str, tips: dict[str, str]) -> None:
        with self.registry.batch():
            if self.records.get(repository_id):
                for listener in self.branch_listeners:
                    listener(repository_id, tips)

    def _look_at_folder(self, workspace_id: str, record: WorkspaceRecord) -> None:
        try:
            there = is_folder(Path(record.path))
        except OSError as error:
            self.records.update(workspace_id, durable=False, problem=f"Cannot look: {error}")
            return
        status, problem = (WorkspaceStatus.READY, "") if there else (WorkspaceStatus.MISSING, "It is gone.")
        with self.registry.batch():
            if self.records.update(workspace_id, durable=status != record.status, status=status, problem=problem):
                self.registry.mark_looked(workspace_id)
