"""Installers write their own path into files, so a prepared spare leaves a link there that leads to its worktree.

The worktree's admin folder names its link. That travels through the trash, so a link that is lost is made again.
"""

import logging
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.machine.disk import read_if_there, remove_what_can_go
from stead.hostnode.spares.spare import TREE, Spare

log = logging.getLogger(__name__)

_NAME_FILE = "stead-spare"
_OWNER_FILE = "owner"  # in the spare's folder: the id that its worktree had last


class Links:
    def __init__(self, root: Path, is_listed: Callable[[str], bool], in_trash: Callable[[str], Path | None]) -> None:
        self.root = root
        self._is_listed = is_listed
        self._in_trash = in_trash
        self._lock = threading.Lock()
        self._trashed: set[str] = set()
        self._owners = {file.parent: os.fsdecode(read_if_there(file)) for file in root.glob(f"*/*/{_OWNER_FILE}")}

    def keeps(self, folder: Path) -> bool:
        with self._lock:
            return folder in self._owners

    def assign(self, spare: Spare | None, checkout: Checkout) -> None:
        if spare:
            (checkout.admin_dir / _NAME_FILE).write_text(str(spare.folder.relative_to(self.root)))
        else:
            (checkout.admin_dir / _NAME_FILE).unlink(missing_ok=True)

    def lead_to(self, workspace_id: str, checkout: Checkout) -> None:
        """Where the worktree is now, if it has a link."""
        if folder := self._folder_of(checkout):
            with self._lock:
                self._point(folder, checkout.path)
                if self._owners.get(folder) != workspace_id:
                    (folder / _OWNER_FILE).write_text(workspace_id)
                    self._owners[folder] = workspace_id

    def follow(self, workspace_id: str, checkout: Checkout) -> None:
        try:
            self.lead_to(workspace_id, checkout)
        except OSError as error:
            log.warning("The link to %s cannot be mended: %s", checkout.path, error)

    def sweep(self) -> None:
        """Leads the links of deleted worktrees into the trash, and removes those whose worktree is gone for good."""
        with self._lock:
            self._trashed.intersection_update(self._owners.values())  # a restore gives its worktree a new id
            for folder, owner in list(self._owners.items()):
                with suppress(OSError):
                    if self._is_listed(owner) or (owner in self._trashed and (folder / TREE).is_dir()):
                        continue
                    self._trashed.discard(owner)
                    if files := self._in_trash(owner):
                        self._point(folder, files)
                        self._trashed.add(owner)
                    elif not self._is_in_use(folder):
                        del self._owners[folder]
                        remove_what_can_go(folder)

    def _is_in_use(self, folder: Path) -> bool:
        """The worktrees of a project that was removed from Stead stay on disk."""
        checkout = checkout_at((folder / TREE).resolve()) if (folder / TREE).is_dir() else None
        return checkout is not None and self._folder_of(checkout) == folder

    def _folder_of(self, checkout: Checkout) -> Path | None:
        name = os.fsdecode(read_if_there(checkout.admin_dir / _NAME_FILE))
        return self.root / name if re.fullmatch(r"[\w-]+/[0-9a-f]+", name) else None

    def _point(self, folder: Path, target: Path) -> None:
        link, draft = folder / TREE, folder / "draft"
        if not link.is_symlink() or link.readlink() != target:
            self.root.mkdir(mode=0o700, exist_ok=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            draft.symlink_to(target)
            draft.rename(link)
