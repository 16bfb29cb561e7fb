"""The folder under which new worktrees go, unless their project names another."""

import os
from contextlib import suppress
from pathlib import Path

from stead.actors.state.home import DEFAULT_HOME
from stead.hostnode.callers.acting import callers_environment, expand_home

_CHOICES = ("~/stead", "~/stead-worktrees")
_MARK = ".stead-worktrees"


def worktrees_root(home: Path) -> Path:
    """Servers, watchers and test runners skip files below a dot folder, so the default state folder comes last."""
    if not callers_environment().get("STEAD_HOME") and str(home) == os.path.realpath(expand_home(DEFAULT_HOME)):
        for folder in (Path(expand_home(choice)) for choice in _CHOICES):
            with suppress(OSError):
                if _claim(folder):
                    return folder
    return home / "worktrees"


def _claim(folder: Path) -> bool:
    """A folder that holds anything else, such as a clone of that name, is the user's and is left as it is."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if folder.stat().st_uid != os.geteuid() or os.path.lexists(folder / ".git"):
        return False
    if not (folder / _MARK).exists():
        if set(os.listdir(folder)) - {_MARK}:
            return False
        folder.chmod(0o700)
        (folder / _MARK).write_text("Stead makes its worktrees in this folder for as long as this file is here.\n")
    return True
