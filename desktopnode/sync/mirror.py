"""Writes what a host says into the mirror.

Rows and cursor commit together, by compare-and-set on the cursor. So the mirror is always a state that the host
really had, it never goes backwards, and any number of processes may sync into one file.
"""

import json
import time
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from stead.actors.state.store import Store
from stead.desktopnode.storage.agreements import Agreements
from stead.desktopnode.sync.bindings import IS_BOUND
from stead.desktopnode.sync.quota import MAX_NAME_CHARS, HostQuota
from stead.desktopnode.sync.rows import HAS_STAKE, decoded
from stead.messages.protocol import HostPosition, Record, RecordChanges, RecordedOutcome

_UPSERT = """
    INSERT INTO mirror (host, id, kind, scope, body, outcome) VALUES {}
    ON CONFLICT DO UPDATE SET
        kind = excluded.kind, scope = excluded.scope, body = excluded.body, outcome = excluded.outcome,
        listing = 'listed', reply_outcome = iif(attempt IS NULL, NULL, reply_outcome)
    WHERE (kind, scope, body, outcome, listing)
        IS NOT (excluded.kind, excluded.scope, excluded.body, excluded.outcome, 'listed')
"""
_ROW = "(?, ?, ?, ?, ?, ?)"
_ROWS_AT_ONCE = 100
_UPSERT_ONE, _UPSERT_MANY = _UPSERT.format(_ROW), _UPSERT.format(", ".join([_ROW] * _ROWS_AT_ONCE))
_UNLISTED = "FROM mirror INDEXED BY mirror_unlisted WHERE host = ?1 AND listing = 'unlisted'"
_GIVEN = "(SELECT value FROM json_each(?2))"


class Cursor(NamedTuple):
    epoch: str | None
    revision: int

    def has_reached(self, position: HostPosition) -> bool:
        return self.epoch == position.epoch and self.revision >= position.revision


