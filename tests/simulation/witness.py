"""Sees every request, revision, commit and removal, and raises at the first broken promise."""

import logging
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

from stead.actors.links.calls import PendingCall
from stead.hostnode.runtime.dispatcher import Dispatcher
from stead.messages import codec
from stead.messages.errors import HostUnreachable
from stead.messages.protocol import Fetch, Hello, RecordedOutcome, ReplyState
from stead.messages.transfers import SampleHistory
from stead.messages.workspace import DeleteWorktree
from tests.simulation.move_witness import MoveWitness
from tests.simulation.world import Violation

_QUERIES = (Hello.verb, Fetch.verb, SampleHistory.verb)  # which may run again
_ROWS = "SELECT host, id, kind, scope, body, outcome, listing, attempt, delete_verb, reply_outcome FROM mirror"


class Row(NamedTuple):
    host: str
    id: str
    kind: str
    scope: str
    body: bytes
    outcome: bytes | None
    listing: str
    attempt: str | None
    delete_verb: str | None
    reply_outcome: bytes | None


class _Run(NamedTuple):
    order: int
    disk: object
    states: dict  # by revision: the records, and the stamps that were on the disk


class Witness:
    def __init__(self, world):
        self.checks_mirrors = self.checks_requests = True  # off for a test that forges replies, or requests
        self.open_calls = set()
        self.work = set()
        self.moves = MoveWitness(world)
        self._world = world
        self._runs = {}
        self._rows = defaultdict(dict)
        self._cursors = {}
        self._excused = False
        self._named = set()
        self._buried = set()
        self._purged = set()
        self._creators = {}
        self._terminal_attempts = set()
        self._fenced_attempts = set()
        self._begun = set()
        self._given_up = {}

    @contextmanager
    def watching(self):
        make_call, begin, reply = PendingCall.__init__, Dispatcher._begin, Dispatcher._reply

        def watched_call(call, verb, body, attempt, *others):
            make_call(call, verb, body, attempt, *others)
            self._on_call(call, verb, body, attempt)

        def watched_begin(dispatcher, running):
            if self.checks_requests:
                self._on_begin(running.request)
            return begin(dispatcher, running)

        def watched_reply(dispatcher, request_id, state, **fields):
            if state is not ReplyState.DONE:
                self._world.note(f"host answered {state}", request_id[:6], getattr(fields.get("failure"), "code", ""))
            return reply(dispatcher, request_id, state, **fields)

        alarm = _Alarm()
        logging.getLogger().addHandler(alarm)
        try:
            with (
                mock.patch.object(PendingCall, "__init__", watched_call),
                mock.patch.multiple(Dispatcher, _begin=watched_begin, _reply=watched_reply),
            ):
                yield
        finally:
            logging.getLogger().removeHandler(alarm)

    @contextmanager
    def user_drops_tombstones(self):
        """Around Untrack, withdraw and forget."""
        self._excused = True
        try:
            yield
        finally:
            self._excused = False

    def watch_run(self, host):
        """Returns the run's epoch."""
        registry, publish, epoch = host.registry, host.registry.on_commit, host.core._publisher.position().epoch
        run = self._runs[epoch] = _Run(len(self._runs), host.disk, {})
        self.moves.disks[host.name] = host.disk

        def remember():
            records = registry.changes_since(None).records
            listed = {each.id: (each.kind, each.scope, each.body, each.outcome) for each in records}
            run.states[registry.revision] = listed, host.disk.stamps()

        def on_commit(changes):
            if self.checks_mirrors:
                remember()
            host.process.crash_point("saved")
            publish(changes)

        remember()
        registry.on_commit = on_commit
        self._world.note("host started", epoch[:6])
        return epoch

    def on_create_asked_again(self, resource_id):
        """After a purge that is a new wish, which a host that has lost its dead ids may grant."""
        self._purged.discard(resource_id)

    def on_made(self, worktree):
        self._world.note("worktree made", worktree.stamp[:8])
        if worktree.stamp in self._buried:
            raise Violation("a deleted id stays dead", worktree.stamp)
        if worktree.stamp in self._purged:
            raise Violation("nothing appears after its tombstone was purged", worktree.stamp)

    def on_trashed(self, worktree):
        self._world.note("worktree trashed", worktree.path, worktree.stamp)
        if self.checks_mirrors and worktree.stamp not in self._named:
            raise Violation("nothing is removed that no tombstone named", worktree)
        self.moves.on_trashed(worktree)

    def on_buried(self, resource_id):
        self._buried.add(resource_id)

    def on_registry_replaced(self):
        self._buried.clear()

    def on_fence_answered(self, attempt, answer):
        if not answer.exception():
            self._fenced_attempts.add(attempt)

    def check_work(self, disks):
        if lost := self.work.difference(*(disk.work() for disk in disks)):
            raise Violation("no work is lost", sorted(lost))

    def rows(self, desktop):
        return self._rows[desktop.desktop].values()

    def is_terminal(self, row):
        return row.attempt in self._terminal_attempts

    def cursor(self, desktop, host):
        return self._cursors.get((desktop.desktop, host))

    def on_desktop_commit(self, desktop):
        if not self.checks_mirrors:
            return
        store, before = desktop.core.store, self._rows[desktop.desktop]
        rows = self._rows[desktop.desktop] = {row[:2]: Row._make(row) for row in store.rows(_ROWS)}
        for host, epoch, revision in store.rows("SELECT name, epoch, revision FROM hosts"):
            self._check_mirror(desktop, host, epoch, revision, [row for row in rows.values() if row.host == host])
        for key, row in rows.items():
            if row.listing == "intended" and key not in before:
                self._creators[row.id] = desktop.desktop
            if row.attempt and row != before.get(key):
                self._note_tombstone(row)
        for key, row in before.items():
            if row.attempt and not (key in rows and rows[key].attempt) and not self._excused:
                self._check_purge(desktop, row)
        self.moves.on_desktop_commit(desktop, before, rows, self._excused)

    def _check_mirror(self, desktop, host, epoch, revision, rows):
        last, self._cursors[desktop.desktop, host] = self.cursor(desktop, host), epoch and (epoch, revision)
        if epoch is None:
            return
        if last != (epoch, revision):
            self._world.note("mirror moved", host, epoch[:6], revision)
        if last and (self._runs[epoch].order, revision) < (self._runs[last[0]].order, last[1]):
            raise Violation("the mirror never goes backwards", f"{host}: from {last} to {(epoch, revision)}")
        records, stamps = self._runs[epoch].states[revision]
        listed = {row.id: row[2:6] for row in rows if row.listing == "listed"}
        if listed != records:
            differing = sorted(key for key in listed.keys() | records.keys() if listed.get(key) != records.get(key))
            raise Violation("the mirror is a state that the host had", f"{host} at {revision}: {differing}")
        if wrong := [row.id for row in rows if row.listing == "absent" and row.id in stamps]:
            raise Violation("only a look proves absence", wrong)

    def _note_tombstone(self, row):
        self._named.add(row.id)
        for outcome in (codec.decode(each, RecordedOutcome) for each in (row.outcome, row.reply_outcome) if each):
            if outcome.is_terminal and outcome.attempt == row.attempt and not self.is_terminal(row):
                self._world.note("terminal outcome", row.id[:8], outcome.failure.code)
                self._terminal_attempts.add(row.attempt)

    def _check_purge(self, desktop, row):
        self._world.note(f"tombstone purged while {row.listing}", row.id[:8])
        run = self._runs[self.cursor(desktop, row.host)[0]]
        if row.id in run.disk.stamps():
            raise Violation("no tombstone is purged while its resource exists", row.id)
        if self._creators.get(row.id) == desktop.desktop:  # another desktop's create is not this one's to know of
            self._purged.add(row.id)

    def _on_call(self, call, verb, body, attempt):
        world = self._world
        if verb == Fetch.verb:
            fetch = codec.decode(body, Fetch)
            world.note(
                "later page asked" if fetch.transfer else "snapshot asked" if fetch.since is None else "gap asked"
            )
        else:
            world.note(f"{verb} sent", call.id[:6], codec.decode(body, dict).get("id", ""))
        if verb == DeleteWorktree.verb and attempt in self._terminal_attempts:
            raise Violation("a terminal outcome stops attempts", attempt)
        self.open_calls.add(key := (world.current, call.id))
        call.future.add_done_callback(lambda future: self._on_call_ended(key, future.exception()))

    def _on_call_ended(self, key, error):
        self.open_calls.remove(key)
        request_id = key[1]
        if isinstance(error, HostUnreachable):
            self._world.note("call reported as not sent", request_id[:6])
            self._given_up[request_id] = "nothing runs that was reported as not sent"
            if request_id in self._begun:
                raise Violation(self._given_up[request_id], request_id)
        elif error:
            self._world.note("call reported as outcome unknown", request_id[:6], error)
            if "silent" in error.message:
                self._given_up[request_id] = "nothing starts after its host was given up"

    def _on_begin(self, request):
        if request.verb != Hello.verb and (promise := self._given_up.get(request.id)):  # a hello has no deadline
            raise Violation(promise, request)
        if request.attempt in self._fenced_attempts:
            raise Violation("a withdrawn delete does not begin", request)
        if request.verb not in _QUERIES:
            self._world.note("request began", request.id[:6], request.verb)
            if request.id in self._begun:
                raise Violation("no request runs twice", request)
            self._begun.add(request.id)


class _Alarm(logging.Handler):
    """Both nodes log an exception that nobody foresaw and carry on. Here it ends the run."""

    def emit(self, record):
        if record.exc_info:
            raise Violation("nothing unforeseen is raised", record.getMessage()) from record.exc_info[1]
