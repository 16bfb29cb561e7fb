"""One look at all of a repository's linked worktrees."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import linked_admin_names, listed_path
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.workspaces.probing import (
    Signature,
    StillBeingAdded,
    WorktreeProbe,
    admin_signature,
    probe_worktree,
    signature,
)
from stead.messages.errors import SteadError
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE


class _Seen(NamedTuple):
    signature: Signature
    probe: WorktreeProbe


class WorktreeScan:
    """Raises if the repository cannot be listed. A worktree that has not changed since `last` is not read again."""

    def __init__(self, registry: Registry, common_dir: Path, last: WorktreeScan | None) -> None:
        self.found: dict[str, WorktreeProbe] = {}
        self.unreadable: dict[str, str] = {}  # the problem, by the worktree's path
        self.signatures: dict[str, Signature] = {}  # of every path that git lists, taken before it was looked at
        self.settled = True
        self._registry = registry
        self._records = registry.of(WORKSPACE)
        self._common_dir = common_dir
        self._ready: dict[str, _Seen] = {}
        for name in linked_admin_names(common_dir):
            try:
                if not (last and name in last._ready and self._confirm(name, last._ready[name])):
                    self._look_at(common_dir / "worktrees" / name)
            except StillBeingAdded:
                self.settled = False
            except (OSError, SteadError) as error:
                self._note_unreadable(common_dir / "worktrees" / name, error)

    def _confirm(self, name: str, seen: _Seen) -> bool:
        checkout, workspace_id = seen.probe.checkout, seen.probe.stamp.id
        unchanged = self._signature(checkout.path, checkout.admin_dir) == seen.signature
        if confirmed := unchanged and self._records.get(workspace_id) is not None:
            self.found[workspace_id], self._ready[name] = seen.probe, seen
        return confirmed

    def _look_at(self, admin_dir: Path) -> None:
        path = listed_path(admin_dir)
        before = self._signature(path, admin_dir) if path else ()
        if probe := probe_worktree(self._registry, admin_dir, self._common_dir):
            self.found[probe.stamp.id] = probe
            if probe.checkout.path != path:
                self.settled = False
            elif probe.status is WorkspaceStatus.READY:
                self._ready[admin_dir.name] = _Seen(before, probe)

    def _signature(self, path: Path, admin_dir: Path) -> Signature:
        self.signatures[str(path)] = outside = signature(str(path))
        return outside + admin_signature(admin_dir)

    def _note_unreadable(self, admin_dir: Path, error: Exception) -> None:
        self.settled = False
        path = None
        with suppress(OSError):
            path = listed_path(admin_dir)
        if admin_dir.exists():
            self.unreadable[str(path or admin_dir)] = str(error)
