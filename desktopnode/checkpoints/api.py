"""`desk.checkpoints`. The mirror does not hold them, so each call asks the workspace's host."""

from stead.desktopnode.catalog.feature import Feature
from stead.messages.checkpoint import Checkpoint, ListCheckpoints, TakeCheckpoint, checked_label
from stead.messages.errors import InvalidInput


class Checkpoints(Feature):
    def history(self, workspace_id: str, *, limit: int | None = None, host: str | None = None) -> list[Checkpoint]:
        """Lists the workspace's checkpoints, newest first, or only the newest `limit` of them."""
        if limit is not None and not 0 < limit < 2**63:
            raise InvalidInput(f"A limit is a number from 1 up, and not {limit}.", hint="")
        workspace = self._catalog.workspaces.require(workspace_id, host)
        found: list[Checkpoint] = []
        while True:
            verb = ListCheckpoints(workspace.id, found[-1] if found else None, limit and limit - len(found))
            page = self._hosts.call(workspace.host, verb)
            found += page.checkpoints
            if not page.has_more:
                return found

    def take(self, workspace_id: str, label: str = "", *, host: str | None = None) -> Checkpoint:
        """Takes one now, and returns once it is on disk. If nothing has changed, it returns the newest."""
        workspace = self._catalog.workspaces.require(workspace_id, host)
        return self._hosts.call(workspace.host, TakeCheckpoint(workspace.id, checked_label(label)))
