"""Safe and free names for a task's branch and folder, and for each repository's folder of worktrees."""

import os
import re
import threading
from pathlib import Path

from stead.hostnode.creation.root import worktrees_root
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import InvalidInput
from stead.messages.naming import numbered, slug

_MAX_BRANCH_BYTES = 1000
_MAX_PART_BYTES = 250  # a file name's limit, less ".lock"
# The rules of git-check-ref-format(1), and those that git adds for a branch.
_FORBIDDEN = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|\Z)|^[-/]|[./]\Z|^(@|HEAD|)\Z")
_FOLDERS_SETTING = "worktree-folders"
_MAX_FOLDER_BYTES = 200
# A colon would break PATH, a space many a script, and a newline whatever reads the printed path.
_UNSAFE = re.compile(r"[^\w.+@-]+")
_naming = threading.Lock()


def check_branch_name(branch: str) -> None:
    raw = os.fsencode(branch)
    too_long = len(raw) > _MAX_BRANCH_BYTES or any(len(part) > _MAX_PART_BYTES for part in raw.split(b"/"))
    if too_long or _FORBIDDEN.search(branch):
        reason = "it is too long" if too_long else "git does not allow it"
        raise InvalidInput(
            f"{branch[:200]!r} cannot be a branch's name: {reason}.", hint=f"stead new NAME --branch {slug(branch)}"
        )


def default_folder(catalog: Catalog, repository_id: str, repository_path: Path) -> Path:
    with _naming:
        names = catalog.registry.setting(_FOLDERS_SETTING, dict[str, str]) or {}
        if repository_id not in names:
            taken = {name.lower() for name in names.values()}
            names[repository_id] = next(
                name for name in numbered(_folder_name(repository_path)) if name.lower() not in taken
            )
            catalog.registry.save_setting(_FOLDERS_SETTING, names)
    return Path(os.path.realpath(worktrees_root(catalog.home) / names[repository_id]))


def _folder_name(repository_path: Path) -> str:
    folder = repository_path.parent if repository_path.name in (".git", ".bare") else repository_path
    name = os.fsencode(folder.name.removesuffix(".git"))[:_MAX_FOLDER_BYTES].decode(errors="ignore")
    return _UNSAFE.sub("-", name).strip(".-") or "repository"
