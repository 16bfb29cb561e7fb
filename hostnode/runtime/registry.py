"""What the host knows of its resources: in memory for speed, and in SQLite for what a look at the disk cannot tell."""

from __future__ import annotations

import logging
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from stead.actors.state.store import Store
from stead.messages import codec
from stead.messages.errors import BadMessage, Deleted, SpecMismatch, SteadError
from stead.messages.kinds import Kind
from stead.messages.protocol import Record, RecordChanges, RecordedOutcome

log = logging.getLogger(__name__)

B = TypeVar("B", bound=msgspec.Struct)
T = TypeVar("T")

_APPLICATION_ID = 0x53746448
_MIGRATIONS = (
    """
    CREATE TABLE records (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, scope TEXT NOT NULL, body BLOB NOT NULL, outcome BLOB
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE dead (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
    CREATE TABLE settings (key TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID;
    """,
)
_REMEMBERED_REMOVALS = 10_000


class _Stored(NamedTuple):
    record: Record
    body: Any
    saved: Record | None  # what SQLite holds


class _Batch:
    def __init__(self) -> None:
        self.before: dict[str, _Stored | None] = {}
        self.looked: dict[str, bool] = {}  # False for a scope that is released
        self.to_save: set[str] = set()
        self.dead: set[str] = set()


class _Scope(NamedTuple):
    """Tells a scope from the record of the same name, in the history of changes."""

    name: str


