"""`desk.pushing`."""

from collections.abc import Callable

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.processes.api import require_workspace
from stead.messages.pushing import Push, Pushed


class Pushing(Feature):
    def push(
        self, workspace_id: str, *, pull_request: bool = False, on_stage: Callable[[str], None] | None = None
    ) -> Pushed:
        """Pushes the workspace's branch under its own name, from its host. It replaces only its own earlier pushes.

        With `pull_request` it then finds or opens one into the base, through `gh` or `glab`.
        """
        host = require_workspace(self._catalog.workspaces, workspace_id).host
        return self._hosts.call(host, Push(workspace_id, pull_request), on_stage=on_stage)
