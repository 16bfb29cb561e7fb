"""Each repository's own folder for worktrees, under the state folder."""

from __future__ import annotations

import os
import re
import threading
from pathlib import Path

from stead.hostnode.machine.disk import numbered
from stead.hostnode.workspaces.catalog import Catalog

_SETTING = "worktree-folders"
_MAX_NAME_BYTES = 200
# A colon would break PATH, a space many a script, and a newline whatever reads the printed path.
_UNSAFE = re.compile(r"[^\w.+@-]+")
_naming = threading.Lock()


def default_folder(catalog: Catalog, repository_id: str, repository_path: Path) -> Path:
    with _naming:
        names = catalog.registry.setting(_SETTING, dict[str, str]) or {}
        if repository_id not in names:
            taken = {name.lower() for name in names.values()}
            names[repository_id] = next(name for name in numbered(_name(repository_path)) if name.lower() not in taken)
            catalog.registry.save_setting(_SETTING, names)
    return Path(os.path.realpath(catalog.home / "worktrees" / names[repository_id]))


def _name(repository_path: Path) -> str:
    folder = repository_path.parent if repository_path.name in (".git", ".bare") else repository_path
    name = os.fsencode(folder.name.removesuffix(".git"))[:_MAX_NAME_BYTES].decode(errors="ignore")
    return _UNSAFE.sub("-", name).strip(".-") or "repository"
