"""Bugs to patch in, each with the promises that it must be seen to break. They show that the simulation can fail."""

import math
from typing import NamedTuple
from unittest import mock

from msgspec.structs import replace

from stead.actors.links.calls import PendingCall
from stead.actors.sweep import Sweep
from stead.desktopnode.moving import api as moving
from stead.desktopnode.moving.arrivals import Arrivals
from stead.desktopnode.sync import mirror, tombstones
from stead.desktopnode.sync.connection import HostConnection
from stead.desktopnode.sync.paged_fetch import PagedFetch
from stead.hostnode.runtime.dispatcher import Dispatcher
from stead.hostnode.runtime.registry import Registry
from stead.messages.workspace import MovedAway
from tests.simulation.move_witness import NAMED, TIDY, WHOLE
from tests.simulation.moves import FINISHES
from tests.simulation.workspaces import ModelWorkspaces

_admit, _add_page, _write = Dispatcher._answer_without_running, PagedFetch._add, mirror.Mirror._write
_arrive = moving.Moving._arrive

_UNREAL = "the mirror is a state that the host had"
_PURGED = "no tombstone is purged while its resource exists"
_FALSELY_ABSENT = "only a look proves absence"


class Bug(NamedTuple):
    breaks: set[str]
    patches: list


def _bug(breaks, *patches):
    return Bug(set(breaks), [mock.patch.object(*patch) for patch in patches])


def _send_without_waiting(connection, verb, body, attempt):
    return connection._mirrored(
        connection.session.call(verb, body, attempt=attempt), lambda reply: reply.position, False
    )


def _admit_late(dispatcher, request):
    return _admit(dispatcher, replace(request, deadline_s=math.inf))


def _admit_any_epoch(dispatcher, request):
    return _admit(dispatcher, replace(request, epoch=dispatcher._position().epoch))


def _admit_again(dispatcher, request):
    return _admit(dispatcher, replace(request, id=f"{request.id}-again"))


def _stop_at_first_page(transfer, reply):
    position, page = _add_page(transfer, reply)
    return position, replace(page, count=1)


def _write_as_if_looked(self, host, changes):
    scopes = self._column("SELECT DISTINCT scope FROM mirror WHERE host = ?", host)
    _write(self, host, replace(changes, looked=scopes))


def _note_presence_only(sweep, reachable):
    sweep._reachable = reachable


def _leave_before_arriving(self, task, source, *others):
    self._core.write_tombstone(self._core.rows.get(source.host, source.id), moved=MovedAway(task.id))
    return _arrive(self, task, source, *others)


def _take_any_earlier_arrival(self, task, *others):
    return row.id if (row := self._arrivals.of(task.id)) else _arrive(self, task, *others)


def _replay_whatever_was_sent(self, task_id, host, spec):
    return row.id if (row := self._arrivals.of(task_id)) else None


def _whatever_is_at_its_path(model, repository, resource_id):
    return repository.worktrees.get(model.records.get(resource_id).path)


def _undo_whatever_it_holds(model, repository, worktree, resumed):
    del repository.worktrees[worktree.path]


BUGS = {
    "purging on the reply": _bug(
        [_UNREAL, _PURGED],
        (HostConnection, "send_encoded", _send_without_waiting),
        (tombstones.Tombstones, "_confirmed", lambda self, tombstone, _: self._rows.get(tombstone.host, tombstone.id)),
    ),
    "no deadline": _bug(
        ["nothing starts after its host was given up"], (Dispatcher, "_answer_without_running", _admit_late)
    ),
    "no epoch": _bug(["no request runs twice"], (Dispatcher, "_answer_without_running", _admit_any_epoch)),
    "no duplicate suppression": _bug(["no request runs twice"], (Dispatcher, "_answer_without_running", _admit_again)),
    "unanswered passes for not sent": _bug(
        ["nothing runs that was reported as not sent"], (PendingCall, "may_have_arrived", False)
    ),
    "applying a partial snapshot": _bug([_UNREAL], (PagedFetch, "_add", _stop_at_first_page)),
    "absence without a look": _bug([_FALSELY_ABSENT, _PURGED], (mirror.Mirror, "_write", _write_as_if_looked)),
    "no compare-and-set": _bug(["the mirror never goes backwards"], (mirror, "_follows", lambda *_: True)),
    "reviving a dead id": _bug(["a deleted id stays dead"], (Registry, "is_dead", lambda *_: False)),
    "no sweep on reconnect": _bug(
        ["after healing, everything converges"], (Sweep, "set_reachable", _note_presence_only)
    ),
    "ignoring a terminal outcome": _bug(
        ["a terminal outcome stops attempts"], (tombstones, "_has_failed", lambda row: False)
    ),
    "deleting the source before the arrival": _bug([WHOLE], (moving.Moving, "_arrive", _leave_before_arriving)),
    "dropping edits since the first try": _bug([WHOLE], (moving.Moving, "_arrive", _take_any_earlier_arrival)),
    "silence on edits after packing": _bug([NAMED], (moving, "MovedAway", lambda task_id, _: MovedAway(task_id))),
    "replaying an outdated move": _bug([FINISHES], (moving.Moving, "_replayable", _replay_whatever_was_sent)),
    "a delete that forgets the arrival": _bug([TIDY], (Arrivals, "delete_with", lambda *_: None)),
    # These are planted in the model, to show that the checks on the disk have teeth too.
    "a failed scan counts as a look": _bug(
        [_FALSELY_ABSENT, _PURGED],
        (ModelWorkspaces, "scan_failed", lambda model, scope: model.registry.mark_looked(scope)),
    ),
    "deleting by path": _bug(
        ["nothing is removed that no tombstone named"], (ModelWorkspaces, "target", _whatever_is_at_its_path)
    ),
    "undoing a create with the work in it": _bug(
        ["no work is lost"], (ModelWorkspaces, "undo", _undo_whatever_it_holds)
    ),
}
