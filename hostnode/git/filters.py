"""Keeps the user's filters from running outside code.

Git starts a filter in the worktree, where `./clean.sh` or `python -m tool` finds whatever that checkout holds.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import GITDIR, read_pointer, read_stamp, repository_path
from stead.messages.errors import StoreCorrupt

FOLDER_VARIABLE = "STEAD_FILTER_FOLDER"

_COMMAND_KEY = r"^filter\..*\.(clean|smudge|process)$"
# These load no code from their folder, and need it to tell a submodule from the repository around it.
_SELF_CONTAINED = re.compile(r'"?(/[^"\s]*/)?git[- ](lfs|crypt)\b')


def safe_folder(root: Path, git_dir: str) -> Path | None:
    """For a worktree that was made from outside code: the main checkout, or else the repository's own folder."""
    with suppress(StoreCorrupt, OSError):  # no git runs in a broken worktree
        admin_dir = Path(git_dir) if os.path.isabs(git_dir) else read_pointer(root / ".git", GITDIR)
        stamp = admin_dir and read_stamp(admin_dir)
        if admin_dir and stamp and stamp.outside and (common_dir := read_pointer(admin_dir / "commondir")):
            return repository_path(common_dir)
    return None


def moved_settings(ask: Callable[..., str]) -> dict[str, str]:
    """They start each filter in the folder that `FOLDER_VARIABLE` names."""
    listing = ask("config", "--null", "--get-regexp", _COMMAND_KEY)
    return moved(dict(entry.partition("\n")[::2] for entry in listing.split("\0")[:-1]))


def moved(settings: Mapping[str, str]) -> dict[str, str]:
    return {
        key: f'cd "${FOLDER_VARIABLE}" || exit; {command}'
        for key, command in settings.items()
        if re.match(_COMMAND_KEY, key) and command and not _SELF_CONTAINED.match(command)
    }
