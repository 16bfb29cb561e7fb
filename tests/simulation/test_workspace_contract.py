"""What the simulation assumes of the workspace kind. Each test runs on the real kind and on the model."""

import pytest

from stead.messages.errors import (
    Deleted,
    DiskError,
    InvalidInput,
    Locked,
    NotFound,
    NotReady,
    RemovalRefused,
    SpecMismatch,
    UnknownPath,
)
from stead.messages.workspace import DeleteWorktree, Register, Unregister
from tests.simulation.contract_hosts import ModelHost, RealHost
from tests.support.direct_host import new_id


@pytest.fixture(params=[RealHost, ModelHost], ids=["real", "model"])
def host(request, home, tmp_path, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")
    with request.param(home, tmp_path.resolve() / "volume") as host:
        host.register()
        yield host


@pytest.fixture
def work(host):
    """A worktree that holds the piece of work `mine`."""
    host.work_in(host[work := host.create()].path, "mine")
    return work


@pytest.fixture
def elsewhere(host):
    return f"{host.repository_path}-elsewhere"


def test_a_repository_keeps_one_id_and_is_looked_at(host):
    first = host.repository_id
    assert host.register() == first
    record = host[first]
    assert (record.kind, record.status, record.origin) == ("repository", "ready", "registered")
    assert (record.path, record.repository_id) == (host.repository_path, first)
    assert host.registry.has_looked(first)


def test_a_path_that_is_not_there_cannot_be_registered(host, elsewhere):
    with pytest.raises(UnknownPath):
        host.call(Register(elsewhere))
    with host.unmounted(), pytest.raises(UnknownPath):
        host.register()


def test_a_create_makes_one_worktree_however_often_it_is_replayed(host, work):
    record = host[work]
    assert (record.status, record.origin, record.plan) == ("ready", "made", None)
    assert (record.repository_id, record.spec) == (host.repository_id, host.creation(work).spec)
    host.call(host.creation(work))
    host.restart()
    host.call(host.creation(work))
    assert (host.listed(), host.on_disk()) == ({work: "ready"}, {record.path: {"mine"}})


def test_a_create_with_another_spec_is_refused(host, work):
    with pytest.raises(SpecMismatch):
        host.call(host.creation(work, "other"))
    assert (host.listed(), [*host.on_disk().values()]) == ({work: "ready"}, [{"mine"}])


def test_a_create_without_its_repository_leaves_no_record(host):
    with host.unmounted(), pytest.raises(NotReady):
        host.create()
    assert host.listed() == {}
    host.call(Unregister(host.repository_id))
    with pytest.raises(NotFound):
        host.create()
    assert (host.listed(), host.on_disk()) == ({}, {})


def test_a_failed_create_takes_back_its_folder_and_a_replay_finishes_it(host):
    verb = host.creation(new_id())
    with host.failing("checkout"), pytest.raises(DiskError):
        host.call(verb)
    assert (host.listed(), host.on_disk()) == ({verb.id: "create_failed"}, {})
    assert host.registry.outcome(verb.id).failure.code == DiskError.code
    host.call(verb)
    assert (host.listed(), host.registry.outcome(verb.id)) == ({verb.id: "ready"}, None)


def test_a_failed_create_moves_work_that_was_begun_in_it_to_the_trash(host):
    verb = host.creation(new_id())
    host.at_stage["checkout"] = lambda: host.work_in(host[verb.id].path, "early")
    with host.failing("checkout"), pytest.raises(DiskError):
        host.call(verb)
    assert (host.on_disk(), host.work_in_trash()) == ({}, {"early"})
    host.call(verb)
    assert host.listed() == {verb.id: "ready"}


@pytest.mark.parametrize("stage", ["add", "checkout"])
def test_an_interrupted_create_says_so_and_a_replay_finishes_it(host, stage):
    host.kill_during(verb := host.creation(new_id()), stage)
    assert host.listed() == {verb.id: "create_failed"}
    outcome = host.registry.outcome(verb.id)
    assert (outcome.verb, outcome.failure.code, outcome.is_terminal) == (verb.verb, "outcome-unknown", False)
    host.call(verb)
    assert (host.listed(), host.on_disk()) == ({verb.id: "ready"}, {host[verb.id].path: set()})


def test_a_replay_keeps_work_in_place_whether_it_fails_or_not_and_needs_no_registry(host):
    host.kill_during(verb := host.creation(new_id()), "checkout")
    host.work_in(path := host[verb.id].path, "early")
    with host.failing("checkout"), pytest.raises(DiskError):
        host.call(verb)
    host.lose_registry()
    host.register()
    assert host.listed() == {verb.id: "create_failed"}
    host.call(verb)
    assert (host.listed(), host.on_disk()) == ({verb.id: "ready"}, {path: {"early"}})


@pytest.mark.parametrize("stage", ["add", "checkout"])
def test_an_interrupted_create_can_be_deleted(host, stage):
    host.kill_during(verb := host.creation(new_id()), stage)
    host.delete(verb.id)
    assert (host.listed(), host.on_disk(), host.registry.is_dead(verb.id)) == ({}, {}, True)


def test_a_delete_moves_the_work_to_the_trash_and_can_be_repeated(host, work):
    for _ in range(2):
        host.delete(work)
        assert (host.listed(), host.on_disk(), host.work_in_trash()) == ({}, {}, {"mine"})
        host.restart()


@pytest.mark.parametrize("existed", [True, False], ids=["after its create", "before its create"])
def test_a_deleted_id_is_never_made_again(host, existed):
    host.delete(dead := host.create() if existed else new_id())
    host.restart()
    with pytest.raises(Deleted):
        host.call(host.creation(dead))
    assert (host.listed(), host.on_disk()) == ({}, {})


def test_a_delete_that_arrives_during_the_create_wins(host):
    verb, sent = host.creation(new_id()), []
    deletion = host.request(DeleteWorktree(verb.id, host.repository_id))
    host.at_stage["add"] = lambda: sent.append(host.send(deletion))
    host.finish(host.send(host.request(verb)))
    assert not host.finish(sent[0]).failure
    assert (host.listed(), host.on_disk(), host.registry.is_dead(verb.id)) == ({}, {}, True)


def test_an_interrupted_delete_leaves_the_worktree_ready_for_the_next(host, work):
    host.kill_during(DeleteWorktree(work, host.repository_id), "teardown")
    assert (host.listed(), [*host.on_disk().values()]) == ({work: "ready"}, [{"mine"}])
    host.delete(work)
    assert (host.listed(), host.work_in_trash()) == ({}, {"mine"})


def test_a_locked_worktree_stays_with_a_terminal_outcome_until_it_is_unlocked(host, work):
    host.set_lock(path := host[work].path, "in use")
    with pytest.raises(Locked):
        host.delete(work)
    assert (host.listed(), host.on_disk(), host[work].locked) == ({work: "ready"}, {path: {"mine"}}, "in use")
    assert host.registry.outcome(work).is_terminal
    host.set_lock(path, None)
    host.delete(work)
    assert host.listed() == {}


def test_a_removal_that_fails_leaves_the_worktree_whole(host, work):
    with host.failing("removal"), pytest.raises(DiskError):
        host.delete(work)
    assert (host.listed(), [*host.on_disk().values()]) == ({work: "ready"}, [{"mine"}])
    host.delete(work)
    assert host.work_in_trash() == {"mine"}


def test_a_repository_is_not_deleted_and_a_worktree_is_not_unregistered(host, work):
    with pytest.raises(RemovalRefused):
        host.delete(host.repository_id)
    with pytest.raises(InvalidInput):
        host.call(Unregister(work))
    assert (host.listed(), host[host.repository_id].status) == ({work: "ready"}, "ready")


@pytest.mark.parametrize("removal", ["remove_by_hand", "remove_folder_by_hand"])
def test_a_made_worktree_that_is_removed_by_hand_is_missing_until_it_is_deleted(host, work, removal):
    getattr(host, removal)(host[work].path)
    assert host.listed() == {work: "missing"}
    host.call(host.creation(work))
    assert (host.listed(), host.on_disk()) == ({work: "missing"}, {})
    host.delete(work)
    assert (host.listed(), host.registry.is_dead(work)) == ({}, True)


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "not yet seen"])
def test_a_worktree_that_is_moved_by_hand_keeps_its_id_and_is_deleted_where_it_is(host, work, elsewhere, seen):
    host.move_by_hand(host[work].path, elsewhere)
    if seen:
        assert (host.listed(), host[work].path) == ({work: "ready"}, elsewhere)
    host.delete(work)
    assert (host.on_disk(), host.work_in_trash()) == ({}, {"mine"})


