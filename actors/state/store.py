"""A versioned SQLite file with one writer, which several threads and processes may share."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from stead.messages.errors import (
    Busy,
    Closed,
    DiskError,
    DiskFull,
    InvalidInput,
    SteadError,
    StoreCorrupt,
    StoreTooNew,
)

Row = tuple[Any, ...]

_BUSY_TIMEOUT_MS = 30_000
_WAIT_FOR_READERS_MS = 2_000
_READERS = 3


class Store:
    """`migrations[n]` takes the file from version n to n + 1. Add to the end; never change a released one."""

    def __init__(self, path: Path, application_id: int, migrations: Sequence[str]) -> None:
        self.path = path
        self._write_lock = threading.RLock()
        self._writing_thread: int | None = None
        self._synced = True
        self.on_commit: Callable[[], None] = lambda: None
        # Each is opened when first needed. Taken in turn, so that all are open early and the number then stays flat.
        self._readers: queue.SimpleQueue[apsw.Connection | None] = queue.SimpleQueue()
        for _ in range(_READERS):
            self._readers.put(None)
        self._closed = False
        if not path.exists():
            # SQLite gives its side files the same mode. Closing a file that is in use would drop SQLite's locks.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        with self._translated():
            self._writer = self._connect()
            try:
                self._migrate(application_id, migrations)
            except BaseException:
                self._writer.close()
                raise

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction; a nested one joins it. Without `durable` a power cut may lose it, though only whole."""
        with self._write_lock, self._translated():
            if self._writing_thread is not None:
                yield
                return
            if durable != self._synced:
                self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._synced = durable
            self._writer.execute("BEGIN IMMEDIATE")
            self._writing_thread = threading.get_ident()
            try:
                yield
                self._writer.execute("COMMIT")
            finally:
                self._writing_thread = None
                if self._writer.in_transaction:
                    self._writer.execute("ROLLBACK")
        self.on_commit()

    def change(self, sql: str, *bindings: Any) -> int:
        """Returns the number of rows changed."""
        with self.write():
            self._writer.execute(sql, bindings).fetchall()
            return self._writer.changes()

    def change_many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            with self.write():
                self._writer.executemany(sql, rows)

    def rows(self, sql: str, *bindings: Any) -> list[Row]:
        """Inside `write` it sees that transaction. Outside, it never waits for a writer."""
        with self._translated():
            if self.is_writing:
                return self._writer.execute(sql, bindings).fetchall()
            reader = self._readers.get()
            try:
                if self._closed:
                    raise apsw.ConnectionClosedError("it is closed")
                reader = reader or self._connect()
                return reader.execute(sql, bindings).fetchall()
            finally:
                self._readers.put(reader)

    def value(self, sql: str, *bindings: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *bindings)
        return rows[0][0] if rows else None

    @property
    def is_writing(self) -> bool:
        """Whether this thread is inside `write`."""
        return self._writing_thread == threading.get_ident()

    def merge_index(self, table: str) -> None:
        """FTS5 only marks a deleted row, and keeps its words until it merges the segment that has them."""
        self.change(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

    def rewrite(self) -> None:
        """Builds the file anew from its rows. What was deleted is gone from it once `empty_log` has followed.

        `secure_delete` is not enough: it misses the copies that stay behind when SQLite moves rows between pages.
        """
        with self._write_lock, self._translated():
            self._writer.execute("VACUUM")

    def empty_log(self) -> None:
        """The write-ahead log holds earlier versions of pages. Raises `Busy` while someone still reads those."""
        with self._write_lock, self._translated():
            self._writer.set_busy_timeout(_WAIT_FOR_READERS_MS)
            try:
                self._writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            finally:
                self._writer.set_busy_timeout(_BUSY_TIMEOUT_MS)

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            for reader in [self._readers.get() for _ in range(_READERS)]:
                if reader:
                    reader.close()
                self._readers.put(None)
            self._writer.close()

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self.path))
        connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
        return connection

    def _migrate(self, application_id: int, migrations: Sequence[str]) -> None:
        version = self._checked_version(application_id, len(migrations))
        self._enter_wal_mode()
        self._writer.execute("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
        # Only macOS heeds these. They strengthen the syncs that there are, so a write that is not durable pays nothing.
        self._writer.execute("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")
        if version < len(migrations):
            with self.write():
                # Another process may have migrated it while this one waited for the lock.
                for migration in migrations[self._checked_version(application_id, len(migrations)) :]:
                    self._writer.execute(migration).fetchall()
                self._writer.execute(
                    f"PRAGMA application_id = {application_id}; PRAGMA user_version = {len(migrations)}"
                )

    def _enter_wal_mode(self) -> None:
        if self._writer.pragma("journal_mode") == "wal":
            return
        import tenacity

        # This switch upgrades a read lock, so SQLite fails it at once, without its busy timeout, when two race.
        tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(apsw.BusyError),
            wait=tenacity.wait_random(0.001, 0.02),
            stop=tenacity.stop_after_delay(_BUSY_TIMEOUT_MS / 1000),
            reraise=True,
        )(self._writer.pragma, "journal_mode", "wal")

    def _checked_version(self, application_id: int, newest: int) -> int:
        found_id, version, tables = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).get
        if tables and found_id != application_id:
            raise _corrupt(self.path, "it belongs to another program")
        if version > newest:
            raise StoreTooNew(
                f"{self.path} has format {version}, and this Stead reads up to {newest}. It was left untouched. "
                "Upgrade Stead.",
                hint="stead --version",
            )
        return int(version)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        if self._closed:
            raise Closed(f"{self.path.name} is closed.")
        try:
            yield
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise _corrupt(self.path, error) from error
        except UnicodeEncodeError as error:
            raise InvalidInput(f"{error.object[:80]!r} is not valid Unicode text.") from error
        except apsw.Error as error:
            raise _ERRORS.get(type(error), SteadError)(f"{self.path}: {error}") from error


_ERRORS: dict[type[apsw.Error], type[SteadError]] = {
    apsw.BusyError: Busy,
    apsw.CantOpenError: DiskError,
    apsw.ConnectionClosedError: Closed,
    apsw.FullError: DiskFull,
    apsw.IOError: DiskError,
    apsw.ReadOnlyError: DiskError,
}


def check_integrity(path: Path) -> None:
    """Reads the whole file, and raises if any of it is damaged."""
    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
            verdict = connection.execute("PRAGMA integrity_check(1)").get
    except apsw.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise _corrupt(path, verdict)


def _corrupt(path: Path, cause: object) -> StoreCorrupt:
    return StoreCorrupt(
        f"{path} cannot be read: {cause}. It was left untouched. Restore it from a backup, or move it aside to "
        "start afresh; repositories and worktrees are not in it."
    )
