import shutil

import pytest

from stead.hostnode.git import command
from stead.messages import codec
from stead.messages.branch import DeleteBranch
from stead.messages.errors import BranchInUse, BranchMoved, Deleted, DiskFull, NotFound, NotReady, StoreTooNew
from stead.messages.trash import Held
from stead.messages.workspace import FrozenBranch
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository, write
from tests.support.trash_host import TrashHost, assert_sound, collect_garbage, files_of, pins, publish, state_of
from tests.support.waiting import until
from tests.support.workspace_host import branches, worktrees


def test_restored_worktree_has_a_new_id_that_the_old_delete_cannot_reach(host, repo, work):
    old_id, repository_id = host.id_at(work), host.id_at(repo)
    restored = host.restore(host.trash(work), wanted_id := new_id())
    assert restored.workspace_id == wanted_id
    assert (host[wanted_id].status, host[wanted_id].origin, host[wanted_id].git.branch) == ("ready", "made", "work")
    host.delete(old_id, repository_id)
    assert host.id_at(work) == wanted_id


def test_repeated_restore_gets_the_first_result_also_after_a_restart(host, work):
    first = host.restore(entry_id := host.trash(work))
    host.restart()
    assert host.restore(entry_id) == first


def test_unknown_entry_is_not_found(host):
    with pytest.raises(NotFound):
        host.restore(new_id())


def test_taken_path_and_moved_branch_give_way_to_free_ones(host, repo, work):
    tip = commit(work, {"a": "old"})
    entry_id = host.trash(work)
    git(repo, "worktree", "add", work, "work")
    commit(work, {"a": "new"})
    newer = state_of(work)
    restored = host.restore(entry_id)
    assert (restored.path, restored.branch) == (f"{work}-restored", "work-restored")
    assert (restored.path_differs, restored.branch_differs, len(restored.notes)) == (True, True, 2)
    assert (git(restored.path, "rev-parse", "HEAD"), git(restored.path, "status", "--porcelain")) == (tip, "")
    assert state_of(work) == newer


@pytest.mark.parametrize("take", [("checkout", "work"), ("branch", "-m", "work", "work/1")])
def test_branch_that_is_checked_out_or_blocked_gives_way(host, repo, work, take):
    entry_id = host.trash(work)
    git(repo, *take)
    assert host.restore(entry_id).branch == git(work, "branch", "--show-current") == "work-restored"


def test_rebase_ends_on_the_branch_that_it_came_back_with(host, repo, work):
    commit(repo, {"README.md": "theirs"})
    commit(work, {"README.md": "ours"})
    git(work, "rebase", "main", check=False)
    entry_id = host.trash(work)
    git(repo, "branch", "--force", "work", "main~")
    host.restore(entry_id)
    git(work, "rebase", "--skip")
    assert git(work, "branch", "--show-current") == "work-restored"
    assert git(repo, "rev-parse", "work") == git(repo, "rev-parse", "main~")


def test_file_in_place_of_the_parent_folder_is_not_overwritten(host, repo, tmp_path):
    entry_id = host.trash(host.worktree(repo, parent_folder=str(tmp_path / "trees")))
    (tmp_path / "trees").rmdir()
    (tmp_path / "trees").write_text("a file")
    assert git(host.restore(entry_id).path, "branch", "--show-current") == "work"
    assert (tmp_path / "trees").read_text() == "a file"


def test_delete_keeps_a_branch_that_has_moved_and_says_so(host, repo, work):
    frozen = FrozenBranch("work", git(work, "rev-parse", "HEAD"))
    commit(work, {"later": "x"})
    host.delete(host.id_at(work), branch=frozen)
    (record,) = host.entries().values()
    assert (branches(repo), record.deleted_branch) == (["main", "work"], None)
    assert "has moved" in record.note


def test_delete_of_a_branch_that_is_not_the_checked_out_one_restores_both(host, repo, work):
    frozen = FrozenBranch("work", commit(work, {"a": "x"}))
    git(work, "checkout", "-b", "other", "main")
    host.delete(host.id_at(work), branch=frozen)
    assert branches(repo) == ["main", "other"]
    assert host.restore(*host.entries()).branch == "other"
    assert git(repo, "rev-parse", "work") == frozen.tip


