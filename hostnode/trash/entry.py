"""One entry of the trash: its manifest, and where its parts lie."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

import msgspec

from stead.actors.state.formats import Format, read_part
from stead.actors.state.home import write_atomically
from stead.hostnode.git.checkout import Stamp
from stead.hostnode.objects.store import ObjectStore
from stead.messages import codec
from stead.messages.errors import StoreCorrupt
from stead.messages.trash import Unsaved

T = TypeVar("T")
Stage = Callable[[str], None]

FORMAT = Format(2)
MANIFEST = "manifest"
GONE = ".gone"  # ends the folder's name once an entry is no longer one


class SavedBranch(msgspec.Struct, frozen=True):
    name: str
    tip: str | None  # None before its first commit
    reflog: bytes = b""
    config: list[tuple[str, str]] = []  # keys without their section


class Link(msgspec.Struct, frozen=True):
    """A `.git` file: the worktree's own, or a submodule's."""

    folder: str  # relative to the worktree
    admin: str  # what it points at, relative to the worktree's admin folder
    content: bytes


class SavedWorktree(msgspec.Struct, frozen=True):
    path: str
    admin_name: str
    stamp: Stamp | None
    files_holder: str | None  # None if the folder was missing; empty for the entry's own folder
    admin_holder: str | None  # None for the entry's folder in the repository; empty for its own
    head: str | None
    branch: SavedBranch | None  # checked out, or being rebased or bisected
    links: list[Link]
    workspace_id: str | None = None  # the id that this delete ended


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT.version
    id: str
    name: str
    deleted_at: float
    trash: str  # the folder that lists it
    repository_id: str
    common_dir: str
    worktree: SavedWorktree | None = None
    deleted_branch: SavedBranch | None = None
    note: str = ""
    unsaved: Unsaved = Unsaved()


class Mark(StrEnum):
    """Files beside the manifest. The first two say what is under way, so that it can be settled after a crash."""

    DELETING = "deleting"
    RESTORING = "restoring"
    MEASUREMENT = "figures"
    FREED = "freed"
    COMPACTED = "compacted"
    EXPIRED = "expired"


class TrashEntry:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.id = manifest.id

    @classmethod
    def load(cls, folder: Path) -> TrashEntry:
        manifest = FORMAT.decode((folder / MANIFEST).read_bytes(), Manifest, folder / MANIFEST)
        if manifest.id != folder.name.removesuffix(GONE):
            raise StoreCorrupt(f"{folder / MANIFEST} describes another entry, {manifest.id}.")
        return cls(folder, manifest)

    @property
    def files(self) -> Path | None:
        worktree = self.manifest.worktree
        return None if not worktree or worktree.files_holder is None else self.folder / worktree.files_holder / "files"

    @property
    def is_away(self) -> bool:
        """Its files are on a disk that is not there, so their absence proves nothing."""
        return self.files is not None and not self.files.parent.parent.is_dir()

    @property
    def is_unsettled(self) -> bool:
        return self.has(Mark.DELETING) or self.has(Mark.RESTORING)

    @property
    def is_outdated(self) -> bool:
        return self.manifest.format < FORMAT.version

    @property
    def tips(self) -> list[str]:
        """Its HEAD and branches."""
        worktree = self.manifest.worktree
        saved = (self.manifest.deleted_branch, worktree.branch if worktree else None)
        return list(filter(None, [worktree.head if worktree else None, *(branch.tip for branch in saved if branch)]))

    def objects(self, common_dir: Path) -> ObjectStore:
        """They lie beside the files, so that neither is lost without the other."""
        return ObjectStore((self.files.parent if self.files else self.folder) / "objects", common_dir, self.id)

    def admin(self, common_dir: Path) -> Path:
        return self.admin_holder(common_dir) / "admin"

    def admin_holder(self, common_dir: Path) -> Path:
        holder = self.manifest.worktree.admin_holder if self.manifest.worktree else ""
        return repository_trash(common_dir) / self.id if holder is None else self.folder / holder

    def holders(self, common_dir: Path) -> list[Path]:
        """Each has a copy of the manifest. The entry's own folder is last.

        If any part lies outside the state folder, the repository has a copy too, by which it can be found again.
        """
        outside = {self.admin_holder(common_dir), self.files.parent if self.files else self.folder} - {self.folder}
        return [*sorted(outside | {repository_trash(common_dir) / self.id} if outside else ()), self.folder]

    def save(self, common_dir: Path, /, **changes: object) -> None:
        self.manifest = msgspec.structs.replace(self.manifest, **changes)
        for holder in reversed(self.holders(common_dir)):
            holder.mkdir(mode=0o700, parents=True, exist_ok=True)
            FORMAT.write(holder / MANIFEST, self.manifest)

    def has(self, mark: Mark) -> bool:
        return os.path.lexists(self._place(mark))

    def mark(self, mark: Mark) -> None:
        self._place(mark).touch(0o600)

    def unmark(self, mark: Mark) -> None:
        self._place(mark).unlink(missing_ok=True)

    def write(self, mark: Mark, value: object) -> None:
        write_atomically(self._place(mark), codec.encode(value))

    def read(self, mark: Mark, as_type: type[T]) -> T | None:
        return read_part(self._place(mark), as_type)

    def _place(self, mark: Mark) -> Path:
        """The list of freed files lies beside the files, so that it is never lost without them."""
        return (self.files.parent if mark is Mark.FREED and self.files else self.folder) / mark


def repository_trash(common_dir: Path) -> Path:
    return common_dir / "stead" / "trash"
