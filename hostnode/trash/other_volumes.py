"""The trash for a worktree on another file system than the state folder's."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import Mounts, read_if_there
from stead.messages.errors import RemovalRefused

VOLUME_TRASH_NAME = f".stead-trash-{os.geteuid()}"


def trash_on_volume_of(folder: Path, mounts: Mounts) -> Path:
    """A trash on the folder's file system, if possible outside every checkout, where no `git clean` reaches it."""
    usable = [above for above in folder.parents if mounts.can_rename(folder, above) and os.access(above, os.W_OK)]
    if not usable:
        raise RemovalRefused(f"{folder} cannot be moved: no folder above it on its file system can be written to.")
    outside = (above for above in usable if not any(os.path.lexists(up / ".git") for up in (above, *above.parents)))
    trash = next(outside, usable[0]) / VOLUME_TRASH_NAME
    with suppress(FileExistsError):
        trash.mkdir(mode=0o700)
    found = trash.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise RemovalRefused(f"{trash} is not a folder of this user's, so it cannot serve as the trash.")
    if not read_if_there(trash / ".gitignore"):
        (trash / ".gitignore").write_bytes(b"*\n")
    return trash
