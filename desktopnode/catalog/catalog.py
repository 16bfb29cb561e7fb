"""The three together, since few features need only one."""

from __future__ import annotations

from typing import NamedTuple

from stead.desktopnode.catalog.projects import ProjectTable
from stead.desktopnode.catalog.tasks import TaskTable
from stead.desktopnode.catalog.workspaces import WorkspaceViews


class Catalog(NamedTuple):
    projects: ProjectTable
    tasks: TaskTable
    workspaces: WorkspaceViews
