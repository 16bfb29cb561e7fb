"""A repository's first settings file. This is a verb of the workspace kind."""

import msgspec

from stead.messages.kinds import Verb


class SettingsDraft(msgspec.Struct, frozen=True):
    path: str
    text: str  # what Stead suggests, also if the file has something else
    existed: bool  # then it was left as it is
    written: bool
    tools: list[str]  # whose install it prepares
    notes: list[str]  # what it passed over, or the user has yet to do


class InitSettings(Verb[SettingsDraft], frozen=True):
    """Drafts `.stead.toml` from the workspace's lock files and ignored settings files. Overwrites nothing."""

    verb = "workspace.init"
    workspace_id: str
    write: bool = True
