"""What some paths hold on disk, and what git would make of that."""

import os
import stat
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stead.hostnode.checkpoints.capture import IndexFlag
from stead.hostnode.checkpoints.conversions import Conversions
from stead.hostnode.checkpoints.files import Disk, Version, version_of
from stead.hostnode.checkpoints.limits import Room
from stead.hostnode.checkpoints.staging import Index
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.submodules import Inside, InsideReader
from stead.hostnode.checkpoints.trees import FILE, LINK, SUBMODULE, Entry
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.readers.config import is_true, last_value
from stead.hostnode.observation.findings import Findings

_UNSEEN_BY_GIT = (IndexFlag.SKIP_WORKTREE | IndexFlag.ASSUME_UNCHANGED).value
_HEAD = ("rev-parse", "--quiet", "--verify", "HEAD")


class Found(NamedTuple):
    raw: Entry | None
    view: Entry | None
    version: Version | None = None
    saved_bytes: int = 0
    is_left_out: bool = False
    inside: Inside | None = None  # it is a repository


@dataclass
class Examination:
    """For one capture."""

    findings: Findings
    index: Index
    untracked: Container[str]
    conversions: Conversions
    storage: Storage
    disk: Disk
    room: Room
    insides: Mapping[str, Inside]  # as of the capture before
    _maybe_converted: dict[str, Entry | None] = field(default_factory=dict)  # each with what is staged
    _has_crlf: set[str] = field(default_factory=set)

    def look_at(self, path: str, staged: Entry | None, earlier: Found | None) -> Found:
        """A file is not read again if `earlier` has its version."""
        is_unseen = any(each.flags & _UNSEEN_BY_GIT for each in self.index.special.get(path, ()))
        absent = Found(None, staged if is_unseen else None)
        try:
            if (status := self.disk.status(path)) is None:
                return absent
            if stat.S_ISDIR(status.st_mode):
                return self._repository(path, staged) or absent
            return self._file(path, status, staged, earlier, is_unseen) or absent
        except PermissionError:
            return Found(None, staged, is_left_out=True)

    def with_gits_view(self, results: dict[str, Found]) -> dict[str, Found]:
        """Asks git, once, about the files that it may convert."""
        paths = self._has_crlf | self.conversions.rewritten_among(self._maybe_converted)
        asked = {path: self._maybe_converted[path] for path in paths}
        blobs = self.conversions.as_git_would_add(asked) if asked else {}
        self.storage.keep_blobs(
            {oid for path, oid in blobs.items() if not (staged := asked[path]) or staged.oid != oid}
        )
        for path, oid in blobs.items():
            if view := results[path].view:
                results[path] = results[path]._replace(view=view._replace(oid=oid))
        return results

    def _file(
        self, path: str, status: os.stat_result, staged: Entry | None, earlier: Found | None, is_unseen: bool
    ) -> Found | None:
        is_clean = is_unseen or (staged is not None and path not in self.findings.changed)
        version, size = version_of(status), status.st_size
        if earlier and version and earlier.version == version and (is_clean or earlier.view != staged):
            self.room.left_bytes -= earlier.saved_bytes
            return earlier._replace(view=staged) if is_clean else earlier
        if not self.room.fits(size):
            if staged and is_clean and self.conversions.is_as_its_blob(path, size, staged.oid):
                return Found(staged, staged)
            return Found(None, staged, is_left_out=True)
        if (content := self.disk.read(path, status)) is None:
            return None
        raw = Entry(content.mode, self.storage.objects.id_of("blob", content.data))
        if staged and raw.oid == staged.oid:
            size = 0
        else:
            self.storage.objects.write("blob", content.data, raw.oid)
        self.room.left_bytes -= size
        if is_clean:
            return Found(raw, staged, version, size)
        if raw.mode != LINK:
            self._maybe_converted[path] = staged
            if self.conversions.may_change_endings(content.data):
                self._has_crlf.add(path)
        return Found(raw, raw._replace(mode=self._mode_for_git(raw.mode, staged)), version, size)

    def _repository(self, path: str, staged: Entry | None) -> Found | None:
        """None for a plain folder, whose files are looked at by themselves."""
        folder, is_submodule = self.findings.checkout.path / path, path in self.index.submodules
        if not os.path.lexists(folder / ".git"):
            return Found(staged, staged) if is_submodule else None
        if not (is_submodule or staged or f"{path}/" in self.untracked):
            return None
        if not is_submodule:
            head = git(folder, *_HEAD, profile=INDEX_COPYING, lane=Lane.OBSERVE, ok_codes=None).text
            entry = Entry(SUBMODULE, head) if head else None
            return Found(entry, entry, inside=Inside(unsaved=[path]))
        room_bytes, known = self.room.left_bytes, self.insides.get(path) or Inside()
        inside = InsideReader(self.findings.checkout, self.storage.objects, self.disk, self.room, known).read(path)
        entry = Entry(SUBMODULE, inside.states[path].head) if path in inside.states else staged
        return Found(entry, entry, saved_bytes=room_bytes - self.room.left_bytes, inside=inside)

    def _mode_for_git(self, mode: int, staged: Entry | None) -> int:
        """Where a file system has no links, or no bit for programs, git goes by the index."""
        if mode == LINK or (staged and staged.mode == LINK and self._is_off("core.symlinks")):
            return LINK
        if self._is_off("core.fileMode"):
            return staged.mode if staged and stat.S_ISREG(staged.mode) else FILE
        return mode

    def _is_off(self, key: str) -> bool:
        settings = self.findings.footing.rules.settings
        return last_value(settings, key) is not None and not is_true(settings, key)