def delete_branch(host, repo, name, tip):
    repository_id = host.register(repo)
    host.call(DeleteBranch(host.branch_ids(repository_id)[name], repository_id, name, tip))


def test_deleted_branch_comes_back_after_garbage_collection(host, repo):
    git(repo, "branch", "a/b", tip := git(repo, "commit-tree", "-m", "Alone", "HEAD^{tree}"))
    delete_branch(host, repo, "a/b", tip)
    ((entry_id, record),) = host.entries().items()
    assert (record.holds, record.name, branches(repo)) == (Held.BRANCH, "a/b", ["main"])
    collect_garbage(repo)
    assert host.restore(entry_id).branch == "a/b"
    assert (git(repo, "log", "--format=%H", "a/b"), pins(repo)) == (tip, [])


def test_branch_that_has_moved_or_is_being_bisected_is_not_deleted(host, repo, work):
    tips = [commit(work, {"n": str(number)}) for number in range(3)]
    git(work, "bisect", "start", "work", "main")
    with pytest.raises(BranchMoved):
        delete_branch(host, repo, "work", tips[0])
    with pytest.raises(BranchInUse, match=str(work)):
        delete_branch(host, repo, "work", tips[-1])
    assert (branches(repo), host.entries()) == (["main", "work"], {})


def test_entries_are_found_and_ids_stay_dead_after_the_registry_is_lost(host, repo, work):
    old_id, before, entry_id = host.id_at(work), state_of(work), host.trash(work)
    host.restart(lose_registry=True)
    assert host.record(entry_id).workspace_id == old_id
    with pytest.raises(Deleted):
        host.create(host.register(repo), id=old_id)
    host.restore(entry_id)
    assert state_of(work) == before


@pytest.mark.parametrize("elsewhere", ["worktree", "repository", "both"])
def test_parts_on_another_file_system(host, tmp_path, other_disk, elsewhere):
    repo = make_repository((tmp_path if elsewhere == "worktree" else other_disk) / "code")
    work = host.worktree(repo, parent_folder=None if elsewhere == "repository" else str(other_disk / "trees"))
    write(work, {".env": "KEY=1"})
    before, inode, entry_id = state_of(work), (work / ".env").stat().st_ino, host.trash(work)
    host.compact(entry_id)
    host.restart(lose_registry=True)
    host.restore(entry_id)
    assert (state_of(work), (work / ".env").stat().st_ino) == (before, inode)
    assert not [*other_disk.rglob(entry_id), *tmp_path.rglob(f"{entry_id}*")]


def test_entry_on_another_disk_is_found_through_its_repository_when_the_state_folder_is_lost(tmp_path, other_disk):
    repo = make_repository(other_disk / "code")
    with TrashHost(tmp_path / "lost") as host:
        work = host.worktree(repo, parent_folder=str(repo / "trees"))
        before, entry_id = state_of(work), host.trash(work)
        host.compact(entry_id)
        assert repo not in host.files(entry_id).parents
    shutil.rmtree(tmp_path / "lost")
    with TrashHost(tmp_path / "new") as host:
        host.register(repo)
        assert list(host.entries()) == [entry_id]
        host.restore(entry_id)
    assert state_of(work) == before


@pytest.mark.parametrize("to_other_disk", [False, True])
def test_repository_that_has_moved_since(host, repo, work, tmp_path, other_disk, to_other_disk):
    before, entry_id = state_of(work), host.trash(work)
    host.compact(entry_id)
    moved = shutil.move(repo, (other_disk if to_other_disk else tmp_path) / "moved")
    make_repository(repo, {"unrelated": ""})
    assert "is gone" in host.record(entry_id).problem
    host.register(moved)
    assert host.record(entry_id).problem == ""
    host.restore(entry_id)
    assert (state_of(work), worktrees(moved)) == (before, [moved, work])


