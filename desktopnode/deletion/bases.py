"""A branch that another worktree is based on outlives its own worktree, since the other's work is measured from it."""

from collections.abc import Iterable

from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.sync.rows import MirrorRows
from stead.messages.branch import BRANCHES
from stead.messages.workspace import WORKSPACE


class BasesInUse:
    def __init__(self, rows: MirrorRows, going: Iterable[Workspace]) -> None:
        self._rows = rows
        self._going = {(workspace.host, workspace.id) for workspace in going}
        self._by_repository: dict[tuple[str, str | None], dict[str, str]] = {}

    def beside(self, workspace: Workspace) -> dict[str, str]:
        """The bases of the worktrees that stay in its repository, each with the path of one of them."""
        repository = workspace.host, workspace.repository_id
        if repository not in self._by_repository:
            self._by_repository[repository] = {
                record.base.removeprefix(BRANCHES): record.path
                for row in self._rows.of_kind(WORKSPACE.name, *repository)
                if row.is_listed and not row.is_tombstone and (row.host, row.id) not in self._going
                if (record := row.body(WORKSPACE)) and record.base and record.base.startswith(BRANCHES)
            }
        return self._by_repository[repository]