def test_a_delete_spares_another_worktree_at_the_same_path(host, work):
    host.remove_by_hand(path := host[work].path)
    host.add_by_hand(path)
    host.work_in(path, "theirs")
    host.delete(work)
    (other,) = host.listed()
    assert other != work and host.on_disk() == {path: {"theirs"}}


@pytest.mark.parametrize("removal", ["remove_by_hand", "remove_folder_by_hand"])
def test_a_worktree_made_by_hand_is_adopted_and_its_record_goes_when_it_does(host, elsewhere, removal):
    host.add_by_hand(elsewhere)
    (adopted,) = host.listed()
    assert (host[adopted].origin, host[adopted].path, host[adopted].spec) == ("adopted", elsewhere, None)
    host.restart()
    assert host.listed() == {adopted: "ready"}
    getattr(host, removal)(elsewhere)
    assert (host.listed(), host.registry.is_dead(adopted)) == ({}, False)


def test_an_adopted_worktree_can_be_deleted(host, elsewhere):
    host.add_by_hand(elsewhere)
    host.work_in(elsewhere, "theirs")
    host.delete(*host.listed())
    assert (host.listed(), host.on_disk(), host.work_in_trash()) == ({}, {}, {"theirs"})


def test_unregistering_drops_the_records_and_neither_ids_nor_files(host, work):
    repository_id, before = host.repository_id, host.on_disk()
    for _ in range(2):
        host.call(Unregister(repository_id))
        assert (host.listed(), host[repository_id], host.registry.has_looked(repository_id)) == ({}, None, False)
    assert (host.register(), host.listed(), host.on_disk()) == (repository_id, {work: "ready"}, before)


