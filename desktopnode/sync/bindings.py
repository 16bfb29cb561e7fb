"""References from desktop entities to host resources. A bound mirror row outlives its host record."""

from stead.actors.state.store import Store

IS_BOUND = "EXISTS (SELECT 1 FROM bindings b WHERE b.host = mirror.host AND b.resource_id = mirror.id AND b.active)"

MOVE_OWNER = "move of "  # followed by a task's id, it owns the worktree that an unfinished move has made


class Bindings:
    def __init__(self, store: Store) -> None:
        self._store = store

    def bind(self, owner_id: str, host: str, resource_id: str) -> None:
        self._store.change(
            "INSERT INTO bindings VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET active = 1", owner_id, host, resource_id
        )

    def of(self, owner_id: str) -> list[tuple[str, str]]:
        """Each host and resource id, oldest first, also for an owner that is deleted."""
        return self._store.rows("SELECT host, resource_id FROM bindings WHERE owner_id = ? ORDER BY rowid", owner_id)

    def owners(self, host: str, resource_id: str, *, active: bool = True) -> list[str]:
        rows = self._store.rows(
            "SELECT owner_id FROM bindings WHERE host = ? AND resource_id = ? AND active = ? ORDER BY rowid",
            host,
            resource_id,
            active,
        )
        return [owner_id for (owner_id,) in rows]

    def owners_like(self, prefix: str) -> list[str]:
        sql = "SELECT DISTINCT owner_id FROM bindings WHERE owner_id >= ?1 AND owner_id < ?1 || char(1114111)"
        return [owner_id for (owner_id,) in self._store.rows(sql, prefix)]

    def set_active(self, owner_id: str, active: bool) -> None:
        with self._store.write():
            self._store.change("UPDATE bindings SET active = ? WHERE owner_id = ?", active, owner_id)
            for host, resource_id in self.of(owner_id):
                self._drop_if_only_remembered(host, resource_id)

    def unbind(self, owner_id: str, host: str, resource_id: str) -> None:
        with self._store.write():
            self._store.change(
                "DELETE FROM bindings WHERE owner_id = ? AND host = ? AND resource_id = ?", owner_id, host, resource_id
            )
            self._drop_if_only_remembered(host, resource_id)

    def release(self, owner_id: str) -> None:
        for host, resource_id in self.of(owner_id):
            self.unbind(owner_id, host, resource_id)

    def rebind(self, host: str, old_id: str, new_id: str) -> None:
        """Moves every owner, active or not, to the resource that takes another's place."""
        with self._store.write():
            self._store.change(
                "UPDATE OR REPLACE bindings SET resource_id = ? WHERE host = ? AND resource_id = ?",
                new_id,
                host,
                old_id,
            )
            self._drop_if_only_remembered(host, old_id)

    def _drop_if_only_remembered(self, host: str, resource_id: str) -> None:
        self._store.change(
            "DELETE FROM mirror WHERE host = ? AND id = ? AND listing = 'absent' AND attempt IS NULL"
            f" AND NOT {IS_BOUND}",
            host,
            resource_id,
        )
