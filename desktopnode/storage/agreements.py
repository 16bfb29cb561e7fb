"""The table of files that the user has agreed to send to a host."""

from collections.abc import Iterable
from typing import Protocol

from stead.actors.state.store import Store
from stead.messages import codec


class Repository(Protocol):
    @property
    def host(self) -> str: ...
    @property
    def workspace_id(self) -> str: ...


class Agreements:
    def __init__(self, store: Store) -> None:
        self._store = store

    def paths(self, source: Repository, target: Repository) -> set[str]:
        sql = "SELECT paths FROM file_agreements WHERE (host, repository_id, source_host, source_id) = (?, ?, ?, ?)"
        stored = self._store.value(sql, target.host, target.workspace_id, source.host, source.workspace_id)
        return set(codec.decode(stored, list[str])) if stored else set()

    def are_any_for(self, target: Repository) -> bool:
        sql = "SELECT 1 FROM file_agreements WHERE host = ? AND repository_id = ?"
        return bool(self._store.value(sql, target.host, target.workspace_id))

    def add(self, source: Repository, target: Repository, paths: Iterable[str]) -> None:
        with self._store.write():
            agreed = codec.encode(sorted(self.paths(source, target).union(paths)))
            row = (target.host, target.workspace_id, source.host, source.workspace_id, agreed)
            self._store.change("INSERT OR REPLACE INTO file_agreements VALUES (?, ?, ?, ?, ?)", *row)

    def withdraw(self, target: Repository) -> None:
        sql = "DELETE FROM file_agreements WHERE host = ? AND repository_id = ?"
        self._store.change(sql, target.host, target.workspace_id)

    def end_with(self, host: str) -> None:
        """Secrets were agreed to for a machine, and another may take its name and claim its repositories' ids."""
        self._store.change("DELETE FROM file_agreements WHERE ? IN (host, source_host)", host)
