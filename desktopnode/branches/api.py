"""`desk.branches`."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

import msgspec

from stead.desktopnode.naming.names import is_id_prefix, only, qualified, readings
from stead.desktopnode.workspaces.view import Outcome
from stead.messages.branch import BRANCH
from stead.messages.errors import NotFound

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode


class Branch(msgspec.Struct, frozen=True):
    id: str
    name: str
    tip: str
    host: str
    project: str | None
    repository_id: str
    checked_out_in: str | None  # a workspace's path
    delete_pending: bool
    outcome: Outcome | None


class Branches:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk

    def list(self, *, host: str | None = None, project_id: str | None = None) -> builtins.list[Branch]:
        workspaces = self._desk.workspaces.list(host=host, project_id=project_id)
        roots = {(each.host, each.id): each for each in workspaces if each.id == each.repository_id}
        holders = {(each.host, each.repository_id, each.git.branch): each.path for each in workspaces if each.git}
        branches = [
            Branch(
                each.id,
                record.name,
                record.tip,
                each.host,
                root.project,
                root.id,
                holders.get((each.host, root.id, record.name)),
                each.delete_pending,
                each.outcome,
            )
            for each in self._desk.resources.list(BRANCH, host=host)
            if (record := each.record) and (root := roots.get((each.host, record.repository_id)))
        ]
        return sorted(branches, key=lambda branch: (branch.project or "", branch.host, branch.name))

    def find(self, name: str) -> Branch:
        """By name or id prefix, optionally narrowed as `host:project/name`."""
        branches = self.list()
        for reading in readings(name):
            admitted = [branch for branch in branches if reading.admits(branch.host, branch.project)]
            named = [branch for branch in admitted if branch.name == reading.name]
            if found := named or [branch for branch in admitted if is_id_prefix(reading.name, branch.id)]:
                return only(name, found, lambda each: f"{qualified(each.host, each.project, each.name)}  {each.id[:8]}")
        raise NotFound(f"No branch matches {name!r}.", hint="stead branch ls")

    def delete(self, branch_id: str, *, host: str | None = None) -> None:
        """Freezes the tip that the mirror shows, and returns once the tombstone is durable."""
        if self._desk.resources.get(BRANCH, branch_id, host=host) is None:
            raise NotFound(f"There is no branch with the id {branch_id!r}.", hint="stead branch ls")
        self._desk.resources.delete(branch_id, host=host)
