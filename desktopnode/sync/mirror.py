"""Writes what a host says into the mirror.

Rows and cursor commit together, by compare-and-set on the cursor. So the mirror is always a state that the host
really had, it never goes backwards, and any number of processes may sync into one file.
"""

from __future__ import annotations

import time
from typing import NamedTuple

from stead.actors.store import Store
from stead.desktopnode.bindings import IS_BOUND
from stead.messages.protocol import Changes, Pulse

_UPSERT = """
    INSERT INTO mirror (host, id, kind, scope, body, outcome) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET
        kind = excluded.kind, scope = excluded.scope, body = excluded.body, outcome = excluded.outcome,
        listing = 'listed', reply_outcome = iif(attempt IS NULL, NULL, reply_outcome)
    WHERE (kind, scope, body, outcome, listing)
        IS NOT (excluded.kind, excluded.scope, excluded.body, excluded.outcome, 'listed')
"""
_UNLISTED = "SELECT id FROM mirror INDEXED BY mirror_unlisted WHERE host = ?1 AND listing = 'unlisted'"


class Cursor(NamedTuple):
    epoch: str | None
    revision: int

    def has_reached(self, pulse: Pulse) -> bool:
        return self.epoch == pulse.epoch and self.revision >= pulse.revision


class Mirror:
    def __init__(self, store: Store) -> None:
        self._store = store

    def cursor(self, host: str) -> Cursor | None:
        """None for a host that is not known, or no longer."""
        rows = self._store.rows("SELECT epoch, revision FROM hosts WHERE name = ? AND NOT forgotten", host)
        return Cursor(*rows[0]) if rows else None

    def apply(self, host: str, pulse: Pulse, changes: Changes, asked_at: Cursor | None = None) -> Cursor | None:
        """Applies the changes if they follow from the stored cursor, and returns the cursor either way.

        A snapshot of another run needs `asked_at`, the cursor from before it was asked for. If the stored run has
        changed since, another process has seen a run that may be later than this one.
        """
        with self._store.write(durable=False):
            cursor = self.cursor(host)
            if cursor is None or not _follows(cursor, pulse.epoch, changes, asked_at):
                return cursor
            self._write(host, changes)
            self._store.change(
                "UPDATE hosts SET registry_id = ?, epoch = ?, revision = ?, seen_at = ? WHERE name = ?",
                pulse.registry_id,
                pulse.epoch,
                changes.revision,
                time.time(),
                host,
            )
            return Cursor(pulse.epoch, changes.revision)

    def settle_deleted(self, host: str, resource_id: str) -> None:
        """For a row that the host has deleted and does not list. If it was a scope, what was inside goes with it."""
        inside = self._store.rows(f"{_UNLISTED} AND scope = ?2 AND attempt IS NULL", host, resource_id)
        self._settle_gone(host, [resource_id, *(inner_id for (inner_id,) in inside)])
        self._drop_unwanted_scopes(host)

    def _settle_gone(self, host: str, resource_ids: list[str]) -> None:
        """Purges their tombstones, and keeps only the rows that something is bound to."""
        keys = [(host, resource_id) for resource_id in resource_ids]
        self._store.change_many(
            "UPDATE mirror SET listing = 'absent', outcome = NULL, reply_outcome = NULL, delete_verb = NULL,"
            " delete_body = NULL, attempt = NULL WHERE host = ? AND id = ?",
            keys,
        )
        self._store.change_many(f"DELETE FROM mirror WHERE host = ? AND id = ? AND NOT {IS_BOUND}", keys)

    def _drop_unwanted_scopes(self, host: str) -> None:
        """Forgets the scopes that the host has let go of and in which this desktop has no stake."""
        for (scope,) in self._store.rows(f"{_UNLISTED} AND id = scope", host):
            in_scope = "host = ?1 AND listing = 'unlisted' AND scope = ?2"
            stake = f"SELECT 1 FROM mirror WHERE {in_scope} AND (attempt IS NOT NULL OR {IS_BOUND})"
            if not self._store.value(stake, host, scope):
                self._store.change(f"DELETE FROM mirror WHERE {in_scope}", host, scope)

    def _write(self, host: str, changes: Changes) -> None:
        removed = changes.removed
        if changes.since is None:
            listed = self._store.rows("SELECT id FROM mirror WHERE host = ? AND listing = 'listed'", host)
            present = {record.id for record in changes.records} if listed else set()
            removed = [resource_id for (resource_id,) in listed if resource_id not in present]
        self._store.change_many(
            _UPSERT, [(host, each.id, each.kind, each.scope, each.body, each.outcome) for each in changes.records]
        )
        # A row that is only intended stays as it is: its create may still be on its way.
        self._store.change_many(
            "UPDATE mirror SET listing = 'unlisted' WHERE host = ? AND id = ? AND listing = 'listed'",
            [(host, resource_id) for resource_id in removed],
        )
        if changes.looked is not None:
            self._store.change("DELETE FROM looked WHERE host = ?", host)
            self._store.change_many(
                "INSERT OR IGNORE INTO looked VALUES (?, ?)", [(host, scope) for scope in changes.looked]
            )
        if removed or changes.looked is not None:
            proven = self._store.rows(f"{_UNLISTED} AND scope IN (SELECT scope FROM looked WHERE host = ?1)", host)
            self._settle_gone(host, [resource_id for (resource_id,) in proven])
            self._drop_unwanted_scopes(host)


def _follows(cursor: Cursor, epoch: str, changes: Changes, asked_at: Cursor | None) -> bool:
    if cursor.epoch == epoch:
        # A delta holds the latest state of all that changed, so it also fits a cursor that is past its start.
        return (changes.since or 0) <= cursor.revision < changes.revision
    return changes.since is None and asked_at is not None and asked_at.epoch == cursor.epoch
