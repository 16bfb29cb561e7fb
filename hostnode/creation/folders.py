"""Each repository's own folder for worktrees, under the state folder."""

from __future__ import annotations

import os
import re
import threading
from pathlib import Path

from stead.hostnode.creation.naming import numbered
from stead.hostnode.runtime.registry import Registry

_SETTING = "worktree-folders"
_MAX_NAME_BYTES = 200
# A colon would break PATH, a space many a script, and a newline whatever reads the printed path.
_UNSAFE = re.compile(r"[^\w.+@-]+")


class DefaultFolders:
    def __init__(self, home: Path, registry: Registry) -> None:
        self._root = home / "worktrees"
        self._registry = registry
        self._lock = threading.Lock()

    def of(self, repository_id: str, repository_path: Path) -> Path:
        with self._lock:
            names = self._registry.setting(_SETTING, dict[str, str]) or {}
            if repository_id not in names:
                taken = {name.lower() for name in names.values()}
                free = (name for name in numbered(_name(repository_path)) if name.lower() not in taken)
                names[repository_id] = next(free)
                self._registry.save_setting(_SETTING, names)
        return Path(os.path.realpath(self._root / names[repository_id]))


def _name(repository_path: Path) -> str:
    folder = repository_path.parent if repository_path.name in (".git", ".bare") else repository_path
    name = os.fsencode(folder.name.removesuffix(".git"))[:_MAX_NAME_BYTES].decode(errors="ignore")
    return _UNSAFE.sub("-", name).strip(".-") or "repository"
