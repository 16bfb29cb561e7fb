"""`desk.settings`."""

from collections.abc import Callable

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.preferences.reading import UserSettings
from stead.messages.settings import InitSettings, SettingsDraft


class Settings(Feature):
    def __init__(self, foundation: Foundation, read_user_settings: Callable[[], UserSettings]) -> None:
        super().__init__(foundation)
        self._read_user_settings = read_user_settings

    def user(self) -> UserSettings:
        """Reads the user's own defaults afresh from `settings.toml` in the state folder. A mistake is `BadSettings`."""
        return self._read_user_settings()

    def init(self, workspace_id: str, *, write: bool = True) -> SettingsDraft:
        """Drafts a `.stead.toml` from the workspace's lock files and ignored settings files, on its host.

        With `write` it is saved there, unless there is one already. Nothing runs, and nothing is approved.
        """
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        return self._hosts.call(workspace.host, InitSettings(workspace.id, write))
