"""`desk.activation`: setting workspaces up and tearing them down, and approving their scripts."""

from collections.abc import Iterable

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.views import Workspace
from stead.messages.activation import Activate, Deactivate, ListScripts, Script, Trust
from stead.messages.status import SetupState


class Activations(Feature):
    """How a script ended shows in the workspace's `setup` and `problem`, and its log is that of its process."""

    def activate(self, workspace_id: str, *, wait: bool = True) -> Workspace:
        """Starts setup unless it is done, under way or awaits approval. With `wait`, returns once it has ended."""
        workspace = self._workspace(workspace_id)
        self._hosts.call(workspace.host, Activate(workspace.id))
        return self.wait(workspace_id) if wait else self._workspace(workspace_id)

    def wait(self, workspace_id: str, timeout_s: float | None = None) -> Workspace:
        """Waits until setup is not running, and returns the workspace."""
        patience = self._hosts.patience(self._workspace(workspace_id).host)
        patience.wait_until(lambda: self._workspace(workspace_id).setup is not SetupState.RUNNING, timeout_s)
        return self._workspace(workspace_id)

    def deactivate(self, workspace_id: str) -> Workspace:
        """Stops all that the workspace started, and runs teardown."""
        workspace = self._workspace(workspace_id)
        self._hosts.call(workspace.host, Deactivate(workspace.id))
        return self._workspace(workspace_id)

    def scripts(self, workspace_id: str) -> list[Script]:
        """Lists the scripts as the host has them now. Show those not `trusted`, and pass the same ones to `trust`.

        Code from outside the project's own branches that awaits approval comes first, with `is_outside_code` set and
        its source as `text`. Passing that to `trust` approves it for this workspace alone.
        """
        workspace = self._workspace(workspace_id)
        return self._hosts.call(workspace.host, ListScripts(workspace.id))

    def trust(self, workspace_id: str, scripts: Iterable[Script]) -> None:
        """Approves these exact texts for the workspace's repository, and starts each setup that waited for that."""
        self._catalog.subtasks.require_person("approve scripts")
        workspace = self._workspace(workspace_id)
        digests = [script.digest for script in scripts]
        self._hosts.call(workspace.host, Trust(workspace.id, digests))

    def _workspace(self, workspace_id: str) -> Workspace:
        return self._catalog.workspaces.meant_by(workspace_id)
