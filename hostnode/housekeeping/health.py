"""What `stead doctor` asks of a host."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from stead.actors.state.store import check_integrity
from stead.hostnode.git.command import git
from stead.hostnode.machine.inotify import WATCH_LIMIT_FILE, watch_limit
from stead.hostnode.machine.settings import read_host_settings
from stead.messages.errors import SteadError
from stead.messages.housekeeping import Finding
from stead.messages.quantities import counted, size
from stead.messages.status import Severity

# Older ones lack `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)
_LOW_DISK_BYTES = 2 * 10**9
_FULL_DISK_BYTES = 100 * 10**6


def check_health(home: Path, workspace_paths: Iterable[Path], watcher: str, unwatched: int) -> list[Finding]:
    return [
        _guarded("git", lambda: _git_version(home), "Install git with the system's package manager."),
        _watching(watcher, unwatched),
        *_disks([home, *workspace_paths]),
        _guarded("registry", lambda: _registry(home), "Run `stead host stop` there and move the file aside."),
        _guarded("settings", lambda: _settings(home)),
    ]


def _guarded(check: str, run: Callable[[], Finding], fix: str | None = None) -> Finding:
    try:
        return run()
    except SteadError as error:
        return Finding(check, Severity.ERROR, error.message, fix or error.hint)


def _git_version(home: Path) -> Finding:
    reported = git(home, "--version").text
    if tuple(map(int, re.findall(r"\d+", reported)[:2])) < OLDEST_GIT:
        wanted = ".".join(map(str, OLDEST_GIT))
        return Finding("git", Severity.WARNING, f"{reported} is too old.", f"Install git {wanted} or newer.")
    return Finding("git", Severity.OK, reported)


def _watching(source: str, unwatched: int) -> Finding:
    if not source:
        fix = "The host's log says why. Mend that, then run `stead host stop` there."
        return Finding("watching", Severity.WARNING, "No watcher could start, so changes show late.", fix)
    if not unwatched:
        return Finding("watching", Severity.OK, f"every worktree is watched, through {source}")
    late = f"{counted(unwatched, 'worktree')} cannot be watched through {source}, and changes there show late."
    if not WATCH_LIMIT_FILE.exists():
        cause = "The system allows only so many streams, and network file systems raise no events."
        return Finding("watching", Severity.WARNING, f"{late} {cause}", "stead clean")
    limit = watch_limit()
    return Finding(
        "watching",
        Severity.WARNING,
        f"{late} Stead uses half of the limit of {limit:,} folders, and network file systems raise no events.",
        f"sudo sysctl fs.inotify.max_user_watches={4 * limit} && stead host stop",
    )


def _disks(paths: Iterable[Path]) -> Iterator[Finding]:
    devices = set()
    for path in paths:
        try:
            device, free = path.stat().st_dev, shutil.disk_usage(path).free
        except OSError:
            continue  # shown as a missing workspace
        if device not in devices:
            devices.add(device)
            severity = (
                Severity.ERROR
                if free < _FULL_DISK_BYTES
                else Severity.WARNING
                if free < _LOW_DISK_BYTES
                else Severity.OK
            )
            fix = "" if severity is Severity.OK else "See `stead du`, then run `stead clean` and `stead trash empty`."
            yield Finding("disk", severity, f"{size(free)} free for {path}", fix)


def _registry(home: Path) -> Finding:
    check_integrity(home / "host" / "registry.db")
    return Finding("registry", Severity.OK, "sound")


def _settings(home: Path) -> Finding:
    return Finding("settings", Severity.OK, f"spares are {'on' if read_host_settings(home).spares else 'off'}")
