"""Tombstones on mirror rows: the visible pending state of every delete, and the only queue. They know no kind."""

import time
import uuid
from collections.abc import Container
from typing import Any

import msgspec

from stead.actors.state.reserve import make_room
from stead.actors.state.store import Store
from stead.actors.sweep import Tombstone
from stead.desktopnode.sync.mirror import Mirror
from stead.desktopnode.sync.rows import MirrorRow, MirrorRows
from stead.messages import codec
from stead.messages.errors import Failure, OutcomeClass
from stead.messages.kinds import Mutation
from stead.messages.protocol import HostPosition, RecordedOutcome

_THAT_TOMBSTONE = "host = ? AND id = ? AND attempt IS NOT NULL"
_CLEARED = "delete_verb = NULL, delete_body = NULL, attempt = NULL, reply_outcome = NULL"


class Tombstones:
    """Each change returns whether there was a row to make it on, and joins the caller's transaction.

    A tombstone with one of the `sparing_verbs`, such as a stop, is done once it is answered, and its resource stays.
    """

    def __init__(self, store: Store, mirror: Mirror, rows: MirrorRows, sparing_verbs: Container[str]) -> None:
        self._sparing_verbs = sparing_verbs
        self._store = store
        self._mirror = mirror
        self._rows = rows

    def write(self, host: str, deletion: Mutation[Any]) -> bool:
        make_room(self._store.path.parent)
        return bool(
            self._store.change(
                "UPDATE mirror SET delete_verb = ?, delete_body = ?, attempt = ?, wanted_at = ?, reply_outcome = NULL"
                " WHERE host = ? AND id = ? AND listing != 'absent' AND NOT untracked",
                deletion.verb,
                codec.encode(deletion),
                uuid.uuid4().hex,
                time.time(),
                host,
                deletion.id,
            )
        )

    def retry(self, host: str, resource_id: str) -> bool:
        sql = f"UPDATE mirror SET attempt = ?, reply_outcome = NULL WHERE {_THAT_TOMBSTONE}"
        return bool(self._store.change(sql, uuid.uuid4().hex, host, resource_id))

    def withdraw(self, host: str, resource_id: str) -> bool:
        """An attempt that is already under way may still succeed; what it removed is then in the trash."""
        return bool(self._store.change(f"UPDATE mirror SET {_CLEARED} WHERE {_THAT_TOMBSTONE}", host, resource_id))

    def untrack(self, host: str, resource_id: str) -> bool:
        """The row stays, hidden, so that sync does not bring the resource back."""
        sql = f"UPDATE mirror SET {_CLEARED}, untracked = 1 WHERE {_THAT_TOMBSTONE}"
        return bool(self._store.change(sql, host, resource_id))

    def track_again(self, host: str, resource_id: str) -> None:
        if self._store.value("SELECT untracked FROM mirror WHERE host = ? AND id = ?", host, resource_id):
            self._store.change("UPDATE mirror SET untracked = 0 WHERE host = ? AND id = ?", host, resource_id)

    def ids(self, host: str) -> list[str]:
        return [row.id for row in self._rows.tombstones(host)]

    def due(self, host: str, resource_id: str) -> Tombstone | None:
        row = self._rows.get(host, resource_id)
        if not (row and row.attempt and row.delete_verb and row.delete_body):
            return None
        if _has_failed(row) or self._holds_tombstones(row):
            return None
        return Tombstone(host, resource_id, row.delete_verb, row.delete_body, row.attempt)

    def note_failure(self, tombstone: Tombstone, failure: Failure) -> None:
        with self._store.write():
            row = self._rows.get(tombstone.host, tombstone.id)
            if row and row.attempt == tombstone.attempt and not _has_failed(row):
                if self._is_stranded(row):
                    failure = msgspec.structs.replace(failure, class_=OutcomeClass.TERMINAL)
                outcome = codec.encode(RecordedOutcome(tombstone.verb, failure, time.time(), tombstone.attempt))
                sql = f"UPDATE mirror SET reply_outcome = ? WHERE {_THAT_TOMBSTONE}"
                self._store.change(sql, outcome, row.host, row.id)

    def purge_if_confirmed(self, tombstone: Tombstone, answered_at: HostPosition) -> None:
        if tombstone.verb in self._sparing_verbs:
            sql = f"UPDATE mirror SET {_CLEARED} WHERE {_THAT_TOMBSTONE} AND attempt = ?"
            self._store.change(sql, tombstone.host, tombstone.id, tombstone.attempt)
            return
        if not self._confirmed(tombstone, answered_at):
            return  # the usual case, in which sync has purged it already, takes no write lock
        with self._store.write(durable=False):
            if row := self._confirmed(tombstone, answered_at):
                self._mirror.settle_deleted(row.host, row.id, row.scope)

    def _confirmed(self, tombstone: Tombstone, answered_at: HostPosition) -> MirrorRow | None:
        row = self._rows.get(tombstone.host, tombstone.id)
        if row is None or row.is_listed or self._holds_tombstones(row):
            return None
        if row.id == row.scope and not row.is_tombstone:  # withdrawn, and a scope that was let go can be recalled
            return None
        cursor = self._mirror.cursor(tombstone.host)
        return row if cursor and cursor.has_reached(answered_at) else None

    def _is_stranded(self, row: MirrorRow) -> bool:
        """Neither node knows its scope any more, so nothing will make the host look there. The host cannot tell."""
        if row.is_listed or row.scope == row.kind:
            return False
        stranded = """
            SELECT epoch IS NOT NULL
                AND NOT EXISTS (SELECT 1 FROM looked WHERE host = ?1 AND scope = ?2)
                AND NOT EXISTS (SELECT 1 FROM mirror WHERE host = ?1 AND id = ?2 AND listing != 'absent')
            FROM hosts WHERE name = ?1
        """
        return bool(self._store.value(stranded, row.host, row.scope))

    def _holds_tombstones(self, row: MirrorRow) -> bool:
        """Such a scope waits: once it is let go, the host can no longer reach what is still to be removed inside."""
        inside = (
            "SELECT 1 FROM mirror INDEXED BY mirror_tombstones"
            " WHERE host = ?1 AND scope = ?2 AND id != ?2 AND attempt IS NOT NULL LIMIT 1"
        )
        return row.id == row.scope and bool(self._store.value(inside, row.host, row.id))


def _has_failed(row: MirrorRow) -> bool:
    return (outcome := row.outcome) is not None and outcome.is_terminal
