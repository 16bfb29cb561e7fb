"""One look at all of a repository's linked worktrees."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import linked_admin_dirs, listed_path
from stead.hostnode.registry import Registry
from stead.hostnode.workspaces.sighting import Sighting, Signature, StillBeingAdded, admin_signature, sight, signature
from stead.messages.errors import SteadError
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE


class Listing:
    """Raises if the repository cannot be listed. A worktree that has not changed since `last` is not read again."""

    def __init__(self, registry: Registry, common_dir: Path, last: Listing | None) -> None:
        self.found: dict[str, Sighting] = {}
        self.unreadable: dict[str, str] = {}  # the problem, by the worktree's path
        self.signatures: dict[str, Signature] = {}  # of every path that git lists, taken before it was looked at
        self.settled = True
        self._registry = registry
        self._common_dir = common_dir
        self._ready: dict[Path, tuple[Signature, Sighting]] = {}
        for admin_dir in linked_admin_dirs(common_dir):
            try:
                self._look_at(admin_dir, last._ready.get(admin_dir) if last else None)
            except StillBeingAdded:
                self.settled = False
            except (OSError, SteadError) as error:
                self._note_unreadable(admin_dir, error)

    def _look_at(self, admin_dir: Path, last: tuple[Signature, Sighting] | None) -> None:
        path = last[1].checkout.path if last else listed_path(admin_dir)
        now = admin_signature(admin_dir)
        if path:
            now += self.signatures.setdefault(str(path), signature(str(path)))
        unchanged = last and last[0] == now and self._registry.of(WORKSPACE).get(last[1].stamp.id)
        sighting = last[1] if last and unchanged else sight(self._registry, admin_dir, self._common_dir)
        if sighting:
            self.found[sighting.stamp.id] = sighting
            if sighting.checkout.path != path:
                self.settled = False
            elif sighting.status is WorkspaceStatus.READY:
                self._ready[admin_dir] = now, sighting

    def _note_unreadable(self, admin_dir: Path, error: Exception) -> None:
        self.settled = False
        path = None
        with suppress(OSError):
            path = listed_path(admin_dir)
        if admin_dir.exists():
            self.unreadable[str(path or admin_dir)] = str(error)