class Mirror:
    def __init__(self, store: Store, is_unfinished: Callable[[str, bytes], bool]) -> None:
        """`is_unfinished` tells, from a record's kind and body, whether its create can still be replayed."""
        self._store = store
        self._is_unfinished = is_unfinished
        self._quota = HostQuota(store)

    def cursor(self, host: str) -> Cursor | None:
        """None for a host that is not known, or no longer."""
        rows = self._store.rows("SELECT epoch, revision FROM hosts WHERE name = ? AND NOT forgotten", host)
        return Cursor(*rows[0]) if rows else None

    def hosts(self) -> dict[str, float | None]:
        """Those that are known, each with when its mirror was last current."""
        return dict(self._store.rows("SELECT name, seen_at FROM hosts WHERE NOT forgotten"))

    def registry_id(self, host: str) -> str | None:
        return next(iter(self._column("SELECT registry_id FROM hosts WHERE name = ?", host)), None)

    def add_host(self, host: str) -> None:
        if self.cursor(host) is None:
            self._store.change("INSERT INTO hosts (name) VALUES (?) ON CONFLICT DO UPDATE SET forgotten = 0", host)

    def learn_hosts(self, hosts: Iterable[str]) -> None:
        """One that was forgotten stays so."""
        known = self._column("SELECT name FROM hosts")
        new = [(host,) for host in hosts if host not in known]
        self._store.change_many("INSERT OR IGNORE INTO hosts (name) VALUES (?)", new)

    def forget_host(self, host: str) -> None:
        with self._store.write():
            self._store.change("DELETE FROM mirror WHERE host = ?", host)
            self._store.change("DELETE FROM looked WHERE host = ?", host)
            Agreements(self._store).end_with(host)
            blank = "forgotten = 1, registry_id = NULL, epoch = NULL, revision = 0, seen_at = NULL"
            self._store.change(f"UPDATE hosts SET {blank} WHERE name = ?", host)

    def save_seen(self, times_and_hosts: list[tuple[float, str]]) -> None:
        with self._store.write(durable=False):
            sql = "UPDATE hosts SET seen_at = max(?, coalesce(seen_at, 0)) WHERE name = ? AND NOT forgotten"
            self._store.change_many(sql, times_and_hosts)

    def apply(
        self, host: str, position: HostPosition, changes: RecordChanges, asked_at: Cursor | None = None
    ) -> Cursor | None:
        """Applies the changes if they follow from the stored cursor, and returns the cursor either way.

        A snapshot of another run needs `asked_at`, the cursor from before it was asked for. If the stored run has
        changed since, another process has seen a run that may be later than this one.
        """
        with self._store.write(durable=False):
            cursor = self.cursor(host)
            if cursor is None or not _follows(cursor, position.epoch, changes, asked_at):
                return cursor
            self._write(host, changes)
            self._quota.charge(host, changes)
            if cursor.epoch != position.epoch and self.registry_id(host) != position.registry_id:
                Agreements(self._store).end_with(host)
            self._store.change(
                "UPDATE hosts SET registry_id = ?, epoch = ?, revision = ?, seen_at = ? WHERE name = ?",
                position.registry_id,
                position.epoch,
                changes.revision,
                time.time(),
                host,
            )
            return Cursor(position.epoch, changes.revision)

    def settle_deleted(self, host: str, resource_id: str, scope: str) -> None:
        """For a row that the host has deleted and does not list. If it was a scope, what was inside goes with it."""
        inside = self._column(f"SELECT id {_UNLISTED} AND scope = ?2 AND attempt IS NULL", host, resource_id)
        self._settle_gone(host, [resource_id, *inside])
        self._drop_unwanted(host, [scope])

    def _settle_gone(self, host: str, resource_ids: list[str]) -> None:
        """Purges their tombstones, and keeps only the rows that something is bound to."""
        keys = [(host, resource_id) for resource_id in resource_ids]
        self._store.change_many(
            "UPDATE mirror SET listing = 'absent', outcome = NULL, reply_outcome = NULL, delete_verb = NULL,"
            " delete_body = NULL, attempt = NULL WHERE host = ? AND id = ?",
            keys,
        )
        self._store.change_many(f"DELETE FROM mirror WHERE host = ? AND id = ? AND NOT {IS_BOUND}", keys)

    def _drop_unwanted(self, host: str, scopes: Iterable[str]) -> None:
        """Forgets those that the host has let go of and in which this desktop has no stake."""
        unwanted = self._column(
            f"SELECT id FROM mirror AS root WHERE host = ?1 AND id IN {_GIVEN}"
            f" AND +listing = 'unlisted' AND scope = id AND NOT {HAS_STAKE}",
            host,
            json.dumps(list(scopes)),
        )
        self._store.change_many(f"DELETE {_UNLISTED} AND scope = ?2", [(host, scope) for scope in unwanted])

    def _write(self, host: str, changes: RecordChanges) -> None:
        # A record whose names cannot be stored is left out, and costs no other its place.
        records = [each for each in changes.records if _is_plain(each.id + each.kind + each.scope)]
        looked = [scope for scope in changes.looked if _is_plain(scope)]
        is_snapshot = changes.since is None
        removed = self._left_out(host, records) if is_snapshot else changes.removed
        self._upsert(host, records)
        self._keep_terminal_outcomes(host, records)
        if is_snapshot:
            self._store.change("DELETE FROM looked WHERE host = ?", host)
        elif changes.released:
            sql = f"DELETE FROM looked WHERE host = ?1 AND scope IN {_GIVEN}"
            self._store.change(sql, host, json.dumps(changes.released))
        self._store.change_many("INSERT OR IGNORE INTO looked VALUES (?, ?)", [(host, scope) for scope in looked])
        if scopes := self._unlist(host, removed) + looked:
            self._settle_scopes(host, scopes)

    def _upsert(self, host: str, records: list[Record]) -> None:
        """In the index's order and many to a statement, which together more than halve a large snapshot's time."""
        in_order = sorted(records, key=attrgetter("id"))
        rows = [(host, each.id, each.kind, each.scope, each.body, each.outcome) for each in in_order]
        in_bulk = len(rows) - len(rows) % _ROWS_AT_ONCE
        groups = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, in_bulk, _ROWS_AT_ONCE))
        self._store.change_many(_UPSERT_MANY, [tuple(chain.from_iterable(group)) for group in groups])
        self._store.change_many(_UPSERT_ONE, rows[in_bulk:])

    def _left_out(self, host: str, snapshot: list[Record]) -> list[str]:
        listed = self._column("SELECT id FROM mirror WHERE host = ? AND listing = 'listed'", host)
        present = {record.id for record in snapshot} if listed else set()
        return [resource_id for resource_id in listed if resource_id not in present]

    def _unlist(self, host: str, resource_ids: list[str]) -> list[str]:
        """Returns their scopes. No look proves the absence of a row whose create may still be on its way.

        So one that is only intended stays as it is, and one that this desktop may be replaying is intended again.
        """
        if not resource_ids:
            return []
        listed = f"host = ?1 AND id IN {_GIVEN} AND listing = 'listed'"
        wanted = f"SELECT id, kind, body FROM mirror WHERE {listed} AND wanted_at AND (attempt NOTNULL OR {IS_BOUND})"
        rows = self._store.rows(wanted, host, given := json.dumps(resource_ids))
        if unfinished := [resource_id for resource_id, kind, body in rows if self._is_unfinished(kind, body)]:
            self._store.change(f"UPDATE mirror SET listing = 'intended' WHERE {listed}", host, json.dumps(unfinished))
        return self._column(f"UPDATE mirror SET listing = 'unlisted' WHERE {listed} RETURNING scope", host, given)

    def _settle_scopes(self, host: str, scopes: list[str]) -> None:
        """What a scope does not list is gone if the host has looked there, and otherwise unknown."""
        looked = f"SELECT scope FROM looked WHERE host = ?1 AND scope IN {_GIVEN}"
        self._settle_gone(
            host, self._column(f"SELECT id {_UNLISTED} AND scope IN ({looked})", host, json.dumps(scopes))
        )
        self._drop_unwanted(host, scopes)

    def _keep_terminal_outcomes(self, host: str, records: list[Record]) -> None:
        """On the tombstones that they end, since the host's record may be lost or get another desktop's outcome."""
        self._store.change_many(
            "UPDATE mirror SET reply_outcome = ?1 WHERE host = ?2 AND id = ?3 AND attempt = ?4"
            " AND reply_outcome IS NOT ?1",
            [
                (record.outcome, host, record.id, outcome.attempt)
                for record in records
                if record.outcome
                and (outcome := decoded(record.outcome, RecordedOutcome))
                and outcome.is_terminal
                and _is_plain(outcome.attempt)
            ],
        )

    def _column(self, sql: str, *bindings: object) -> list[str]:
        return [row[0] for row in self._store.rows(sql, *bindings)]


def _is_plain(name: str) -> bool:
    return len(name) <= MAX_NAME_CHARS and name.isprintable()


def _follows(cursor: Cursor, epoch: str, changes: RecordChanges, asked_at: Cursor | None) -> bool:
    if cursor.epoch == epoch:
        # A delta holds the latest state of all that changed, so it also fits a cursor that is past its start.
        return (changes.since or 0) <= cursor.revision < changes.revision
    return changes.since is None and asked_at is not None and asked_at.epoch == cursor.epoch