def test_while_a_repository_is_away_all_in_it_is_missing_and_nothing_is_deleted(host, work, elsewhere):
    host.add_by_hand(elsewhere)
    before = host.listed()
    with host.unmounted():
        assert (host.listed(), host[host.repository_id].status) == (dict.fromkeys(before, "missing"), "missing")
        with pytest.raises(RemovalRefused):
            host.delete(work)
        assert host[work].status == "missing"
    assert (host.listed(), len(before)) == (before, 2)


@pytest.mark.parametrize("recalled", [True, False], ids=["its repository is away", "or not registered"])
def test_only_a_look_lets_the_delete_of_an_unknown_id_succeed(host, work, recalled):
    repository_id = host.repository_id
    with host.unmounted():
        host.lose_registry()
        if recalled:
            assert host[host.register(known_id=repository_id)].status == "missing"
        with pytest.raises(NotReady) as refusal:
            host.delete(work)
        assert refusal.value.class_ == "transient"
        assert not host.registry.has_looked(repository_id) and not host.registry.is_dead(work)
    assert host.register(known_id=repository_id) == repository_id
    host.delete(work)
    assert host.work_in_trash() == {"mine"}


def test_a_scan_that_fails_is_no_look_and_drops_no_record(host, work):
    with host.failing("scan"):
        host.restart()
        assert host.listed() == {work: "ready"}
        assert host[host.repository_id].problem.startswith("Cannot look")
        with pytest.raises(NotReady):
            host.delete(new_id())
        assert not host.registry.has_looked(host.repository_id)
    host.refresh()
    assert host.registry.has_looked(host.repository_id)


def test_after_the_registry_is_lost_the_stamps_give_back_ids_origins_and_specs(host, work, elsewhere):
    def described():
        return {key: (host[key].path, host[key].origin, host[key].spec) for key in host.listed()}

    host.add_by_hand(elsewhere)
    repository_id, before = host.repository_id, described()
    host.lose_registry()
    assert (host.listed(), host.register(known_id=repository_id)) == ({}, repository_id)
    host.call(host.creation(work))
    assert (described(), len(host.on_disk())) == (before, 2)


def test_an_older_registry_learns_what_came_and_revives_nothing(host, work):
    restore_registry = host.back_up_registry()
    later = host.create("later")
    host.delete(work)
    restore_registry()
    host.call(host.creation(later, "later"))
    assert host.listed().get(work, "missing") == "missing"
    host.delete(work)
    assert (host.listed(), [*host.on_disk()]) == ({later: "ready"}, [host[later].path])
