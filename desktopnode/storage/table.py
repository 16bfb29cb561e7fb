"""What the tables of projects, tasks, conversations and automations have in common."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from stead.actors.state.store import Store
from stead.messages.errors import NotFound
from stead.messages.kinds import is_id

T = TypeVar("T")


class EntityTable(ABC, Generic[T]):
    """Rows have an `id`, and a delete that a restore can undo only sets their `deleted_at`."""

    noun: str  # the table's name is its plural
    query: str  # names the table `e`, and ends before WHERE

    def __init__(self, store: Store) -> None:
        self._store = store

    @abstractmethod
    def _entity(self, row: tuple[Any, ...]) -> T: ...

    def get(self, entity_id: str) -> T | None:
        return self._first("e.id = ?", entity_id)

    def require(self, entity_id: str) -> T:
        if entity := self.get(entity_id):
            return entity
        raise self.not_found(entity_id)

    def not_found(self, entity_id: str) -> NotFound:
        cause = f"There is no {self.noun} with the id {entity_id!r}.{name_is_no_id(entity_id, self.noun)}"
        return NotFound(cause, hint=f"stead {self.noun} ls")

    def has_row(self, entity_id: str) -> bool:
        """Deleted or not."""
        return bool(self._store.value(f"SELECT 1 FROM {self.noun}s WHERE id = ?", entity_id))

    def with_id_prefix(self, prefix: str) -> list[T]:
        return self._select("e.id >= ?1 AND e.id < ?1 || '~' AND substr(e.id, 1, length(?1)) = ?1", prefix)

    def set(self, entity_id: str, **values: object) -> None:
        if values:
            assignments = ", ".join(f"{column} = ?" for column in values)
            self._store.change(f"UPDATE {self.noun}s SET {assignments} WHERE id = ?", *values.values(), entity_id)

    def update(self, entity_id: str, **values: object) -> T:
        """Returns it as it is now. One that is deleted is not found."""
        with self._store.write():
            self.set(entity_id, **values)
            return self.require(entity_id)

    def erase(self, entity_id: str) -> None:
        self._store.change(f"DELETE FROM {self.noun}s WHERE id = ?", entity_id)

    def _first(self, condition: str, *bindings: object) -> T | None:
        return next(iter(self._select(condition, *bindings)), None)

    def _select(self, condition: str, *bindings: object) -> list[T]:
        rows = self._store.rows(f"{self.query} WHERE e.deleted_at IS NULL AND {condition}", *bindings)
        return [*map(self._entity, rows)]


def name_is_no_id(given: str, noun: str) -> str:
    """What to add to a refusal, for a caller who gave a name."""
    return "" if is_id(str(given)) else f" For a name, call `desk.{noun}s.find` first."
