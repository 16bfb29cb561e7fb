"""The ignored files that hold a developer's own settings."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from stead.hostnode.creation.ignored import dependency_folder_of
from stead.hostnode.git.command import Lane, git

_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".flaskenv", "*.local", "*.local.*", "local.properties"),
    *("local_settings.py", "local.settings.json", "secrets.*", "master.key", "database.yml", "*compose.override.y*ml"),
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "poetry.toml", ".python-version", ".nvmrc", ".tool-versions"),
)
_LEFTOVER = re.compile(r"(~|\.(bak|backup|old|orig|swp|log|pyc|db|sqlite3?))$")
_PRODUCTION = re.compile(r"(^|[._-])prod(uction)?($|[._-])")


def local_settings_files(root: Path) -> list[str]:
    """None from a folder that is ignored as a whole, such as a build's output."""
    asked = ("status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames")
    entries = git(root, *asked, "--ignore-submodules", lane=Lane.OBSERVE).fields
    ignored = (entry.removeprefix("!! ") for entry in entries if entry.startswith("!! ") and entry.isprintable())
    named = (path for path in ignored if any(fnmatchcase(os.path.basename(path), name) for name in _NAMES))
    files = (path for path in named if (root / path).is_file() and not _LEFTOVER.search(path))
    return sorted(path for path in files if not dependency_folder_of(path, root))


def is_for_production(path: str) -> bool:
    return bool(_PRODUCTION.search(os.path.basename(path)))
