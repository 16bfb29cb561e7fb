"""The handler of `stead init`."""

import os
from pathlib import Path

from stead.actors.keys import KeyType
from stead.hostnode.activation.located import locate
from stead.hostnode.activation.settings import SETTINGS_FILE
from stead.hostnode.callers.acting import masked
from stead.hostnode.init.drafting import draft_settings
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady
from stead.messages.hints import pasteable
from stead.messages.settings import InitSettings, SettingsDraft

_INIT_KEY = KeyType("init")


class Init:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    @handles(InitSettings, keys=lambda verb: (_INIT_KEY(verb.workspace_id),))
    def _init(self, verb: InitSettings, call: Call) -> SettingsDraft:
        workspace = locate(self._catalog, verb.workspace_id, usable=True)
        checkout, model = self._catalog.checkout(workspace.id), workspace.model()
        if (root := checkout.path if checkout.is_linked else model) is None:
            raise NotReady(
                f"{checkout.path} is bare, and its default branch has no worktree to look at.",
                hint=pasteable("stead init", repo="WORKTREE"),
            )
        draft = draft_settings(root, model or root)
        # A file here would hide the one that this worktree follows now.
        file = next(filter(os.path.lexists, (each / SETTINGS_FILE for each in (root, model or root))), None)
        if written := verb.write and file is None:
            _write_new(root / SETTINGS_FILE, draft.text)
        path = str(file or root / SETTINGS_FILE)
        return SettingsDraft(path, draft.text, file is not None, written, draft.tools, draft.notes)


def _write_new(path: Path, text: str) -> None:
    with open(path, "x", encoding="utf-8") as file:
        try:
            os.chmod(file.fileno(), masked(0o644))
            file.write(text)
            file.flush()
        except OSError:  # a part would never be replaced
            path.unlink()
            raise
