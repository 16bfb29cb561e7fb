import uuid

import pytest

from stead.messages import codec
from stead.messages.errors import DiskFull, OutcomeUnknown
from stead.messages.protocol import MAX_RECORD_BYTES, Fetch, Page, Reply, Request
from stead.messages.status import Presence
from stead.messages.workspace import CreateWorktree, Register, WorktreeSpec
from tests.simulation.fixtures import NOTE, DeleteNote, Note

pytest_plugins = ["tests.simulation.fixtures"]


def put_notes(pair, names, **options):
    with pair.host.registry.batch():
        for name in names:
            pair.notes.records.put(f"note-{name}", Note(str(name)), **options)


def mirrored_notes(pair):
    return {row.id: row.body(NOTE) for row in pair.desktop.core.rows.of_kind(NOTE.name)}


def pages(pair):
    fetches = {request.id for request in pair.requests(Fetch)}
    replies = [each for each in pair.sent if isinstance(each, Reply) and each.request_id in fetches and each.body]
    return [codec.decode(reply.body, Page) for reply in replies]


def is_for_a_later_page(message):
    return isinstance(message, Request) and message.verb == Fetch.verb and codec.decode(message.body, Fetch).index > 0


def restart_without_registry(pair):
    pair.host.kill()
    pair.host.lose_registry()
    pair.host.start()


def test_a_snapshot_larger_than_the_payload_limit_arrives_whole_or_not_at_all(make_pair):
    pair = make_pair(max_payload=2300)
    put_notes(pair, range(200))
    put_notes(pair, ["fleeting"], durable=False)
    pair.expect(pair.is_in_sync, within_s=1)
    pair.lose = is_for_a_later_page
    pair.host.kill()
    pair.host.start()
    pair.run_for(30)
    assert pages(pair)[-1].count > 1 and len(mirrored_notes(pair)) == 201
    pair.lose = lambda message: False
    pair.expect(pair.is_in_sync, within_s=3)
    assert mirrored_notes(pair).keys() == {f"note-{number}" for number in range(200)}


def test_on_a_slow_link_no_page_is_sent_twice_and_the_host_stays_reachable(pair):
    pair.network.bytes_per_s = 50_000
    put_notes(pair, [f"{number:0100}" for number in range(4000)])
    pair.expect(lambda: pair.is_in_sync() or pair.session.presence is not Presence.REACHABLE, within_s=30)
    assert pair.is_in_sync() and len(pages(pair)) == pages(pair)[0].count > 5


def test_a_large_page_that_was_lost_is_sent_again(pair):
    pair.lose = lambda message: len(getattr(message, "body", b"")) > 10_000 and len(pages(pair)) == 1
    put_notes(pair, [f"{number:0100}" for number in range(4000)])
    pair.expect(pair.is_in_sync, within_s=2)
    assert len(pages(pair)) == pages(pair)[0].count + 1


def test_a_reconnect_with_nothing_changed_transfers_no_records(pair):
    put_notes(pair, range(50))
    pair.run_for(1)
    pair.session.link.disconnect(for_s=10)
    pair.run_for(15)
    pair.desktop.stop()
    pair.desktop.start()
    pair.run_for(5)
    assert pair.session.presence is Presence.REACHABLE and pair.requests(Fetch) == []


def test_a_reconnect_transfers_only_what_changed(pair):
    put_notes(pair, range(50))
    pair.run_for(1)
    pair.desktop.stop()
    put_notes(pair, ["new"])
    pair.notes.records.remove("note-7")
    pair.desktop.start()
    pair.expect(pair.is_in_sync, within_s=1)
    ((records, removed),) = [(page.changes.records, page.changes.removed) for page in pages(pair)]
    assert ([record.id for record in records], removed) == (["note-new"], ["note-7"])


def test_a_record_too_large_to_send_degrades_only_itself(pair):
    put_notes(pair, ["small"])
    pair.witness.checks_mirrors = False
    pair.notes.records.put("large", Note("x" * MAX_RECORD_BYTES))
    pair.expect(pair.is_in_sync, within_s=1)
    assert mirrored_notes(pair) == {"note-small": Note("small"), "large": None}


def test_after_a_lost_registry_nothing_is_absent_until_a_look_succeeds(pair):
    kept, doomed = pair.task("kept"), pair.task("doomed")
    pair.host.disk.failure_rates["scan"] = 1
    restart_without_registry(pair)
    pair.desk.tasks.delete(doomed.id)
    pair.run_for(20)
    assert [pair.row(task.workspace_id).listing for task in (kept, doomed)] == ["unlisted", "unlisted"]
    assert pair.row(doomed.workspace_id).is_tombstone
    pair.host.disk.mend()
    pair.expect(lambda: pair.row(doomed.workspace_id) is None, within_s=120)
    assert pair.row(kept.workspace_id).listing == "listed"
    assert [worktree.stamp for worktree in pair.host.disk.trash] == [doomed.workspace_id]


def test_a_replay_that_is_on_its_way_to_a_host_that_lost_the_record_does_not_outlive_its_tombstone(pair):
    pair.host.disk.failure_rates.update(checkout=1)
    task = pair.desk.tasks.create(pair.project.id, "task", wait=False)
    pair.run_for(1)
    pair.host.disk.failure_rates.update(checkout=0, scan=1)
    restart_without_registry(pair)
    pair.run_for(1)
    pair.lose = lambda message: getattr(message, "verb", "") == CreateWorktree.verb
    pair.desk.tasks.create(pair.project.id, "task", wait=False)
    pair.desk.tasks.delete(task.id)
    pair.run_for(0.1)
    pair.host.disk.mend()
    pair.host.workspaces.look_soon()
    pair.run_for(0.1)
    pair.lose = lambda message: False
    pair.run_for(10)
    assert pair.row(task.workspace_id) is None and pair.repository.worktrees == {}


