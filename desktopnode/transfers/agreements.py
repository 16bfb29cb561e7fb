"""The table of files that the user has agreed to send to a host."""

from collections.abc import Iterable

from stead.desktopnode.catalog.projects import ProjectRepository
from stead.desktopnode.runtime.core import DesktopCore
from stead.messages import codec


class Agreements:
    def __init__(self, core: DesktopCore) -> None:
        self._store = core.store

    def paths(self, source: ProjectRepository, target: ProjectRepository) -> set[str]:
        sql = "SELECT paths FROM file_agreements WHERE (host, repository_id, source_host, source_id) = (?, ?, ?, ?)"
        stored = self._store.value(sql, target.host, target.workspace_id, source.host, source.workspace_id)
        return set(codec.decode(stored, list[str])) if stored else set()

    def are_any_for(self, target: ProjectRepository) -> bool:
        sql = "SELECT 1 FROM file_agreements WHERE host = ? AND repository_id = ?"
        return bool(self._store.value(sql, target.host, target.workspace_id))

    def add(self, source: ProjectRepository, target: ProjectRepository, paths: Iterable[str]) -> None:
        with self._store.write():
            agreed = codec.encode(sorted(self.paths(source, target).union(paths)))
            row = (target.host, target.workspace_id, source.host, source.workspace_id, agreed)
            self._store.change("INSERT OR REPLACE INTO file_agreements VALUES (?, ?, ?, ?, ?)", *row)

    def withdraw(self, target: ProjectRepository) -> None:
        sql = "DELETE FROM file_agreements WHERE host = ? AND repository_id = ?"
        self._store.change(sql, target.host, target.workspace_id)
