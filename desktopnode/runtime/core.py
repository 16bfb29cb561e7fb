"""A desktop's file, sync and sweep, with no thread of their own: they run on the clock, executor and links given."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stead.actors.clock import Clock
from stead.actors.keys import Key, KeyType
from stead.actors.links.interface import ClientLink
from stead.actors.periodic import Periodic
from stead.actors.reconcile import PresenceChanged, ReconcileActor, TombstonesChanged
from stead.actors.router import KeyedExecutor
from stead.actors.state.store import Store
from stead.actors.sweep import Tombstone
from stead.desktopnode.runtime.definition import DesktopHalf
from stead.desktopnode.storage.journal import Journal, JournalEntry
from stead.desktopnode.storage.schema import APPLICATION_ID, MIGRATIONS
from stead.desktopnode.storage.scrubbing import Scrubber
from stead.desktopnode.sync.bindings import Bindings
from stead.desktopnode.sync.connection import HostConnection
from stead.desktopnode.sync.mirror import Mirror
from stead.desktopnode.sync.rows import MirrorRow, MirrorRows, decoded
from stead.desktopnode.sync.tombstones import Tombstones
from stead.messages.errors import Closed, HostUnreachable, InvalidDefinition, UnknownHost
from stead.messages.kinds import Deletion, Verb, check_kinds
from stead.messages.protocol import HostPosition

# SQLite cannot wake another process, so this is how late another's commit may be noticed.
JOURNAL_POLL_S = 0.2
SAVE_SEEN_S = 3.0
_RECALL_AGAIN_S = 5.0
_PREPARED_DELETION = KeyType("prepared deletion")


class DesktopCore:
    def __init__(
        self,
        path: Path,
        definitions: Sequence[type[DesktopHalf]],
        clock: Clock,
        executor: KeyedExecutor,
        open_link: Callable[[str], ClientLink],
    ) -> None:
        for definition in definitions:
            if not hasattr(definition, "kind"):
                raise InvalidDefinition(f"{definition.__name__} does not set `kind`.")
        check_kinds(definition.kind for definition in definitions)
        self.definitions = {definition.kind.name: definition() for definition in definitions}
        self.clock = clock
        self.executor = executor
        self.store = Store(path, APPLICATION_ID, MIGRATIONS)
        self.home = path.parent
        self.claims = self.home / "claims"  # the folder of locks on which this desktop's programs take turns
        self.journal = Journal(self.store)
        self.scrubber = Scrubber(self.store)
        self.mirror = Mirror(self.store, self._is_unfinished)
        self.rows = MirrorRows(self.store)
        self.bindings = Bindings(self.store)
        verbs = (verb for definition in definitions for verb in definition.kind.verbs)
        sparing = {verb.verb for verb in verbs if not issubclass(verb, Deletion)}
        self.tombstones = Tombstones(self.store, self.mirror, self.rows, sparing)
        self.reconciler = ReconcileActor(self.tombstones, self._send_deletion, clock, executor)
        self.connections: dict[str, HostConnection] = {}  # replaced and never changed, so readers need no lock
        self._open_link = open_link
        self._connecting = threading.Lock()
        self._saved_seen: dict[str, float] = {}
        self._closed = False
        # Gives what must be done before a tombstone's verb is sent, if anything. That work may call the host.
        self.before_deletion: Callable[[Tombstone], Callable[[], None] | None] = lambda tombstone: None
        self.on_stop: list[Callable[[], object]] = []
        self.journal.listen(self._on_commit)
        self.every(JOURNAL_POLL_S, "journal", self.journal.read_new)
        self.every(SAVE_SEEN_S, "seen", self._save_seen)
        self.every(_RECALL_AGAIN_S, "recall", self._recall_again)

    def label(self, row: MirrorRow, record: object = None) -> str:
        """What users call the resource. Pass its record if that is decoded already."""
        definition = self.definitions.get(row.kind)
        return definition.label(row.id, record or row.body(definition.kind)) if definition else row.id

    def write_tombstone(self, row: MirrorRow, **options: object) -> None:
        if (definition := self.definitions.get(row.kind)) is None:
            raise InvalidDefinition(f"This desktop has no definition of the kind {row.kind!r}.")
        options = definition.lasting_options(row) | options
        self.tombstones.write(row.host, definition.deletion(row.id, row.body(definition.kind), **options))

    def add_host(self, host: str) -> None:
        self.mirror.add_host(host)

    def connection(self, host: str) -> HostConnection:
        """Starts connecting if need be, and returns at once."""
        if connection := self.connections.get(host):
            return connection
        with self._connecting:
            if self._closed:
                raise Closed("This desktop node was closed.")
            if host not in self.connections:
                if self.mirror.cursor(host) is None:
                    raise UnknownHost(f"There is no host called {host!r}.")
                connection = HostConnection(
                    host,
                    self._open_link(host),
                    self.mirror.registry_id(host),
                    self.mirror,
                    self.clock,
                    self.executor,
                    lambda host, presence: self.reconciler.tell(PresenceChanged(host, presence)),
                    self.announce_presence,
                    self._recalls,
                )
                self.connections = self.connections | {host: connection}
                connection.session.start()
            return self.connections[host]

    def disconnect(self, host: str) -> None:
        with self._connecting:
            connection = self.connections.get(host)
            self.connections = {name: other for name, other in self.connections.items() if name != host}
        if connection:
            connection.session.close()

    def every(self, interval_s: float, purpose: str, work: Callable[[], object]) -> None:
        """Until the node closes."""
        periodic = Periodic(self.clock, self.executor, KeyType(purpose)(), work, interval_s)
        self.on_stop.append(periodic.stop)
        periodic.start()

    @contextmanager
    def repeating(self, interval_s: float, key: Key, work: Callable[[], object]) -> Iterator[None]:
        """For as long as the block lasts."""
        periodic = Periodic(self.clock, self.executor, key, work, interval_s)
        periodic.start()
        try:
            yield
        finally:
            periodic.stop()

    def stop(self) -> None:
        """Ends every call and wait. The owner then stops the executor and closes the store."""
        with self._connecting:
            self._closed = True
        try:
            self._save_seen()
        finally:
            for host in self.connections:
                self.disconnect(host)
            self.journal.close()
            while self.on_stop:
                self.on_stop.pop()()

    def announce_presence(self, host: str) -> None:
        self.journal.announce([JournalEntry("presence", host, host)])

    def _is_unfinished(self, kind: str, body: bytes) -> bool:
        definition = self.definitions.get(kind)
        return bool(
            definition and (record := decoded(body, definition.kind.record)) and definition.is_unfinished(record)
        )

    def _on_commit(self, entries: list[JournalEntry] | None) -> None:
        if entries is None:
            self.reconciler.tell(TombstonesChanged(None))
        elif changed := [(entry.host, entry.id) for entry in entries if entry.topic == "tombstone" and entry.host]:
            self.reconciler.tell(TombstonesChanged(changed))
        for host in self.connections if entries is None else [entry.id for entry in entries if entry.topic == "host"]:
            if self.mirror.cursor(host) is None:
                self.disconnect(host)
            elif connection := self.connections.get(host):
                connection.follower.check_again()

    def _send_deletion(self, tombstone: Tombstone) -> Future[HostPosition]:
        if (prepare := self.before_deletion(tombstone)) is None:
            return self._send_verb_of(tombstone)

        def prepare_and_send() -> HostPosition:
            try:
                prepare()
            except Closed as error:  # which is no failure of the delete
                raise HostUnreachable(error.message) from error
            return self._send_verb_of(tombstone).result()

        return self.executor.submit((_PREPARED_DELETION(tombstone.id),), prepare_and_send)

    def _send_verb_of(self, tombstone: Tombstone) -> Future[HostPosition]:
        if connection := self.connections.get(tombstone.host):
            return connection.send_encoded(tombstone.verb, tombstone.body, tombstone.attempt)
        refused: Future[HostPosition] = Future()
        refused.set_exception(HostUnreachable(f"Host {tombstone.host} is not connected."))
        return refused

    def _recalls(self, host: str) -> dict[str, Verb[Any]]:
        verbs = {}
        for row in self.rows.lost_scopes(host):
            is_being_let_go = row.is_tombstone and self.tombstones.due(host, row.id) is not None
            if (
                not is_being_let_go
                and (definition := self.definitions.get(row.kind))
                and (verb := definition.recall(row))
            ):
                verbs[row.id] = verb
        return verbs

    def _recall_again(self) -> None:
        """After a recall that failed, or one that another process saw the need for and did not live to make."""
        for host, connection in self.connections.items():
            if self.rows.lost_scopes(host):
                connection.recall_again()

    def _save_seen(self) -> None:
        seen = {host: at for host, each in self.connections.items() if (at := each.follower.current_at)}
        if newer := [(at, host) for host, at in seen.items() if self._saved_seen.get(host) != at]:
            self.mirror.save_seen(newer)
            self._saved_seen = seen