def test_a_recall_that_a_short_lived_process_left_undone_is_made_by_another(pair):
    command = pair.add_desktop("command", file_of=pair.desktop)
    pair.run_for(1)
    (repository,) = pair.project.repositories
    pair.desktop.process.freeze()
    pair.lose = lambda message: getattr(message, "verb", "") == Register.verb
    pair.host.registry.release(repository.workspace_id)
    pair.expect(lambda: pair.requests(Register), within_s=1)
    command.kill()
    pair.lose = lambda message: False
    pair.desktop.process.thaw()
    pair.expect(lambda: pair.row(repository.workspace_id).listing == "listed", within_s=6)


def test_an_untracked_repository_is_still_recalled_for_the_tombstones_in_it(pair):
    pair.task()
    pair.host.kill()
    pair.desk.projects.delete(pair.project.id)
    with pair.witness.user_drops_tombstones():
        pair.desk.resources.untrack(pair.project.repositories[0].workspace_id)
    restart_without_registry(pair)
    pair.expect(lambda: not pair.desk.resources.pending(), within_s=5)
    assert len(pair.host.disk.trash) == 1 and pair.desk.workspaces.list() == []


def test_a_tombstone_in_a_repository_that_nobody_knows_any_more_asks_for_the_user(pair):
    pair.desk.hosts.forget("box")
    restart_without_registry(pair)
    pair.desktop.core.add_host("box")
    pair.expect(lambda: pair.session.presence is Presence.REACHABLE, within_s=1)
    task = pair.desk.tasks.create(pair.project.id, "orphan", wait=False)
    pair.desk.tasks.delete(task.id)
    pair.expect(lambda: pair.desk.resources.pending()[0].has_failed, within_s=1)


def test_a_verb_that_ran_is_not_reported_as_refused_when_the_mirror_cannot_be_written(pair, monkeypatch):
    def full(*_):
        raise DiskFull("No room.")

    verb = CreateWorktree(str(uuid.uuid4()), WorktreeSpec(pair.project.repositories[0].workspace_id, "task"))
    with monkeypatch.context() as patch:
        patch.setattr(pair.desktop.core.mirror, "apply", full)
        with pytest.raises(OutcomeUnknown, match="No room"):
            pair.result(pair.send(verb), within_s=40)
        assert "No room" in pair.desk.hosts.get("box").problem
    pair.expect(lambda: pair.row(verb.id) and not pair.desk.hosts.get("box").problem, within_s=40)


def test_a_wait_for_the_mirror_ends_when_the_host_beats_but_sends_no_changes(pair):
    pair.lose = lambda message: isinstance(message, Reply) or bool(getattr(message, "changes", None))
    put_notes(pair, ["unseen"])
    pair.run_for(2)
    with pytest.raises(OutcomeUnknown):
        pair.result(pair.desktop.core.connection("box").follower.reached(pair.session.position))


def test_a_host_that_another_process_forgot_and_added_again_is_mirrored_anew(pair):
    command = pair.add_desktop("command", file_of=pair.desktop)
    command.desk.hosts.forget("box")
    command.core.add_host("box")
    command.kill()
    assert not pair.is_in_sync()
    pair.expect(pair.is_in_sync, within_s=1)


def steps_to(pair, work):
    """Counts SQLite's own instructions on the desktop file, which do not depend on the load on this machine."""
    steps, store = [], pair.desktop.core.store
    readers = [store._readers.get() or store._connect() for _ in range(store._readers.qsize())]
    for reader in readers:
        store._readers.put(reader)
    for connection in (store._writer, *readers):
        connection.set_progress_handler(lambda: bool(steps.append(None)), 10)
    work()
    return len(steps)


def test_one_change_costs_the_same_however_many_records_and_scopes_there_are(pair):
    def change(name):
        with pair.host.registry.batch():
            put_notes(pair, [name], scope=f"scope-{name}")
            pair.host.registry.mark_looked(f"scope-{name}")
            pair.notes.records.remove(f"note-spare-{name}")
        pair.expect(pair.is_in_sync, within_s=1)

    pair.witness.checks_mirrors = False
    put_notes(pair, ["spare-a", "spare-b"])
    pair.expect(pair.is_in_sync, within_s=1)
    among_few = steps_to(pair, lambda: change("a"))
    with pair.host.registry.batch():
        for number in range(2000):
            put_notes(pair, [number], scope=f"scope-{number}")
            pair.host.registry.mark_looked(f"scope-{number}")
    pair.expect(pair.is_in_sync, within_s=1)
    assert steps_to(pair, lambda: change("b")) < 2 * among_few


@pytest.mark.parametrize("own_scopes", [False, True])
def test_a_sweep_costs_the_same_for_each_tombstone_however_many_there_are(pair, own_scopes):
    def steps_each(count):
        ids = [str(uuid.uuid4()) for _ in range(count)]
        with pair.host.registry.batch():
            for note in ids:
                pair.notes.records.put(note, Note(""), scope=note if own_scopes else None)
        pair.expect(pair.is_in_sync, within_s=1)
        with pair.desktop.core.store.write():
            for note in ids:
                pair.desktop.core.tombstones.write("box", DeleteNote(note))
        steps = steps_to(pair, lambda: pair.run_for(count / 200))
        assert mirrored_notes(pair) == {}
        return steps / count

    pair.witness.checks_mirrors = False
    assert steps_each(100) * 1.5 > steps_each(800)
