"""Reads the mirror. Nothing here touches the network."""

import time
from enum import StrEnum
from typing import NamedTuple, TypeVar

import msgspec

from stead.actors.state.store import Store
from stead.desktopnode.sync.bindings import IS_BOUND
from stead.messages import codec
from stead.messages.errors import BadMessage, OutcomeUnknown, SteadError
from stead.messages.kinds import Deletion, Kind
from stead.messages.protocol import RecordedOutcome

B = TypeVar("B", bound=msgspec.Struct)
D = TypeVar("D", bound=Deletion)
T = TypeVar("T")


class ListingState(StrEnum):
    INTENDED = "intended"  # asked for by this desktop, and not yet listed by the host
    LISTED = "listed"
    UNLISTED = "unlisted"  # the host no longer lists it, but has not looked where it would be: unknown
    ABSENT = "absent"  # gone, and kept only for its bindings


class MirrorRow(NamedTuple):
    host: str
    id: str
    kind: str
    scope: str
    encoded_body: bytes
    encoded_outcome: bytes | None
    listing: str
    wanted_at: float | None  # when the create or the delete was asked for
    delete_verb: str | None
    delete_body: bytes | None
    attempt: str | None
    encoded_reply_outcome: bytes | None

    @property
    def is_listed(self) -> bool:
        return self.listing == ListingState.LISTED

    @property
    def is_tombstone(self) -> bool:
        return self.attempt is not None

    def body(self, kind: Kind[B]) -> B | None:
        """None if the host sent something unreadable, which costs this row alone."""
        return decoded(self.encoded_body, kind.record)

    def deletion(self, verb_type: type[D]) -> D | None:
        """What its tombstone asks for, if it has one with that verb."""
        return decoded(self.delete_body, verb_type) if self.delete_body and self.delete_verb == verb_type.verb else None

    @property
    def outcome(self) -> RecordedOutcome | None:
        """For a tombstone, how its current attempt failed. Otherwise how the last other verb did.

        A reply's word stands in where the host has no record to write the outcome on, and a terminal one stands.
        """
        if not (self.encoded_outcome or self.encoded_reply_outcome):
            return None
        outcomes = [
            decoded(each, RecordedOutcome) for each in (self.encoded_outcome, self.encoded_reply_outcome) if each
        ]
        fitting = [outcome for outcome in outcomes if outcome and outcome.attempt == (self.attempt or "")]
        return max(fitting, key=lambda outcome: outcome.is_terminal, default=None)


_COLUMNS = "host, id, kind, scope, body, outcome, listing, wanted_at, delete_verb, delete_body, attempt, reply_outcome"
# Whether this desktop still needs the scope `root`: something in it is to be deleted, or is bound and unlisted.
HAS_STAKE = f"""(
    EXISTS (SELECT 1 FROM mirror INDEXED BY mirror_tombstones
        WHERE host = root.host AND scope = root.id AND attempt IS NOT NULL)
    OR EXISTS (SELECT 1 FROM mirror INDEXED BY mirror_unlisted
        WHERE host = root.host AND scope = root.id AND listing = 'unlisted' AND {IS_BOUND})
)"""


class MirrorRows:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, host: str, resource_id: str) -> MirrorRow | None:
        return next(iter(self._select("host = ? AND id = ?", host, resource_id)), None)

    def is_listed(self, host: str, resource_id: str) -> bool:
        return (row := self.get(host, resource_id)) is not None and row.is_listed

    def find(self, resource_id: str, host: str | None = None) -> MirrorRow | None:
        """By default on any host. One machine may be known under two names; the row that is bound then wins."""
        if host:
            return self.get(host, resource_id)
        rows = self._select(
            "host IN (SELECT name FROM hosts) AND id = ?"
            " ORDER BY (SELECT count(*) FROM bindings WHERE host = mirror.host AND resource_id = mirror.id) DESC",
            resource_id,
        )
        return next(iter(rows), None)

    def of_kind(self, kind: str, host: str | None = None, scope: str | None = None) -> list[MirrorRow]:
        wanted = {"kind": kind, "host": host, "scope": scope}
        given = {column: value for column, value in wanted.items() if value is not None}
        return self._select(" AND ".join(f"{column} = ?" for column in given), *given.values())

    def mentioning(self, kind: str, host: str, text: str) -> list[MirrorRow]:
        """Those whose encoded body holds the text, such as another resource's id. Nothing is decoded to find them."""
        return self._select("kind = ? AND host = ? AND instr(body, CAST(? AS BLOB))", kind, host, text)

    def tombstones(self, host: str | None = None) -> list[MirrorRow]:
        sql = f"SELECT {_COLUMNS} FROM mirror INDEXED BY mirror_tombstones WHERE attempt IS NOT NULL"
        return self._read(sql) if host is None else self._read(f"{sql} AND host = ?", host)

    def tombstones_in(self, host: str, scope: str) -> list[MirrorRow]:
        return [row for row in self.tombstones(host) if row.scope == scope]

    def lost_scopes(self, host: str) -> list[MirrorRow]:
        """The rows, such as repositories, of the scopes that this desktop needs and the host no longer lists."""
        return self._read(
            f"SELECT {_COLUMNS} FROM mirror AS root INDEXED BY mirror_unlisted"
            f" WHERE host = ? AND listing = 'unlisted' AND id = scope AND {HAS_STAKE}",
            host,
        )

    def intend(self, host: str, resource_id: str, kind: Kind[B], scope: str, body: B) -> None:
        """Saves what is about to be asked for, so that it can be shown, replayed and deleted whatever comes of it."""
        self._store.change(
            "INSERT INTO mirror (host, id, kind, scope, body, listing, wanted_at) VALUES (?, ?, ?, ?, ?, 'intended', ?)"
            " ON CONFLICT DO UPDATE SET wanted_at = excluded.wanted_at, reply_outcome = NULL,"
            " listing = iif(listing = 'listed', 'listed', 'intended') WHERE attempt IS NULL",
            host,
            resource_id,
            kind.name,
            scope,
            codec.encode(body),
            time.time(),
        )

    def note_unmet_intent(self, host: str, resource_id: str, outcome: RecordedOutcome) -> None:
        self._store.change(
            "UPDATE mirror SET reply_outcome = ?"
            " WHERE host = ? AND id = ? AND listing = 'intended' AND attempt IS NULL",
            codec.encode(outcome),
            host,
            resource_id,
        )

    def drop_intent(self, host: str, resource_id: str, error: SteadError, *, is_replay: bool) -> bool:
        """Drops it, and says so, only if the request that failed certainly made nothing and the host lists nothing."""
        sql = "DELETE FROM mirror WHERE host = ? AND id = ? AND listing = 'intended' AND attempt IS NULL"
        may_exist = is_replay or isinstance(error, OutcomeUnknown)
        return not may_exist and bool(self._store.change(sql, host, resource_id))

    def _select(self, condition: str, *bindings: object) -> list[MirrorRow]:
        return self._read(f"SELECT {_COLUMNS} FROM mirror WHERE NOT untracked AND {condition}", *bindings)

    def _read(self, sql: str, *bindings: object) -> list[MirrorRow]:
        return list(map(MirrorRow._make, self._store.rows(sql, *bindings)))


def decoded(data: bytes, as_type: type[T]) -> T | None:
    try:
        return codec.decode(data, as_type)
    except BadMessage:
        return None
