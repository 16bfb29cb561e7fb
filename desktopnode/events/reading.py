"""Turns journal entries into events, with those for every view that a change shows through."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from stead.desktopnode.events.changes import (
    Change,
    HostChanged,
    PendingDeleteChanged,
    ProcessChanged,
    ProjectChanged,
    ResourceChanged,
    Snapshot,
    TaskChanged,
    WorkspaceChanged,
)
from stead.desktopnode.events.dependents import all_dependents, changed_dependents
from stead.desktopnode.events.marks import Key, Marks
from stead.desktopnode.hosts.api import Host
from stead.desktopnode.projects.api import Project
from stead.desktopnode.storage.journal import JournalEntry
from stead.desktopnode.workspaces.view import Workspace
from stead.messages.process import PROCESS
from stead.messages.workspace import WORKSPACE

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode


class EventReader:
    """Remembers, for one subscriber, the few hosts and projects, and what a row cannot tell once it is gone."""

    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._core = desk.core
        self._hosts: dict[str, Host | None] = {}
        self._projects: dict[str, Project | None] = {}
        self._process_homes: dict[Key, str] = {}
        self._tombstones: set[Key] = set()

    def begin(self) -> None:
        self._hosts, self._projects = {host.name: host for host in self._desk.hosts.list()}, {}
        self._process_homes = {(each.host, each.id): each.workspace_id for each in self._desk.processes.list()}
        self._tombstones = {(row.host, row.id) for row in self._core.rows.tombstones()}

    def allow_for(self, early: Sequence[JournalEntry]) -> list[JournalEntry]:
        """For changes from before `begin`, whose earlier state is unknown. Returns what else to read, to be safe."""
        for each in early:
            self._hosts.pop(each.id, None)
        gone = [each for each in early if each.host and not self._core.rows.get(each.host, each.id)]
        if any(each.topic in ("host", "tombstone") for each in early):
            cleared = [each for each in early if each.topic == "tombstone"]
            self._tombstones.update((each.host, each.id) for each in (*gone, *cleared) if each.host)
        hosts = {each.host for each in gone if each.host and each.topic == f"resource:{PROCESS.name}"}
        return [JournalEntry(f"resource:{WORKSPACE.name}", *key) for host in hosts for key in self._workspaces_in(host)]

    def snapshot(self) -> Snapshot:
        self.begin()
        desk = self._desk
        changes: list[Change] = [HostChanged(name, host) for name, host in self._hosts.items()]
        changes += [ProjectChanged(project.id, project) for project in desk.projects.list()]
        changes += [TaskChanged(task.id, task) for task in desk.tasks.list(archived=True)]
        changes += [WorkspaceChanged(each.host, each.id, self._noted(each)) for each in desk.workspaces.list()]
        changes += [ProcessChanged(each.host, each.id, each) for each in desk.processes.list()]
        for name, half in self._core.halves.items():
            if name not in (WORKSPACE.name, PROCESS.name):
                changes += [ResourceChanged(each.host, each.id, name, each) for each in desk.resources.list(half.kind)]
        pending = desk.resources.pending()
        self._tombstones = {(each.host, each.id) for each in pending}
        changes += [PendingDeleteChanged(each.host, each.id, each) for each in pending]
        return Snapshot((*changes, *all_dependents(desk)))

    def host_marks(self) -> list[JournalEntry]:
        return [JournalEntry("presence", name, name) for name, host in self._hosts.items() if host]

    def changes(self, entries: Iterable[JournalEntry]) -> list[Change]:
        """Each step may add marks for those after it."""
        marks = Marks(entries)
        self._follow_bindings(marks)
        hosts, projects, tasks = [*self._read_hosts(marks)], [*self._read_projects(marks)], [*self._read_tasks(marks)]
        processes = [*self._read_processes(marks)]
        workspaces, others = self._read_workspaces(marks), self._read_resources(marks)
        pending, dependents = self._read_pending(marks), changed_dependents(self._desk, marks)
        return [*hosts, *projects, *tasks, *workspaces, *processes, *others, *pending, *dependents]

    def _follow_bindings(self, marks: Marks) -> None:
        store = self._core.store
        for owner_id in marks.ids["binding"]:
            for topic, table in (("task", "tasks"), ("project", "projects"), ("conversation", "conversations")):
                if store.value(f"SELECT 1 FROM {table} WHERE id = ?", owner_id):
                    marks.ids[topic][owner_id] = None
        for key in marks.bound:
            if (row := self._core.rows.get(*key)) and row.kind == WORKSPACE.name:
                marks.add_workspaces([key])

    def _read_hosts(self, marks: Marks) -> Iterator[HostChanged]:
        for name in marks.ids["host"] | marks.ids["presence"]:
            host, before = self._desk.hosts.get(name), self._hosts.get(name)
            self._hosts[name] = host
            if host and before and msgspec.structs.replace(before, observed_at=host.observed_at) == host:
                continue
            yield HostChanged(name, host)
            if not (host and before and host.reachable == before.reachable):
                marks.add_workspaces(self._workspaces_in(name))

    def _read_projects(self, marks: Marks) -> Iterator[ProjectChanged]:
        # A project shows the paths of its repositories.
        holders = [owner for key in marks.keys[WORKSPACE.name] for owner in self._core.bindings.owners(*key)]
        for project_id in dict.fromkeys([*marks.ids["project"], *holders]):
            project = self._desk.projects.get(project_id)
            if project_id in marks.ids["project"]:
                self._mark_contents(project_id, marks)
            elif project in (None, self._projects.get(project_id)):
                continue
            self._projects[project_id] = project
            yield ProjectChanged(project_id, project)

    def _mark_contents(self, project_id: str, marks: Marks) -> None:
        marks.ids["task"].update((task.id, None) for task in self._desk.tasks.list(project_id, archived=True))
        for host, root_id in self._core.bindings.of(project_id):
            marks.add_workspaces(self._workspaces_in(host, root_id))

    def _read_tasks(self, marks: Marks) -> Iterator[TaskChanged]:
        for task_id in marks.ids["task"]:
            marks.add_workspaces(key for key in self._core.bindings.of(task_id) if self._core.rows.get(*key))
            yield TaskChanged(task_id, self._desk.tasks.get(task_id))

    def _read_processes(self, marks: Marks) -> Iterator[ProcessChanged]:
        for host, process_id in marks.keys[PROCESS.name]:
            process = self._desk.processes.get(process_id)
            home = self._process_homes.pop((host, process_id), None)
            if home := process.workspace_id if process else home:
                marks.add_workspaces([(host, home)])
            yield ProcessChanged(host, process_id, process)

    def _read_workspaces(self, marks: Marks) -> list[WorkspaceChanged]:
        keys = marks.keys[WORKSPACE.name]
        found = {(each.host, each.id): self._noted(each) for each in self._desk.workspaces.get_many(keys)}
        return [WorkspaceChanged(*key, found.get(key)) for key in keys]

    def _read_resources(self, marks: Marks) -> Iterator[ResourceChanged]:
        for name, half in self._core.halves.items():
            if name not in (WORKSPACE.name, PROCESS.name):
                for host, resource_id in marks.keys[name]:
                    resource = self._desk.resources.get(half.kind, resource_id, host=host)
                    yield ResourceChanged(host, resource_id, name, resource)

    def _read_pending(self, marks: Marks) -> Iterator[PendingDeleteChanged]:
        keys = [key for of_kind in marks.keys.values() for key in of_kind]
        rows = [row for key in keys if (row := self._core.rows.get(*key)) and row.is_tombstone]
        found = {(each.host, each.id): each for each in self._desk.resources.pending_among(rows)}
        for key in keys:
            if key in found or key in self._tombstones:
                yield PendingDeleteChanged(*key, found.get(key))
        self._tombstones.difference_update(keys)
        self._tombstones.update(found)

    def _workspaces_in(self, host: str, scope: str | None = None) -> list[Key]:
        return [(host, row.id) for row in self._core.rows.of_kind(WORKSPACE.name, host, scope)]

    def _noted(self, workspace: Workspace) -> Workspace:
        for process in workspace.processes:
            self._process_homes[workspace.host, process.id] = workspace.id
        return workspace