def test_own_work_outlives_the_repository_as_plain_files(host, repo, work):
    commit(work, {"committed": "1"})
    write(work, {"staged": "2", ".env": "3"})
    git(work, "add", "staged")
    host.compact(entry_id := host.trash(work))
    shutil.rmtree(repo)
    files = host.files(entry_id)
    with pytest.raises(NotReady, match=str(files)):
        host.restore(entry_id)
    assert [(files / name).read_text() for name in ("committed", "staged", ".env")] == ["1", "2", "3"]
    host.empty(entry_id)
    assert (host.entries(), files.exists()) == ({}, False)


def test_emptying_removes_files_and_pins_and_follows_no_link(host, repo, work):
    write(work, {"cache/module/file": "x"})
    (work / "cache/module").chmod(0o555)
    (work / "link").symlink_to(repo / "src")
    entry_id, before = host.trash(work), files_of(repo / "src")
    host.empty(entry_id)
    host.empty(entry_id)
    assert (host.entries(), pins(repo), list((host.home / "trash").iterdir())) == ({}, [], [])
    assert files_of(repo / "src") == before


def test_pins_of_an_emptied_entry_go_when_its_repository_returns(host, repo, work, tmp_path):
    publish(repo)
    host.compact(entry_id := host.trash(work))
    repo.rename(tmp_path / "away")
    host.empty(entry_id)
    assert pins(tmp_path / "away")
    (tmp_path / "away").rename(repo)
    host.refresh()
    until(lambda: not pins(repo))


def test_entry_of_a_newer_stead_is_shown_and_left_untouched(host, work):
    entry_id = host.trash(work)
    folder = host.home / "trash" / entry_id
    host.restart(meanwhile=lambda: (folder / "manifest").write_bytes(codec.encode({"format": 3})))
    before = files_of(folder)
    assert "newer Stead" in host.record(entry_id).problem
    for verb in (host.restore, host.empty):
        with pytest.raises(StoreTooNew):
            verb(entry_id)
    assert files_of(folder) == before


def test_damaged_entry_is_shown_and_goes_only_when_emptied(host, repo, work):
    entry_id = host.trash(work)
    host.restart(meanwhile=(host.home / "trash" / entry_id / "manifest").unlink)
    assert (host.files(entry_id) / "files/README.md").exists()
    host.empty(entry_id)
    assert (host.entries(), pins(repo)) == ({}, [])


def fill(disk):
    with pytest.raises(OSError, match="No space"), open(disk / "ballast", "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))


def test_full_disk_fails_a_delete_and_a_restore_cleanly_and_allows_emptying(host, tmp_path, mount):
    disk = mount(tmp_path / "small")
    repo = make_repository(disk / "code")
    work = host.worktree(repo, parent_folder=str(disk))
    before = state_of(work)
    fill(disk)
    with pytest.raises(DiskFull):
        host.trash(work)
    assert (state_of(work), host.entries()) == (before, {})
    (disk / "ballast").unlink()
    host.compact(entry_id := host.trash(work))
    fill(disk)
    with pytest.raises(DiskFull):
        host.restore(entry_id)
    (disk / "ballast").unlink()
    host.restore(entry_id)
    assert state_of(work) == before
    entry_id = host.trash(work)
    fill(disk)
    host.empty(entry_id)
    assert pins(repo) == []
    assert_sound(repo)


def test_a_write_that_git_gives_no_reason_for_is_put_down_to_a_disk_that_is_full(repo, tmp_path, mount):
    disk = mount(tmp_path / "small")
    fill(disk)
    with pytest.raises(DiskFull, match="failed to write new configuration file"):
        command.git(repo, "config", "--file", disk / "settings", "a.b", "c")


def test_failure_after_the_renames_puts_the_worktree_back(host, repo, work):
    def fail(verb, stage):
        if stage == "keep again":
            raise DiskFull("No space left on device")

    before, workspace_id, host.on_stage = state_of(work), host.id_at(work), fail
    with pytest.raises(DiskFull):
        host.delete(workspace_id)
    assert (state_of(work), host.entries(), pins(repo), host.id_at(work)) == (before, {}, [], workspace_id)
