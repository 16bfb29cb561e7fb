"""The background work on one entry. It runs as a process of its own, which may be killed at any moment."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.actors.state.paths import is_within
from stead.hostnode.machine.disk import Mounts, exists, opened_folder
from stead.hostnode.objects.anchors import is_enrolled
from stead.hostnode.trash import foreign_worktrees
from stead.hostnode.trash.caches import expire
from stead.hostnode.trash.compaction import compact
from stead.hostnode.trash.entry import Mark, Stage, TrashEntry
from stead.hostnode.trash.lost_admin import back_up_admin
from stead.hostnode.trash.measuring import Extent, count_work, last_measurement, measure_extent
from stead.messages.errors import GitFailed


class Policy(NamedTuple):
    quiet_s: float = 60.0  # how long nothing must have changed in an entry before any of it is freed
    cache_lifetime_s: float = 7 * 24 * 3600.0


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps out the upkeep of an earlier run of the host, too."""
    with opened_folder(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def due_in(entry: TrashEntry, policy: Policy) -> float | None:
    """Seconds until there is something to do, or None if there never will be."""
    measurement, age_s = last_measurement(entry), time.time() - entry.manifest.deleted_at
    if measurement.bytes is None:
        return 0.0
    if entry.files and not entry.has(Mark.COMPACTED):
        return max(0.0, policy.quiet_s - age_s)
    return max(0.0, policy.cache_lifetime_s - age_s) if measurement.caches else None


def measure(entry: TrashEntry, common_dir: Path, *, afresh: bool = True) -> Extent:
    """Unless `afresh`, files are not counted again if none has changed."""
    extent = measure_extent(entry, common_dir)
    measurement = last_measurement(entry)
    if afresh:
        measurement = msgspec.structs.replace(measurement, files_changed_at=None)
    if not entry.manifest.worktree or exists(entry.admin(common_dir)):  # it may have gone with an earlier clone
        measurement = count_work(entry, common_dir, measurement, extent)
    entry.write(
        Mark.MEASUREMENT,
        msgspec.structs.replace(measurement, bytes=extent.bytes, foreign_admins=extent.foreign_admins),
    )
    foreign_worktrees.protect(extent.foreign_admins, entry.id)
    return extent


def tend(entry: TrashEntry, common_dir: Path, policy: Policy, stage: Stage = lambda name: None) -> None:
    """Measures the entry, and frees what is due if nobody is using it."""
    # An older host that is still running starts this too, and could not restore what was changed here.
    may_change = not entry.is_outdated and is_enrolled(common_dir, entry.id)
    if may_change:
        stage("tidy objects")
        back_up_admin(entry, common_dir)
        with suppress(GitFailed):  # history that it borrowed is gone, and what it owns stays as it is
            entry.objects(common_dir).tidy()
    stage("measure")
    extent, measurement = measure(entry, common_dir, afresh=False), last_measurement(entry)
    if not may_change:
        return
    if not (files := entry.files) or time.time() - extent.changed_at < policy.quiet_s or not _is_unused(files):
        return
    Mounts().refuse_any_within(files)
    if not entry.has(Mark.COMPACTED) and not compact(entry, common_dir, lambda: _is_unused(files), stage):
        return
    if measurement.caches and time.time() - entry.manifest.deleted_at >= policy.cache_lifetime_s:
        stage("expire caches")
        expire(entry, files, measurement.caches)
        measurement = msgspec.structs.replace(measurement, caches=[])
    stage("measure again")
    entry.write(Mark.MEASUREMENT, msgspec.structs.replace(measurement, bytes=measure_extent(entry, common_dir).bytes))
    entry.mark(Mark.COMPACTED)


def _is_unused(files: Path) -> bool:
    import psutil

    from stead.hostnode.machine.working_folders import working_folders

    used = [*working_folders().values()]
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):  # psutil lets it through when a path is too long
            used.append(process.exe())
        with suppress(psutil.Error, OSError):
            used += (file.path for file in process.open_files())
    return not any(path and is_within(path, files) for path in used)


def end_gits_of(pid: int) -> None:
    """Each has a session of its own. One that outlived the upkeep would make an emptied entry's folder again."""
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.terminate()  # so that it removes its locks


def _exit_with_the_host() -> None:
    os.read(sys.stdin.fileno(), 1)
    end_gits_of(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_the_host, daemon=True).start()
    with exclusive(Path(sys.argv[1])):
        tend(TrashEntry.load(Path(sys.argv[1])), Path(sys.argv[2]), Policy(*map(float, sys.argv[3:])))
