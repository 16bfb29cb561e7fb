"""`desk.branches`."""

import builtins

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Outcome
from stead.desktopnode.naming.resolver import among, only, qualified, resolve
from stead.desktopnode.resources.api import Resources
from stead.messages.branch import BRANCH
from stead.messages.errors import NotFound
from stead.messages.naming import is_id_prefix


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


class Branches(Feature):
    def __init__(self, foundation: Foundation, resources: Resources) -> None:
        super().__init__(foundation)
        self._resources = resources

    def list(self, *, host: str | None = None, project_id: str | None = None) -> builtins.list[Branch]:
        """Lists the branches, by project, host and name."""
        workspaces = self._catalog.workspaces.all(host, project_id)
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
            for each in self._resources.list(BRANCH, host=host)
            if (record := each.record) and (root := roots.get((each.host, record.repository_id)))
        ]
        return sorted(branches, key=lambda branch: (branch.project or "", branch.host, branch.name))

    def find(self, name: str) -> Branch:
        """Finds a branch by name or id prefix, optionally narrowed as `host:project/name`."""
        branches = self.list()
        named = among(branches, lambda each, text: each.name == text)
        by_prefix = among(branches, lambda each, text: is_id_prefix(text, each.id))
        if found := resolve(name, lambda reading: [*named(reading)] or by_prefix(reading)):
            return only(name, found, lambda each: f"{qualified(each.host, each.project, each.name)}  {each.id[:8]}")
        raise NotFound(f"No branch matches {name!r}.", hint="stead branch ls")

    def delete(self, branch_id: str, *, host: str | None = None) -> None:
        """Deletes the branch at the tip that the mirror shows, and returns once the tombstone is durable."""
        if self._resources.get(BRANCH, branch_id, host=host) is None:
            raise NotFound(f"There is no branch with the id {branch_id!r}.", hint="stead branch ls")
        self._resources.delete(branch_id, host=host)
