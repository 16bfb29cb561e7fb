import shutil

import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.messages.errors import Busy, Locked, OutcomeClass, RemovalRefused
from tests.support.git import git, make_repository, write
from tests.support.trash_host import files_of, pins
from tests.support.workspace_host import worktrees


def assert_refused(host, path, repo, error, words):
    workspace_id, before = host.id_at(path), files_of(path)
    with pytest.raises(error, match=words) as refusal:
        host.delete(workspace_id)
    assert refusal.value.class_ is OutcomeClass.TERMINAL
    assert (files_of(path), host.entries(), pins(repo)) == (before, {}, [])
    return refusal.value


@pytest.mark.parametrize("is_present", [True, False])
def test_locked_worktree_is_refused_with_the_reason_until_it_is_unlocked(host, repo, work, is_present):
    git(repo, "worktree", "lock", "--reason", "on the usb disk", work)
    if not is_present:
        shutil.rmtree(work)
    assert "worktree unlock" in assert_refused(host, work, repo, Locked, "on the usb disk").hint
    git(repo, "worktree", "unlock", work)
    host.trash(work)
    assert worktrees(repo) == [repo]


def test_main_checkout_is_refused(host, repo):
    host.register(repo)
    assert_refused(host, repo, repo, RemovalRefused, "linked worktree")


def test_worktree_with_another_deep_inside_is_refused(host, repo, work):
    git(repo, "worktree", "add", work / "a/b/c/inner")
    assert_refused(host, work, repo, RemovalRefused, "inner lies inside")


def test_worktree_with_an_unregistered_repositorys_worktree_inside_is_refused(host, repo, work, tmp_path):
    git(make_repository(tmp_path / "other"), "worktree", "add", work / "vendor/inner")
    assert_refused(host, work, repo, RemovalRefused, "inner lies inside")


def test_worktree_with_a_clone_that_a_worktree_outside_depends_on_is_refused(host, repo, work, tmp_path):
    git(make_repository(work / "vendor/clone"), "worktree", "add", tmp_path / "outside")
    assert_refused(host, work, repo, RemovalRefused, "has a worktree of its own at .*outside")


def test_worktree_with_a_registered_repository_inside_is_refused(host, repo, work):
    host.register(make_repository(work / "a/b/c/inner"))
    assert_refused(host, work, repo, RemovalRefused, "inner lies inside")


def test_worktree_with_a_mount_inside_is_refused(host, repo, work, mount):
    write(mount(work / "data set"), {"only-copy": "x"})
    assert_refused(host, work, repo, RemovalRefused, "mounted at")


@pytest.mark.parametrize("content", ["short", "long enough to have a header" * 9], ids=["cut", "overwritten"])
def test_damaged_index_is_refused_until_it_is_set_aside(host, repo, work, content):
    (index := checkout_at(work).admin_dir / "index").write_text(content)
    assert_refused(host, work, repo, RemovalRefused, "index is damaged")
    index.rename(f"{index}.damaged")
    before = files_of(work)
    host.round_trip(work, repo)
    assert files_of(work) == before


def test_worktree_that_lost_its_git_file_is_refused(host, repo, work):
    (work / ".git").unlink()
    assert_refused(host, work, repo, RemovalRefused, "left alone")


def test_folder_whose_admin_folder_was_pruned_is_refused(host, repo, work):
    shutil.rmtree(checkout_at(work).admin_dir)
    assert_refused(host, work, repo, RemovalRefused, "left alone")


def test_another_worktree_at_the_path_is_untouched_and_adopted(host, repo, work):
    old_id = host.id_at(work)
    git(repo, "worktree", "remove", work)
    git(repo, "worktree", "add", "-b", "newer", work)
    write(work, {"new.txt": "mine"})
    host.delete(old_id)
    assert (work / "new.txt").read_text() == "mine"
    assert host.id_at(work) not in (None, old_id)
    assert host.entries() == {}


def test_worktree_that_is_replaced_while_its_objects_are_pinned_is_untouched(host, repo, work):
    def replace(verb, stage):
        if stage == "move folder":
            git(repo, "worktree", "remove", work)
            git(repo, "worktree", "add", "-b", "newer", work)

    old_id, host.on_stage = host.id_at(work), replace
    with pytest.raises(Busy):
        host.delete(old_id)
    assert (git(work, "branch", "--show-current"), host.entries(), pins(repo)) == ("newer", {}, [])


def test_moved_worktree_is_taken_from_where_it_is_now(host, repo, work, tmp_path):
    workspace_id = host.id_at(work)
    git(repo, "worktree", "move", work, moved := tmp_path / "moved")
    write(work, {"unrelated.txt": "stays"})
    host.delete(workspace_id)
    assert not moved.exists()
    assert (work / "unrelated.txt").exists()


def test_of_a_missing_folder_only_its_own_entry_goes(host, repo, work):
    away = host.worktree(repo, "away")
    shutil.rmtree(work)
    shutil.rmtree(away)
    entry_id = host.trash(work)
    assert worktrees(repo) == [repo, away]
    assert "already missing" in host.record(entry_id).note


def test_stale_entry_at_a_wanted_path_goes_to_the_trash(host, repo, tmp_path):
    git(repo, "worktree", "add", "--detach", wanted := tmp_path / "trees/spike")
    shutil.rmtree(wanted)
    assert host.worktree(repo, "spike", parent_folder=str(wanted.parent)) == wanted
    assert [record.path for record in host.entries().values()] == [str(wanted)]
