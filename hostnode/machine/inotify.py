"""The kernel's side of watching. Other systems, and a user who is out of inotify instances, have none."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from stead.actors.state.network import NETWORK_FILE_SYSTEMS, file_system_of

log = logging.getLogger(__name__)

# From inotify.h. The library that names them cannot be imported on other systems.
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, MOVE_SELF, _ONLYDIR, _EXCL_UNLINK = 0x400, 0x800, 0x01000000, 0x04000000
OVERFLOW, WATCH_ENDED, IS_FOLDER = 0x4000, 0x8000, 0x40000000
NOT_A_LINK = 0x02000000
FOLDER_LEFT = MOVE_SELF | WATCH_ENDED
CHANGES = (
    _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _DELETE_SELF | MOVE_SELF
) | (_ONLYDIR | _EXCL_UNLINK)

WATCH_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")
_USUAL_LIMIT = 8192
_SHARED_FILE_SYSTEMS = (*NETWORK_FILE_SYSTEMS, "9p", "fuse.", "macfuse", "osxfuse", "vboxsf", "virtiofs")

Event = tuple[int, int, int, str]  # descriptor, mask, cookie and name


class Inotify(Protocol):
    def add_watch(self, path: str, mask: int) -> int: ...
    def rm_watch(self, wd: int) -> None: ...
    def read(self, timeout: int) -> Iterable[Event]: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


def open_inotify() -> Inotify | None:
    if sys.platform == "linux":
        from inotify_simple import INotify

        try:
            instance: Inotify = INotify()
            return instance
        except OSError as error:
            log.warning("Worktrees will be polled, because inotify is not available: %s", error)
    return None


def watch_limit() -> int:
    try:
        return int(WATCH_LIMIT_FILE.read_text())
    except (OSError, ValueError):
        return _USUAL_LIMIT


def default_budget() -> int:
    """With the sixteenth that spares use, half of the user's limit: editors and build tools need watches too."""
    return watch_limit() * 7 // 16


def sees_every_change(folder: Path) -> bool:
    """False on a file system that other machines write to, since that raises no events here."""
    return not file_system_of(folder).startswith(_SHARED_FILE_SYSTEMS)
