"""The folders of checkpoints that no workspace has: they wait for a restore, or are erased with their trash entry."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.checkpoints.storage import About, bytes_in, commits_in, read_about
from stead.hostnode.machine.disk import exists, list_folder, remove_tree, stat_if_there
from stead.hostnode.objects import anchors
from stead.hostnode.objects.store import ObjectStore
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.messages.errors import SteadError, StoreCorrupt

_GONE = ".gone"
_UNLISTED_FOR_S = 14 * 24 * 3600


class Folders:
    def __init__(self, root: Path, catalog: Catalog) -> None:
        self.root = root
        self.restorable_among: Callable[[set[str]], set[str]] = lambda workspace_ids: workspace_ids
        self._catalog = catalog

    def ids(self) -> list[str]:
        return [each.name for each in list_folder(self.root)]

    def used_bytes(self, name: str) -> int:
        about = None
        with suppress(SteadError):
            about = read_about(self.root / name)
        return bytes_in(self.root / name, about)

    def due_among(self, names: Iterable[str]) -> set[str]:
        """One that was only let go stays for a while, since restoring its project registers it again."""
        due = set()
        for name in names:
            if not self._catalog.records.get(name) and (found := stat_if_there(self.root / name)):
                is_old = time.time() - found.st_mtime > _UNLISTED_FOR_S
                due |= {name} if is_old or name.endswith(_GONE) or self._catalog.registry.is_dead(name) else set()
        # The trash is asked last, since a worktree is there before its record goes.
        return due - self.restorable_among(due) if due else due

    def note_use(self, name: str) -> None:
        with suppress(OSError):
            os.utime(self.root / name)

    def erase(self, name: str) -> None:
        """Its note of the repository goes last, so that a second attempt can still drop the refs there."""
        folder, about = self.root / name, None
        with suppress(StoreCorrupt):
            about = read_about(folder)
        if not name.endswith(_GONE):
            remove_tree(gone := folder.with_name(name + _GONE))
            folder = folder.rename(gone)
        for part in list_folder(folder):
            if part.name != "about":
                remove_tree(Path(part))
        if about and (common_dir := self._repository_of(about)):
            anchors.release(common_dir, about.name)
        elif about and not exists(Path(about.common_dir)) and time.time() - folder.stat().st_mtime < _UNLISTED_FOR_S:
            return  # the repository may only be away
        remove_tree(folder)

    def commit_stores(self, repository_id: str) -> Iterator[tuple[str, ObjectStore]]:
        for name in self.ids():
            with suppress(SteadError, OSError):
                about = read_about(self.root / name)
                if about and about.repository_id == repository_id and (common_dir := self._repository_of(about)):
                    yield name, commits_in(self.root / name, about, common_dir)

    def _repository_of(self, about: About) -> Path | None:
        record = self._catalog.records.get(about.repository_id)
        checkout = record and verified(about.repository_id, record)
        common_dir = checkout.common_dir if checkout else Path(about.common_dir)
        return common_dir if anchors.is_enrolled(common_dir, about.name) else None
