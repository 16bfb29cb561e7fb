"""`desk.resources`: what every kind gets for nothing. Listing, offline delete, Retry and Untrack anyway."""

import builtins
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from stead.actors.reconcile import AwaitAttempt
from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.views import Outcome
from stead.desktopnode.catalog.workspaces import WorkspaceViews
from stead.desktopnode.naming.resolver import only, qualified, resolve
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.rows import MirrorRow
from stead.desktopnode.workspaces.finding import find_among
from stead.messages.errors import Failure, NotFound, OutcomeClass, SteadError
from stead.messages.hints import pasteable
from stead.messages.kinds import Kind, Mutation
from stead.messages.naming import is_id_prefix

R = TypeVar("R")
B = TypeVar("B", bound=msgspec.Struct)


class Resource(msgspec.Struct, Generic[B], frozen=True):
    id: str
    host: str
    kind: str
    name: str
    record: B | None  # None if the host sent an unreadable one
    listed: bool  # False for one that the host has not confirmed
    delete_pending: bool
    outcome: Outcome | None


class PendingDelete(msgspec.Struct, frozen=True):
    id: str
    host: str
    kind: str
    name: str
    since: datetime
    outcome: Outcome | None

    @property
    def has_failed(self) -> bool:
        """For good: it waits for Retry or Untrack anyway."""
        return self.outcome is not None and self.outcome.class_ is OutcomeClass.TERMINAL


class Resources(Feature):
    def list(self, kind: Kind[B], *, host: str | None = None, scope: str | None = None) -> builtins.list[Resource[B]]:
        """Lists what the mirror holds of a kind."""
        return [self._resource(kind, row) for row in self._core.rows.of_kind(kind.name, host, scope)]

    def get(self, kind: Kind[B], resource_id: str, *, host: str | None = None) -> Resource[B] | None:
        """Returns the resource of this kind and id, or None."""
        row = self._core.rows.find(resource_id, host)
        return self._resource(kind, row) if row and row.kind == kind.name else None

    def create(self, host: str, kind: Kind[B], verb: Mutation[R], expected: B, *, owner_id: str | None = None) -> R:
        """Saves the expected record and then calls the host, so that a create with no answer can still be deleted.

        The entity `owner_id` is bound to it. A create that was refused or never sent leaves nothing.
        """
        is_replay = self._core.rows.get(host, verb.id) is not None
        with self._core.store.write():
            self._core.rows.intend(host, verb.id, kind, kind.name, expected)
            if owner_id:
                self._core.bindings.bind(owner_id, host, verb.id)
        try:
            return self._hosts.call(host, verb)
        except SteadError as error:
            with self._core.store.write():
                if self._core.rows.drop_intent(host, verb.id, error, is_replay=is_replay) and owner_id:
                    self._core.bindings.unbind(owner_id, host, verb.id)
            raise

    def delete(self, resource_id: str, *, host: str | None = None, **options: Any) -> None:
        """Writes a tombstone with the options that its kind takes, and returns once that is durable."""
        with self._core.store.write():
            if (row := self._core.rows.find(resource_id, host)) is None:
                raise NotFound(f"Nothing has the id {resource_id!r}.")
            self._core.write_tombstone(row, **options)
        self._hosts.wake(row.host)

    def pending(self, host: str | None = None) -> builtins.list[PendingDelete]:
        """Lists the deletes that their hosts have not carried out yet."""
        return pending_among(self._core, self._catalog.workspaces, self._core.rows.tombstones(host))

    def find_pending(self, name: str) -> PendingDelete:
        """Finds a pending delete by its name or id prefix, or by any name of its workspace."""
        pending = {(each.host, each.id): each for each in self.pending()}
        if workspace := find_among(name, self._catalog.workspaces.get_many(pending)):
            return pending[workspace.host, workspace.id]

        def is_meant(each: PendingDelete, host: str | None, text: str) -> bool:
            return host in (None, each.host) and (each.name == text or is_id_prefix(text, each.id))

        if found := resolve(
            name, lambda read: (each for each in pending.values() if is_meant(each, read.host, read.name))
        ):
            return only(name, found, lambda each: f"{qualified(each.host, None, each.name)}  {each.id[:8]}")
        raise NotFound(f"No pending delete matches {name!r}.", hint="stead sync")

    def retry(self, resource_id: str, *, host: str | None = None) -> None:
        """Tries a pending delete again, also one that has failed for good."""
        row = self._tombstone(resource_id, host)
        self._core.tombstones.retry(row.host, row.id)
        self._hosts.wake(row.host)

    def untrack(self, resource_id: str, *, host: str | None = None) -> None:
        """Gives the delete up and hides the resource, which stays on its host, until it is registered again."""
        row = self._tombstone(resource_id, host)
        self._core.tombstones.untrack(row.host, row.id)

    def wait_deleted(self, resource_id: str, *, host: str | None = None) -> PendingDelete | None:
        """Waits for a delete, and returns None or else what stays pending. A terminal outcome is raised."""
        row = self._core.rows.find(resource_id, host)
        if row and row.is_tombstone:
            self.sweep([row.host], row.id)
            row = self._core.rows.find(resource_id, row.host)
        if not (row and row.is_tombstone):
            return None
        (pending,) = pending_among(self._core, self._catalog.workspaces, [row])
        if pending.has_failed and (outcome := pending.outcome):
            hint = outcome.hint if outcome.hint not in ("", SteadError.hint) else pasteable("stead retry", pending.name)
            raise SteadError.from_failure(Failure(outcome.code, outcome.message, hint, outcome.class_, outcome.stage))
        return pending

    def sweep(self, hosts: Iterable[str] | None = None, resource_id: str | None = None) -> None:
        """Tries each tombstone that can be tried now, and returns once all have been."""
        for connection in self._hosts.reachable(hosts):
            attempted: Future[None] = Future()
            self._core.reconciler.tell(AwaitAttempt(connection.session.host, resource_id, attempted))
            attempted.add_done_callback(lambda _: self._core.journal.announce([]))
            self._core.journal.wait_until(attempted.done)

    def _tombstone(self, resource_id: str, host: str | None) -> MirrorRow:
        row = self._core.rows.find(resource_id, host)
        if not (row and row.is_tombstone):
            raise NotFound(f"No pending delete has the id {resource_id!r}.", hint="stead sync")
        return row

    def _resource(self, kind: Kind[B], row: MirrorRow) -> Resource[B]:
        record = row.body(kind)
        name = self._core.label(row, record)
        return Resource(
            row.id, row.host, row.kind, name, record, row.is_listed, row.is_tombstone, Outcome.of(row.outcome, row.host)
        )


def pending_among(core: DesktopCore, views: WorkspaceViews, rows: Sequence[MirrorRow]) -> list[PendingDelete]:
    workspaces = views.get_many((row.host, row.id) for row in rows)
    names = {(workspace.host, workspace.id): workspace.name for workspace in workspaces}
    return [
        PendingDelete(
            row.id,
            row.host,
            row.kind,
            names.get((row.host, row.id)) or core.label(row),
            moment(row.wanted_at or 0),
            Outcome.of(row.outcome, row.host),
        )
        for row in rows
    ]
