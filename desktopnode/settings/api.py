"""`desk.settings`."""

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.processes.api import require_workspace
from stead.messages.settings import InitSettings, SettingsDraft


class Settings(Feature):
    def init(self, workspace_id: str, *, write: bool = True) -> SettingsDraft:
        """Drafts a `.stead.toml` from the workspace's lock files and ignored settings files, on its host.

        With `write` it is saved there, unless there is one already. Nothing runs, and nothing is approved.
        """
        host = require_workspace(self._catalog.workspaces, workspace_id).host
        return self._hosts.call(host, InitSettings(workspace_id, write))
