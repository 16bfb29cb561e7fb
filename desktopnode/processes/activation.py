"""`desk.activation`: setting workspaces up and tearing them down, and approving their scripts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from stead.desktopnode.processes.api import callers_environment, require_workspace
from stead.desktopnode.processes.streams import PATIENCE_S, Patience
from stead.messages.activation import Activate, Deactivate, ListScripts, Script, Trust
from stead.messages.status import SetupState

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode
    from stead.desktopnode.workspaces.view import Workspace


class Activations:
    """How a script ended shows in the workspace's `setup` and `problem`, and its log is that of its process."""

    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk

    def activate(self, workspace_id: str, *, wait: bool = True) -> Workspace:
        """Starts setup unless it is done, under way or awaits approval. With `wait`, returns once it has ended."""
        host = self._workspace(workspace_id).host
        self._desk.hosts.call(host, Activate(workspace_id, callers_environment(host)))
        return self.wait(workspace_id) if wait else self._workspace(workspace_id)

    def wait(self, workspace_id: str, timeout_s: float | None = None) -> Workspace:
        """Returns once setup is not running."""
        patience = Patience(self._desk, self._workspace(workspace_id).host, PATIENCE_S)
        patience.wait_until(lambda: self._workspace(workspace_id).setup is not SetupState.RUNNING, timeout_s)
        return self._workspace(workspace_id)

    def deactivate(self, workspace_id: str) -> Workspace:
        """Stops all that the workspace started, and runs teardown."""
        host = self._workspace(workspace_id).host
        self._desk.hosts.call(host, Deactivate(workspace_id, callers_environment(host)))
        return self._workspace(workspace_id)

    def scripts(self, workspace_id: str) -> list[Script]:
        """As they are on the host now. Show those that are not `trusted`, and pass the same objects to `trust`."""
        return self._desk.hosts.call(self._workspace(workspace_id).host, ListScripts(workspace_id))

    def trust(self, workspace_id: str, scripts: Iterable[Script]) -> None:
        """Approves these exact texts for the workspace's repository, and starts each setup that waited for that."""
        host = self._workspace(workspace_id).host
        digests = [script.digest for script in scripts]
        self._desk.hosts.call(host, Trust(workspace_id, digests, callers_environment(host)))

    def _workspace(self, workspace_id: str) -> Workspace:
        return require_workspace(self._desk, workspace_id)
