"""The events. Each names one thing and carries its new value, or None when it is gone."""

from typing import Any

import msgspec

from stead.desktopnode.automations.runs import Run
from stead.desktopnode.automations.table import Automation
from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.hosts.connector import Host
from stead.desktopnode.processes.api import Process
from stead.desktopnode.resources.api import PendingDelete, Resource


class _Event(msgspec.Struct, frozen=True, tag_field="event"):
    pass


class HostChanged(_Event, frozen=True, tag="host"):
    name: str
    host: Host | None


class ProjectChanged(_Event, frozen=True, tag="project"):
    id: str
    project: Project | None


class TaskChanged(_Event, frozen=True, tag="task"):
    id: str
    task: Task | None


class WorkspaceChanged(_Event, frozen=True, tag="workspace"):
    host: str
    id: str
    workspace: Workspace | None


class ProcessChanged(_Event, frozen=True, tag="process"):
    host: str
    id: str
    process: Process | None


class ResourceChanged(_Event, frozen=True, tag="resource"):
    """For every other kind: branches, and those that an app defines."""

    host: str
    id: str
    kind: str
    resource: Resource[Any] | None


class PendingDeleteChanged(_Event, frozen=True, tag="pending_delete"):
    """For a tombstone of any kind. It is gone once it is carried out, withdrawn or untracked."""

    host: str
    id: str
    pending: PendingDelete | None


class ConversationChanged(_Event, frozen=True, tag="conversation"):
    """New messages show as a higher `message_count`."""

    id: str
    conversation: Conversation | None


class AutomationChanged(_Event, frozen=True, tag="automation"):
    id: str
    automation: Automation | None


class RunChanged(_Event, frozen=True, tag="run"):
    id: str
    run: Run | None


Change = (
    HostChanged
    | ProjectChanged
    | TaskChanged
    | WorkspaceChanged
    | ProcessChanged
    | ResourceChanged
    | PendingDeleteChanged
    | ConversationChanged
    | AutomationChanged
    | RunChanged
)


class Snapshot(_Event, frozen=True, tag="snapshot"):
    """Everything that there is. Forget what you held, and apply these."""

    changes: tuple[Change, ...]


Event = Change | Snapshot
