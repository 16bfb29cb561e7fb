"""Turns journal entries into events, with those for every view that a change shows through."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.views import Workspace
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
from stead.desktopnode.events.dependents import DependentEvents
from stead.desktopnode.events.marks import Marks, ResourceKey
from stead.desktopnode.hosts.connector import Host
from stead.desktopnode.processes.api import Processes
from stead.desktopnode.resources.api import Resources, pending_among
from stead.desktopnode.storage.journal import JournalEntry
from stead.messages.process import PROCESS
from stead.messages.workspace import WORKSPACE


class EventReader(Feature):
    """Remembers, for one subscriber, the few hosts and projects, and what a row cannot tell once it is gone."""

    def __init__(
        self, foundation: Foundation, resources: Resources, processes: Processes, dependents: DependentEvents
    ) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._processes = processes
        self._dependents = dependents
        self._other_kinds = [
            each.kind for each in self._core.definitions.values() if each.kind not in (WORKSPACE, PROCESS)
        ]
        self._known_hosts: dict[str, Host | None] = {}
        self._known_projects: dict[str, Project | None] = {}
        self._process_homes: dict[ResourceKey, str] = {}
        self._tombstones: set[ResourceKey] = set()

    def begin(self) -> None:
        self._known_hosts, self._known_projects = {host.name: host for host in self._hosts.list()}, {}
        self._process_homes = {(each.host, each.id): each.workspace_id for each in self._processes.list()}
        self._tombstones = {(row.host, row.id) for row in self._core.rows.tombstones()}

    def cover_early_changes(self, early: Sequence[JournalEntry]) -> list[JournalEntry]:
        """For changes from before `begin`, whose earlier state is unknown. Returns what else to read, to be safe."""
        for each in early:
            self._known_hosts.pop(each.id, None)
        gone = [each for each in early if each.host and not self._core.rows.get(each.host, each.id)]
        if any(each.topic in ("host", "tombstone") for each in early):
            cleared = [each for each in early if each.topic == "tombstone"]
            self._tombstones.update((each.host, each.id) for each in (*gone, *cleared) if each.host)
        hosts = {each.host for each in gone if each.host and each.topic == f"resource:{PROCESS.name}"}
        return [JournalEntry(f"resource:{WORKSPACE.name}", *key) for host in hosts for key in self._workspaces_in(host)]

    def snapshot(self) -> Snapshot:
        self.begin()
        changes: list[Change] = [HostChanged(name, host) for name, host in self._known_hosts.items()]
        changes += [ProjectChanged(project.id, project) for project in self._catalog.projects.all()]
        changes += [TaskChanged(task.id, task) for task in self._catalog.tasks.of()]
        changes += [WorkspaceChanged(each.host, each.id, self._noted(each)) for each in self._catalog.workspaces.all()]
        changes += [ProcessChanged(each.host, each.id, each) for each in self._processes.list()]
        for kind in self._other_kinds:
            changes += [ResourceChanged(each.host, each.id, kind.name, each) for each in self._resources.list(kind)]
        pending = self._resources.pending()
        self._tombstones = {(each.host, each.id) for each in pending}
        changes += [PendingDeleteChanged(each.host, each.id, each) for each in pending]
        return Snapshot((*changes, *self._dependents.all()))

    def host_marks(self) -> list[JournalEntry]:
        return [JournalEntry("presence", name, name) for name, host in self._known_hosts.items() if host]

    def changes(self, entries: Iterable[JournalEntry]) -> list[Change]:
        """Each step may add marks for those after it."""
        marks = Marks(entries)
        self._follow_bindings(marks)
        hosts, projects, tasks = [*self._read_hosts(marks)], [*self._read_projects(marks)], [*self._read_tasks(marks)]
        processes = [*self._read_processes(marks)]
        workspaces, others = self._read_workspaces(marks), self._read_resources(marks)
        pending, dependents = self._read_pending(marks), self._dependents.changed(marks)
        return [*hosts, *projects, *tasks, *workspaces, *processes, *others, *pending, *dependents]

    def _follow_bindings(self, marks: Marks) -> None:
        for owner_id in marks.ids["binding"]:
            for table in (self._catalog.tasks, self._catalog.projects, self._dependents.conversations):
                if table.has_row(owner_id):
                    marks.ids[table.noun][owner_id] = None
        for key in marks.bound:
            if (row := self._core.rows.get(*key)) and row.kind == WORKSPACE.name:
                marks.add_workspaces([key])

    def _read_hosts(self, marks: Marks) -> Iterator[HostChanged]:
        for name in marks.ids["host"] | marks.ids["presence"]:
            host, before = self._hosts.get(name), self._known_hosts.get(name)
            self._known_hosts[name] = host
            if host and before and msgspec.structs.replace(before, observed_at=host.observed_at) == host:
                continue
            yield HostChanged(name, host)
            if not (host and before and host.reachable == before.reachable):
                marks.add_workspaces(self._workspaces_in(name))

    def _read_projects(self, marks: Marks) -> Iterator[ProjectChanged]:
        # A project shows the paths of its repositories.
        holders = [owner for key in marks.keys[WORKSPACE.name] for owner in self._core.bindings.owners(*key)]
        for project_id in dict.fromkeys([*marks.ids["project"], *holders]):
            project = self._catalog.projects.get(project_id)
            if project_id in marks.ids["project"]:
                self._mark_contents(project_id, marks)
            elif project in (None, self._known_projects.get(project_id)):
                continue
            self._known_projects[project_id] = project
            yield ProjectChanged(project_id, project)

    def _mark_contents(self, project_id: str, marks: Marks) -> None:
        marks.ids["task"].update((task.id, None) for task in self._catalog.tasks.of(project_id))
        for host, root_id in self._core.bindings.of(project_id):
            marks.add_workspaces(self._workspaces_in(host, root_id))

    def _read_tasks(self, marks: Marks) -> Iterator[TaskChanged]:
        for task_id in marks.ids["task"]:
            marks.add_workspaces(key for key in self._core.bindings.of(task_id) if self._core.rows.get(*key))
            yield TaskChanged(task_id, self._catalog.tasks.get(task_id))

    def _read_processes(self, marks: Marks) -> Iterator[ProcessChanged]:
        for host, process_id in marks.keys[PROCESS.name]:
            process = self._processes.get(process_id)
            home = self._process_homes.pop((host, process_id), None)
            if home := process.workspace_id if process else home:
                marks.add_workspaces([(host, home)])
            yield ProcessChanged(host, process_id, process)

    def _read_workspaces(self, marks: Marks) -> list[WorkspaceChanged]:
        keys = marks.keys[WORKSPACE.name]
        found = {(each.host, each.id): self._noted(each) for each in self._catalog.workspaces.get_many(keys)}
        return [WorkspaceChanged(*key, found.get(key)) for key in keys]

    def _read_resources(self, marks: Marks) -> Iterator[ResourceChanged]:
        for kind in self._other_kinds:
            for host, resource_id in marks.keys[kind.name]:
                yield ResourceChanged(host, resource_id, kind.name, self._resources.get(kind, resource_id, host=host))

    def _read_pending(self, marks: Marks) -> Iterator[PendingDeleteChanged]:
        keys = [key for of_kind in marks.keys.values() for key in of_kind]
        rows = [row for key in keys if (row := self._core.rows.get(*key)) and row.is_tombstone]
        found = {(each.host, each.id): each for each in pending_among(self._core, self._catalog.workspaces, rows)}
        for key in keys:
            if key in found or key in self._tombstones:
                yield PendingDeleteChanged(*key, found.get(key))
        self._tombstones.difference_update(keys)
        self._tombstones.update(found)

    def _workspaces_in(self, host: str, scope: str | None = None) -> list[ResourceKey]:
        return [(host, row.id) for row in self._core.rows.of_kind(WORKSPACE.name, host, scope)]

    def _noted(self, workspace: Workspace) -> Workspace:
        for process in workspace.processes:
            self._process_homes[workspace.host, process.id] = workspace.id
        return workspace
