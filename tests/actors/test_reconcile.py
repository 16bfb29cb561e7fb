import itertools
import uuid
from concurrent.futures import Future
from unittest import mock

import pytest

from stead.actors.reconcile import SWEEP_INTERVAL_S
from stead.actors.sweep import MAX_IN_FLIGHT
from stead.messages.errors import Busy, DiskError, Locked
from stead.messages.protocol import Event, Fetch, Reply, Request, Withdraw
from stead.messages.workspace import DeleteWorktree, Unregister
from tests.simulation.fixtures import DeleteNote, Note

pytest_plugins = ["tests.simulation.fixtures"]


@pytest.fixture
def note(pair):
    return add_notes(pair, 1)[0]


def add_notes(pair, count):
    ids = [str(uuid.uuid4()) for _ in range(count)]
    with pair.host.registry.batch():
        for note in ids:
            pair.notes.records.put(note, Note("a note"))
    pair.expect(pair.is_in_sync, within_s=1)
    return ids


def delete(pair, *notes):
    for note in notes:
        assert pair.desktop.core.tombstones.write("box", DeleteNote(note))


def expect_purged(pair, note, within_s):
    pair.expect(lambda: pair.row(note) is None, within_s=within_s)


def failing(pair, error):
    """Returns the times of the attempts."""
    times = []

    def fail(note):
        times.append(pair.world.now)
        raise error

    pair.notes.delete = fail
    return times


def test_a_new_tombstone_is_swept_at_once(pair, note):
    delete(pair, note)
    expect_purged(pair, note, within_s=0.1)


def test_a_tombstone_is_swept_at_boot(pair, note):
    delete(pair, note)
    pair.desktop.kill()
    pair.desktop.start()
    expect_purged(pair, note, within_s=0.1)


def test_a_tombstone_that_another_process_left_is_swept(pair, note):
    command = pair.add_desktop("command", file_of=pair.desktop)
    command.core.tombstones.write("box", DeleteNote(note))
    command.kill()
    expect_purged(pair, note, within_s=1)


def test_a_returned_host_is_swept_within_2_s_however_long_it_was_away(pair, note):
    pair.host.stop()
    pair.run_for(1)
    delete(pair, note)
    pair.run_for(SWEEP_INTERVAL_S + 100)
    assert pair.row(note).outcome is None and pair.requests(DeleteNote) == []
    pair.host.start()
    expect_purged(pair, note, within_s=2)


def test_a_host_that_restarts_under_an_attempt_is_swept_within_2_s_despite_earlier_failures(pair, note):
    attempts = failing(pair, DiskError("Not now."))
    delete(pair, note)
    pair.expect(lambda: len(attempts) >= 10, within_s=2000)
    pair.notes.delete = lambda note: attempts.clear() or Future()
    pair.expect(lambda: not attempts, within_s=400)
    pair.host.kill()
    pair.host.start()
    expect_purged(pair, note, within_s=2)


def test_the_periodic_sweep_finds_a_tombstone_that_no_trigger_told_of(pair, note):
    with mock.patch.object(pair.desktop.core.reconciler, "tell"):
        delete(pair, note)
    pair.run_for(SWEEP_INTERVAL_S - 10)
    assert pair.row(note).is_tombstone
    expect_purged(pair, note, within_s=11)


def test_a_tombstone_that_could_not_be_read_just_then_is_not_forgotten(pair, note):
    with mock.patch.object(pair.desktop.core.tombstones, "due", side_effect=Busy("Locked by another process.")):
        delete(pair, note)
        pair.run_for(0.1)
    expect_purged(pair, note, within_s=2)


def test_a_reply_of_success_does_not_purge_a_tombstone_that_the_host_still_lists(pair, note):
    pair.notes.delete = lambda note: None
    delete(pair, note)
    pair.run_for(30)
    assert pair.row(note).is_tombstone and len(pair.requests(DeleteNote)) > 1


def test_a_reply_of_success_does_not_purge_a_tombstone_before_the_mirror_confirms_it(pair, note):
    pair.lose = lambda message: isinstance(message, Event) or getattr(message, "verb", "") == Fetch.verb
    delete(pair, note)
    pair.run_for(2)
    assert pair.notes.records.get(note) is None and pair.row(note).is_tombstone
    pair.lose = lambda message: False
    expect_purged(pair, note, within_s=2)


def test_a_lost_reply_does_not_keep_a_tombstone(pair, note):
    pair.lose = lambda message: isinstance(message, Reply)
    delete(pair, note)
    expect_purged(pair, note, within_s=0.1)


