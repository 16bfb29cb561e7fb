"""The files and folders that are more private than their worktree. Git's modes cannot say so."""

import os
import stat
from collections.abc import Collection

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.files import Disk
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.observation.scope import ROOT, ancestors_of, parent_of
from stead.messages import codec

_READ_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH


class PrivatePaths:
    """Only among the paths that captures have looked at, so it starts from those that an earlier one knew."""

    def __init__(self, objects: LooseObjects, earlier: Capture | None) -> None:
        self.blob: str | None = None
        self._objects = objects
        self._rights: dict[str, int] = {}
        self._unchecked = set(private_in(earlier, objects)) if earlier else set()

    def look_at(self, disk: Disk, paths: Collection[str], touched: Collection[str]) -> None:
        """And at the known ones at or below what was touched, which may be gone."""
        before, usual = dict(self._rights), os.stat(disk.root).st_mode & _READ_BY_OTHERS
        folders = {above for folder in set(map(parent_of, paths)) for above in ancestors_of(f"{folder}/")}
        known = (path for path in before if any(each in touched for each in (ROOT, *ancestors_of(path), path)))
        for path in {*paths, *folders, *self._unchecked, *known} - {ROOT}:
            try:
                found = disk.status(path)
            except PermissionError:
                found = None
            if found and usual & ~found.st_mode and not stat.S_ISLNK(found.st_mode):
                self._rights[path] = found.st_mode & 0o777
            else:
                self._rights.pop(path, None)
        self._unchecked = set()
        if self._rights != before:
            listing = codec.encode(sorted(self._rights.items()))
            self.blob = self._objects.write("blob", listing) if self._rights else None


def private_in(capture: Capture, objects: LooseObjects) -> dict[str, int]:
    """Each path with its permission bits."""
    return dict(codec.decode(objects.read(capture.private), list[tuple[str, int]])) if capture.private else {}
