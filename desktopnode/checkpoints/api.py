"""`desk.checkpoints`. The mirror does not hold them, so each call asks the workspace's host."""

from collections.abc import Sequence

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.workspaces import require_staying
from stead.desktopnode.hosts.asking import asker
from stead.messages.checkpoint import Checkpoint, FindCheckpoint, ListCheckpoints, TakeCheckpoint, checked_label
from stead.messages.errors import InvalidInput
from stead.messages.lists import require_list
from stead.messages.rewinding import Rewind, Rewound


class Checkpoints(Feature):
    def history(self, workspace_id: str, *, limit: int | None = None) -> list[Checkpoint]:
        """Lists the workspace's checkpoints, newest first, or only the newest `limit` of them."""
        if limit is not None and not 0 < limit < 2**63:
            raise InvalidInput(f"A limit is a number from 1 up, and not {limit}.", hint="")
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        found: list[Checkpoint] = []
        while True:
            verb = ListCheckpoints(workspace.id, found[-1] if found else None, limit and limit - len(found))
            page = self._hosts.call(workspace.host, verb)
            found += page.checkpoints
            if not page.has_more:
                return found

    def take(self, workspace_id: str, label: str = "") -> Checkpoint:
        """Takes one now, and returns once it is on disk. If nothing has changed, it returns the newest."""
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        return self._hosts.call(workspace.host, TakeCheckpoint(workspace.id, checked_label(label)))

    def find(self, workspace_id: str, checkpoint: str) -> Checkpoint:
        """Returns the one with this id or label, or the newest that is as old as an age such as `10m`."""
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        return self._hosts.call(workspace.host, FindCheckpoint(workspace.id, checkpoint))

    def rewind(
        self,
        workspace_id: str,
        checkpoint: str,
        *,
        paths: Sequence[str] = (),
        while_running: bool = False,
        drop_commits: bool = False,
        keep_folder: str = "",
    ) -> Rewound:
        """Checkpoints the present, then brings back the files, index and HEAD of an id, a label or an age.

        With `paths`, which count from the root, it writes only those files. It raises `NeedsConfirmation` if a process
        runs there, unless `while_running`, or if a branch that is not the task's own would lose commits, unless
        `drop_commits`. The subfolder `keep_folder` stays even if it is left empty. Rewind to `before` to undo it.
        """
        require_list(paths, "`paths`", '["src/app.py"]')
        workspace = require_staying(self._catalog.workspaces.meant_by(workspace_id))
        verb = Rewind(workspace.id, checkpoint, list(paths), while_running, drop_commits, keep_folder, asker())
        return self._hosts.call(workspace.host, verb)