def test_a_lost_request_does_not_keep_a_tombstone(pair, note):
    pair.lose = lambda message: isinstance(message, Request)
    delete(pair, note)
    pair.run_for(60)
    pair.lose = lambda message: False
    expect_purged(pair, note, within_s=2)


def test_transient_failures_back_off_with_jitter_up_to_a_limit(pair, note):
    attempts = failing(pair, DiskError("Not now."))
    delete(pair, note)
    pair.run_for(3000)
    gaps = [later - earlier for earlier, later in itertools.pairwise(attempts)]
    assert gaps[0] < 2 and 60 < max(gaps) < 301 and len(gaps) < 50
    assert len({round(gap) for gap in gaps[-6:]}) > 3
    assert pair.row(note).outcome.failure.message == "Not now."


@pytest.mark.parametrize("replies_arrive", [True, False])
def test_a_terminal_outcome_stops_attempts_across_restarts_until_retry(pair, note, replies_arrive):
    attempts = failing(pair, Locked("In use."))
    pair.lose = lambda message: isinstance(message, Reply) and not replies_arrive
    delete(pair, note)
    pair.run_for(20)
    pair.lose = lambda message: False
    pair.host.registry.set_outcome(note, None)  # as an older registry would, or another desktop's verb
    for machine in (pair.host, pair.desktop):
        machine.kill()
        machine.start()
    pair.run_for(SWEEP_INTERVAL_S + 10)
    assert len(attempts) == len(pair.requests(DeleteNote)) == 1 and pair.row(note).outcome.is_terminal
    pair.desk.resources.retry(note)
    expect_purged(pair, note, within_s=0.1)


def test_an_old_outcome_does_not_cancel_a_newer_retry(pair, note):
    pair.notes.delete = lambda note: old_attempt
    old_attempt = Future()
    delete(pair, note)
    pair.run_for(1)
    pair.desk.resources.retry(note)
    pair.run_for(1)
    assert len(pair.requests(DeleteNote)) == 1
    pair.notes.delete = pair.notes.records.remove
    old_attempt.set_exception(Locked("It was in use."))
    expect_purged(pair, note, within_s=0.1)


def test_slow_items_delay_no_other(pair):
    *slow, quick = add_notes(pair, MAX_IN_FLIGHT + 6)
    pair.notes.delete = lambda note: pair.notes.records.remove(note) if note == quick else Future()
    delete(pair, *slow, quick)
    expect_purged(pair, quick, within_s=1.5)
    assert len(pair.requests(DeleteNote)) == len(slow) + 1


def test_a_frozen_host_delays_no_other(pair):
    other = pair.add_host("other")
    pair.desktop.core.add_host("other")
    pair.project = pair.add_project(pair.desktop, other, "/lib")
    task, notes = pair.task(), add_notes(pair, 2 * MAX_IN_FLIGHT)
    pair.host.process.freeze()
    delete(pair, *notes)
    pair.desk.tasks.delete(task.id)
    pair.expect(lambda: not pair.desk.resources.pending("other"), within_s=0.1)
    assert len(other.disk.trash) == 1


def test_a_repository_is_let_go_only_after_the_worktrees_in_it(pair):
    pair.host.disk.slow_s[pair.task().workspace_id] = 5
    pair.desk.projects.delete(pair.project.id)
    pair.run_for(4)
    assert pair.requests(DeleteWorktree) and not pair.requests(Unregister)
    pair.expect(lambda: not pair.desk.workspaces.list(), within_s=2)
    assert len(pair.host.disk.trash) == 1


def test_a_withdrawn_attempt_is_refused_by_the_host(pair, note):
    pair.lose = lambda message: getattr(message, "verb", "") == DeleteNote.verb
    delete(pair, note)
    pair.result(pair.send(Withdraw(note, pair.row(note).attempt)))
    pair.lose = lambda message: False
    pair.run_for(5)
    assert pair.notes.records.get(note) and pair.host.registry.outcome(note) is None
    assert pair.row(note).outcome.failure.code == Busy.code


def test_a_withdrawal_is_answered_only_when_no_delete_is_under_way(pair, note):
    under_way = Future()
    pair.notes.delete = lambda note: under_way
    delete(pair, note)
    pair.run_for(1)
    fence = pair.send(Withdraw(note, "another-attempt"))
    pair.run_for(30)
    assert not fence.done()
    under_way.set_result(None)
    assert pair.result(fence, within_s=0.1) is None