class Registry:
    """Thread-safe. Each batch of writes is one revision, and a write that changes nothing makes none."""

    def __init__(self, path: Path, kinds: Iterable[Kind[Any]]) -> None:
        self._store = Store(path, _APPLICATION_ID, _MIGRATIONS)
        self._lock = threading.RLock()
        self._entries: dict[str, _Stored] = {}
        self._ids: defaultdict[str, defaultdict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self._looked: dict[str, None] = {}
        self._batch: _Batch | None = None
        self._changed_at: dict[str | _Scope, int] = {}  # in rising order of revision
        self._oldest_known_revision = 0
        self.revision = 0
        self.on_commit: Callable[[RecordChanges], None] = lambda changes: None
        try:
            self.id = self.setting("registry-id", str) or self._new_id()
            self._load({kind.name: kind for kind in kinds})
        except BaseException:
            self._store.close()
            raise

    def of(self, kind: Kind[B]) -> Records[B]:
        return Records(self, kind)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """All of it is saved and published, or none. It holds every other thread off, so do no slow work inside."""
        with self._lock:
            if self._batch:
                yield
                return
            batch = self._batch = _Batch()
            try:
                yield
                self._save(batch)
            except BaseException:
                for resource_id, entry in batch.before.items():
                    self._place(resource_id, entry)
                raise
            finally:
                self._batch = None
            self._announce(batch)

    def remove(self, resource_id: str, *, for_good: bool = True) -> None:
        """With `for_good` the id is dead from now on, even if it had no record, so a late create cannot revive it."""
        with self._writing() as batch:
            self._set(resource_id, None, durable=True)
            if for_good and not self.is_dead(resource_id):
                batch.dead.add(resource_id)

    def is_dead(self, resource_id: str) -> bool:
        with self._lock:
            if self._batch and resource_id in self._batch.dead:
                return True
            return bool(self._store.value("SELECT 1 FROM dead WHERE id = ?", resource_id))

    def set_outcome(self, resource_id: str, outcome: RecordedOutcome | None, *, durable: bool = True) -> None:
        with self.batch():
            encoded = outcome and codec.encode(outcome)
            if (entry := self._entries.get(resource_id)) and entry.record.outcome != encoded:
                record = msgspec.structs.replace(entry.record, outcome=encoded)
                self._set(resource_id, entry._replace(record=record), durable=durable)

    def outcome(self, resource_id: str) -> RecordedOutcome | None:
        with self._lock:
            entry = self._entries.get(resource_id)
        try:
            return codec.decode(entry.record.outcome, RecordedOutcome) if entry and entry.record.outcome else None
        except BadMessage:
            return None

    def mark_looked(self, scope: str) -> None:
        """Says that a complete, successful look in this run found exactly the records that the scope now has."""
        with self._writing() as batch:
            if not self.has_looked(scope):
                batch.looked[scope] = True

    def has_looked(self, scope: str) -> bool:
        with self._lock:
            looked = scope in self._looked
            return self._batch.looked.get(scope, looked) if self._batch else looked

    def release(self, scope: str) -> None:
        """Drops the scope's records without saying that their resources are gone."""
        with self._writing() as batch:
            members = [resource_id for by_scope in self._ids.values() for resource_id in by_scope.get(scope, ())]
            if members or self.has_looked(scope):
                batch.looked[scope] = False
            for resource_id in members:
                self.remove(resource_id, for_good=False)

    def setting(self, key: str, as_type: type[T]) -> T | None:
        """Durable state that is not published."""
        value = self._store.value("SELECT value FROM settings WHERE key = ?", key)
        return None if value is None else codec.decode(value, as_type)

    def setting_keys(self, prefix: str) -> list[str]:
        return [key for (key,) in self._store.rows("SELECT key FROM settings WHERE instr(key, ?) = 1", prefix)]

    def save_setting(self, key: str, value: object | None) -> None:
        if value is None:
            self._store.change("DELETE FROM settings WHERE key = ?", key)
        else:
            self._store.change("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, codec.encode(value))

    def changes_since(self, since: int | None) -> RecordChanges:
        """A snapshot if `since` is None, or further back than the registry remembers."""
        with self._lock:
            if since is None or not self._oldest_known_revision <= since <= self.revision:
                records = [entry.record for entry in self._entries.values()]
                return RecordChanges(None, self.revision, records, looked=list(self._looked))
            changed = []
            for key, revision in reversed(self._changed_at.items()):
                if revision <= since:
                    break
                changed.append(key)
            return self._delta(since, changed)

    def scrub(self) -> None:
        """Leaves no trace of removed records in the file. If that fails, the next one makes up for it."""
        try:
            self._store.rewrite()
            self._store.empty_log()
        except SteadError as error:
            log.warning("Removed records may still be in the registry's free space: %s", error)

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def _new_id(self) -> str:
        registry_id = str(uuid.uuid4())
        self.save_setting("registry-id", registry_id)
        return registry_id

    def _load(self, kinds: dict[str, Kind[Any]]) -> None:
        for row in self._store.rows("SELECT id, kind, scope, body, outcome FROM records"):
            record = Record(*row)
            # A kind that this run lacks stays listed as it was stored; only its own half may say that it is gone.
            body = None
            if kind := kinds.get(record.kind):
                try:
                    body = codec.decode(record.body, kind.record)
                except BadMessage as error:
                    log.error("The record %s is damaged: %s", record.id, error)
            self._place(record.id, _Stored(record, body, record))

    @contextmanager
    def _writing(self) -> Iterator[_Batch]:
        with self.batch():
            assert self._batch
            yield self._batch

    def _set(self, resource_id: str, entry: _Stored | None, *, durable: bool) -> None:
        assert self._batch
        self._batch.before.setdefault(resource_id, self._entries.get(resource_id))
        if durable:
            self._batch.to_save.add(resource_id)
        self._place(resource_id, entry)

    def _place(self, resource_id: str, entry: _Stored | None) -> None:
        if old := self._entries.pop(resource_id, None):
            by_scope = self._ids[old.record.kind]
            by_scope[old.record.scope].pop(resource_id, None)
            if not by_scope[old.record.scope]:
                del by_scope[old.record.scope]
        if entry:
            self._entries[resource_id] = entry
            self._ids[entry.record.kind][entry.record.scope][resource_id] = None

    def _save(self, batch: _Batch) -> None:
        stale = {
            resource_id: entry
            for resource_id in batch.to_save
            if (entry := self._entries.get(resource_id)) and entry.saved != entry.record
        }
        gone = [
            (resource_id,)
            for resource_id, old in batch.before.items()
            if old and old.saved and resource_id not in self._entries
        ]
        if stale or gone or batch.dead:
            with self._store.write():
                rows = [msgspec.structs.astuple(entry.record) for entry in stale.values()]
                self._store.change_many("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)", rows)
                self._store.change_many("DELETE FROM records WHERE id = ?", gone)
                self._store.change_many("INSERT OR IGNORE INTO dead VALUES (?)", [(dead,) for dead in batch.dead])
            for resource_id, entry in stale.items():
                self._entries[resource_id] = entry._replace(saved=entry.record)

    def _announce(self, batch: _Batch) -> None:
        changed: list[str | _Scope] = [
            resource_id
            for resource_id, old in batch.before.items()
            if (old and old.record) != ((new := self._entries.get(resource_id)) and new.record)
        ]
        for scope, looked in batch.looked.items():
            changed.append(_Scope(scope))
            if looked:
                self._looked[scope] = None
            else:
                self._looked.pop(scope, None)
        if changed:
            self.revision += 1
            self._remember(changed)
            self.on_commit(self._delta(self.revision - 1, changed))

    def _remember(self, changed: list[str | _Scope]) -> None:
        for key in changed:
            self._changed_at.pop(key, None)
            self._changed_at[key] = self.revision
        if len(self._changed_at) > len(self._entries) + len(self._looked) + 2 * _REMEMBERED_REMOVALS:
            history = list(self._changed_at.items())
            forgotten = len(history) // 2
            self._oldest_known_revision = history[forgotten - 1][1]
            self._changed_at = dict(history[forgotten:])

    def _delta(self, since: int, changed: list[str | _Scope]) -> RecordChanges:
        delta = RecordChanges(since, self.revision)
        for key in changed:
            if isinstance(key, _Scope):
                (delta.looked if key.name in self._looked else delta.released).append(key.name)
            elif entry := self._entries.get(key):
                delta.records.append(entry.record)
            else:
                delta.removed.append(key)
        return delta


class Records(Generic[B]):
    """One kind's part of the registry.

    A write without `durable` is published but not saved. Use it for what the next look would find again.
    """

    def __init__(self, registry: Registry, kind: Kind[B]) -> None:
        self._registry = registry
        self._kind = kind

    def get(self, resource_id: str) -> B | None:
        with self._registry._lock:
            entry = self._registry._entries.get(resource_id)
            return entry.body if entry and entry.record.kind == self._kind.name else None

    def all(self, scope: str | None = None) -> dict[str, B]:
        registry = self._registry
        with registry._lock:
            by_scope = registry._ids[self._kind.name]
            groups = by_scope.values() if scope is None else [by_scope.get(scope, {})]
            bodies = {resource_id: registry._entries[resource_id].body for group in groups for resource_id in group}
        return {resource_id: body for resource_id, body in bodies.items() if body is not None}

    def put(self, resource_id: str, body: B, *, scope: str | None = None, durable: bool = True) -> None:
        """The scope stays what it was, and a new record's defaults to the kind's name."""
        registry = self._registry
        with registry.batch():
            old = registry._entries.get(resource_id)
            if old is None:
                if registry.is_dead(resource_id):
                    raise Deleted(f"The {self._kind.name} {resource_id} was deleted, and an id is never used again.")
            elif old.record.kind != self._kind.name:
                raise SpecMismatch(f"{resource_id} is a {old.record.kind}, not a {self._kind.name}.")
            elif self._kind.statuses and old.body is not None:
                self._kind.statuses.move(old.body.status, body.status)  # type: ignore[attr-defined]
            scope = scope or (old.record.scope if old else self._kind.name)
            record = Record(resource_id, self._kind.name, scope, codec.encode(body), old and old.record.outcome)
            registry._set(resource_id, _Stored(record, body, old and old.saved), durable=durable)

    def update(self, resource_id: str, *, durable: bool = True, **fields: object) -> B | None:
        """Changes some fields atomically. Does nothing if the record is gone."""
        with self._registry.batch():
            if (body := self.get(resource_id)) is not None:
                body = msgspec.structs.replace(body, **fields)
                self.put(resource_id, body, durable=durable)
            return body

    def remove(self, resource_id: str, *, for_good: bool = True) -> None:
        with self._registry.batch():
            entry = self._registry._entries.get(resource_id)
            if entry and entry.record.kind != self._kind.name:
                raise SpecMismatch(f"{resource_id} is a {entry.record.kind}, not a {self._kind.name}.")
            self._registry.remove(resource_id, for_good=for_good)

    def replace_all(self, found: dict[str, B]) -> None:
        """Records a complete look at a kind whose scope is its own name: what was not found is gone."""
        with self._registry.batch():
            for resource_id in self.all().keys() - found.keys():
                self.remove(resource_id, for_good=False)
            for resource_id, body in found.items():
                if not self._registry.is_dead(resource_id):
                    self.put(resource_id, body, durable=False)
            self._registry.mark_looked(self._kind.name)
