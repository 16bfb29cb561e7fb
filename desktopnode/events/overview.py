"""A desktop's state as its events tell it, with severity rolled up from workspace to task, project and host.

It does no I/O and takes no lock. One change costs the same however much it holds.
"""

from collections import Counter
from typing import TypeVar

from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.catalog.workspaces import for_task
from stead.desktopnode.events.changes import (
    Event,
    HostChanged,
    PendingDeleteChanged,
    ProjectChanged,
    Snapshot,
    TaskChanged,
    WorkspaceChanged,
)
from stead.desktopnode.hosts.connector import Host
from stead.desktopnode.resources.api import PendingDelete
from stead.messages.status import PRESENCES, TASK_STATUSES, Severity, worst

K = TypeVar("K")
V = TypeVar("V", Host, Project, Task, Workspace, PendingDelete)

_Vote = tuple[str, str | None, Severity]  # for a "host" by its name, or a "project" by its id


class Overview:
    """Pass it every event of a subscription that began `with_current`. Resources are keyed by host and id."""

    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.projects: dict[str, Project] = {}
        self.tasks: dict[str, Task] = {}
        self.workspaces: dict[tuple[str, str], Workspace] = {}
        self.pending: dict[tuple[str, str], PendingDelete] = {}
        self._votes: Counter[_Vote] = Counter()

    def apply(self, event: Event) -> None:
        """Takes one event into account."""
        match event:
            case WorkspaceChanged():
                self._put(self.workspaces, (event.host, event.id), event.workspace)
            case TaskChanged():
                self._put(self.tasks, event.id, event.task)
            case HostChanged():
                self._put(self.hosts, event.name, event.host)
            case ProjectChanged():
                self._put(self.projects, event.id, event.project)
            case PendingDeleteChanged():
                self._put(self.pending, (event.host, event.id), event.pending)
            case Snapshot():
                for held in (self.hosts, self.projects, self.tasks, self.workspaces, self.pending, self._votes):
                    held.clear()
                for change in event.changes:
                    self.apply(change)

    def workspace_of(self, task: Task) -> Workspace | None:
        """Returns the task's workspace, or None. Its attention and severity leave out other tasks' agents."""
        workspace = self.workspaces.get((task.host or "", task.workspace_id or ""))
        return workspace and for_task(workspace, task.id)

    def task_severity(self, task: Task) -> Severity:
        """Returns the worse of the task's own status and its workspace's severity."""
        workspace = self.workspace_of(task)
        return worst((_own_severity(task), workspace.severity if workspace else Severity.OK))

    def project_severity(self, project_id: str | None) -> Severity:
        """Returns the worst among its tasks and workspaces. None stands for the workspaces that have no project."""
        return self._rollup("project", project_id)

    def host_severity(self, name: str) -> Severity:
        """Returns the worst among the host's presence, its workspaces and its pending deletes of every kind."""
        return self._rollup("host", name)

    def _rollup(self, level: str, key: str | None) -> Severity:
        return worst(severity for severity in Severity if self._votes[level, key, severity])

    def _put(self, held: dict[K, V], key: K, value: V | None) -> None:
        for vote in _votes(held.pop(key, None)):
            self._votes[vote] -= 1
        if value is not None:
            held[key] = value
        for vote in _votes(value):
            self._votes[vote] += 1


def _own_severity(task: Task) -> Severity:
    return Severity.OK if task.archived_at else TASK_STATUSES.severity(task.status)


def _votes(thing: object) -> tuple[_Vote, ...]:
    match thing:
        case Workspace():
            return ("project", thing.project_id, thing.severity), ("host", thing.host, thing.severity)
        case Task():
            return (("project", thing.project_id, _own_severity(thing)),)
        case Host():
            return (("host", thing.name, PRESENCES.severity(thing.presence)),)
        case PendingDelete():
            return (("host", thing.host, Severity.ERROR if thing.has_failed else Severity.BUSY),)
    return ()
