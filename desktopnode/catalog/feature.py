"""The three collaborators that every feature has. A feature names any others in its own constructor."""

import msgspec

from stead.desktopnode.catalog.projects import ProjectTable
from stead.desktopnode.catalog.seen import SeenTable
from stead.desktopnode.catalog.subtasks import SubtaskTable
from stead.desktopnode.catalog.tasks import TaskTable
from stead.desktopnode.catalog.workspaces import WorkspaceViews
from stead.desktopnode.hosts.connector import HostConnector
from stead.desktopnode.runtime.core import DesktopCore


class Catalog(msgspec.Struct, frozen=True):
    projects: ProjectTable
    tasks: TaskTable
    workspaces: WorkspaceViews
    seen: SeenTable
    subtasks: SubtaskTable


class Foundation(msgspec.Struct, frozen=True):
    core: DesktopCore
    hosts: HostConnector
    catalog: Catalog


class Feature:
    def __init__(self, foundation: Foundation) -> None:
        self._foundation = foundation
        self._core, self._hosts, self._catalog = foundation.core, foundation.hosts, foundation.catalog
