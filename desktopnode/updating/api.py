"""`desk.updating`."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.processes.api import require_workspace
from stead.messages.updating import FetchBases, Update, Updated


class Updating(Feature):
    def update(
        self,
        workspace_id: str,
        *,
        merge: bool = False,
        resolve: bool = False,
        fetch: bool = True,
        on_stage: Callable[[str], None] | None = None,
    ) -> Updated:
        """Fetches the worktree's base and rebases onto it, or merges it in. Uncommitted work stays as it is.

        A conflict raises `MergeConflict` and changes nothing. With `resolve` it is left in the worktree instead, and
        the result has its `conflicts` and `next_steps`.
        """
        workspace = require_workspace(self._catalog.workspaces, workspace_id)
        notes = self.fetch([workspace_id]) if fetch else []
        verb = Update(workspace_id, self._name_for_hints(workspace), merge, resolve)
        updated = self._hosts.call(workspace.host, verb, on_stage=on_stage)
        return replace(updated, notes=[*notes, *updated.notes])

    def fetch(self, workspace_ids: Iterable[str]) -> list[str]:
        """Fetches these worktrees' bases, each once, for updates without `fetch`. Returns a note on each failure."""
        by_repository: dict[tuple[str, str], list[str]] = defaultdict(list)
        for workspace_id in workspace_ids:
            workspace = require_workspace(self._catalog.workspaces, workspace_id)
            if workspace.repository_id:
                by_repository[workspace.host, workspace.repository_id].append(workspace_id)
        sent = [
            self._hosts.send(host, FetchBases(repository, ids)) for (host, repository), ids in by_repository.items()
        ]
        return [note for each in sent for note in each.result()]

    def _name_for_hints(self, workspace: Workspace) -> str:
        is_unique = [task.workspace_id for task in self._catalog.tasks.matching(workspace.name)] == [workspace.id]
        return workspace.name if is_unique else workspace.id[:8]
