"""What the simulation assumes of a move's verbs. Each test runs on the real kind and on the model."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from stead.messages.errors import Deleted, DiskError, NotFound, NotReady, SpecMismatch
from stead.messages.transfers import FindLack, SampleHistory, StoreAddress
from stead.messages.workspace import MovedAway
from tests.simulation.contract_hosts import TASK_ID, RealHost
from tests.simulation.test_workspace_contract import host, work  # noqa: F401
from tests.support.direct_host import new_id
from tests.support.git import commit

# ruff: noqa: F811


def test_packing_changes_nothing_and_its_checkpoint_changes_only_with_the_work(host, work):
    first, store = host.pack(work), StoreAddress(host.repository_id)
    host.restart()
    host.refresh()  # until its first look, the real kind refuses to pack
    assert (host.pack(work).checkpoint, [*host.on_disk().values()]) == (first.checkpoint, [{"mine"}])
    host.work_in(host[work].path, "more")
    assert (host.pack(work).checkpoint != first.checkpoint, host.listed()) == (True, {work: "ready"})
    sample = host.call(SampleHistory(store, first.commits))
    assert first.commits == [host[work].git.head] and not sample.has_more_than_git
    assert host.call(FindLack(store, first.commits, sample)).tips == []


def test_only_a_finished_worktree_that_is_there_can_be_packed(host, work):
    with host.failing("checkout"), pytest.raises(DiskError):
        host.call(failed := host.creation(new_id(), "other"))
    host.remove_by_hand(host[work].path)
    for workspace_id, refusal in ((new_id(), NotFound), (failed.id, NotReady), (work, NotReady)):
        with pytest.raises(refusal):
            host.pack(workspace_id)


def test_an_arrival_has_the_work_as_packed_and_a_replay_overwrites_nothing(host, work):
    verb = host.arrival(work)
    host.work_in(host[work].path, "late")
    host.call(verb)
    host.work_in(path := host[verb.id].path, "there")
    host.lose_registry()
    host.register()
    host.call(verb)
    with pytest.raises(SpecMismatch):
        host.call(replace(host.arrival(work), id=verb.id))
    assert host.listed() == {work: "ready", verb.id: "ready"}
    assert host.on_disk() == {host[work].path: {"mine", "late"}, path: {"mine", "there"}}


def test_a_failed_arrival_takes_back_its_folder_and_an_interrupted_one_is_finished_by_a_replay(host, work):
    verb = host.arrival(work)
    with host.failing("checkout"), pytest.raises(DiskError):
        host.call(verb)
    assert [*host.on_disk()] == [host[work].path]
    host.kill_during(verb, "checkout")
    assert host.listed()[verb.id] == "create_failed"
    host.call(verb)
    assert (host.listed()[verb.id], host.on_disk()[host[verb.id].path]) == ("ready", {"mine"})


@pytest.mark.parametrize("is_replay", [False, True], ids=["first try", "replay"])
def test_work_that_is_begun_in_an_arrival_before_it_is_ready_is_kept_in_a_checkpoint(host, work, is_replay):
    verb = host.arrival(work)
    if is_replay:
        host.kill_during(verb, "checkout")
    host.at_stage["checkout"] = lambda: host.work_in(host[verb.id].path, "early")
    host.call(verb)
    assert (host.on_disk()[host[verb.id].path], host.set_aside(verb.id)) == ({"mine"}, {"early"})


@pytest.mark.parametrize("host", [RealHost], indirect=True)  # the model has no commits
def test_early_work_that_was_committed_is_kept_in_a_checkpoint_too(host, work):
    def commit_early():
        host.work_in(path := Path(host[verb.id].path), "early")
        commit(path)

    verb = host.arrival(work)
    host.at_stage["checkout"] = lambda: host.at_stage.update(copy=commit_early)  # an earlier stage has that name too
    host.call(verb)
    assert (host.on_disk()[host[verb.id].path], host.set_aside(verb.id)) == ({"mine"}, {"early"})


@pytest.mark.parametrize("has_arrived", [True, False], ids=["after it", "before it"])
def test_an_arrival_that_is_called_off_never_comes_back(host, work, has_arrived):
    verb = host.arrival(work)
    if has_arrived:
        host.call(verb)
    host.delete(verb.id, moved=MovedAway(TASK_ID))
    with pytest.raises(Deleted):
        host.call(verb)
    assert (host.listed(), [*host.on_disk().values()]) == ({work: "ready"}, [{"mine"}])


def test_the_trash_keeps_and_names_what_was_written_after_packing(host, work):
    checkpoint = host.pack(work).checkpoint
    host.work_in(host[work].path, "late")
    host.restart()
    host.delete(work, moved=MovedAway(TASK_ID, checkpoint))
    assert (host.on_disk(), host.work_in_trash(), host.named_in_trash()) == ({}, {"mine", "late"}, {"late"})
