"""The repository is cloned afresh, or loses history, while an entry waits."""

import os
import shutil
from pathlib import Path

import pytest

from stead.messages.errors import Busy, NotReady
from tests.support.git import commit, git, make_repository, needs_git, write
from tests.support.trash_host import assert_sound, collect_garbage, files_of, pins, publish, state_of
from tests.support.workspace_host import branches, worktrees


def clone_afresh(host, repo, remote, *options, at=None):
    shutil.rmtree(repo)
    git(remote.parent, "clone", *options, f"file://{remote}", clone := at or repo)
    host.refresh()
    host.register(clone)
    return clone


def stage_a_file(work):
    write(work, {"staged": "only in the index"})
    git(work, "add", "staged")
    write(work, {"staged": "edited since"})


@pytest.mark.parametrize("place", ["repo", "elsewhere"])
@pytest.mark.parametrize("options", [(), ("--filter=blob:none",)])
@pytest.mark.long
def test_task_on_another_tasks_branch_restores_into_a_fresh_clone(host, repo, tmp_path, place, options):
    remote = publish(repo)
    git(remote, "config", "uploadpack.allowFilter", "true")
    commit(first := host.worktree(repo, "a"), {"from a": "committed"})
    stage_a_file(second := host.worktree(repo, "b", base="a"))
    before = {second: state_of(second), first: state_of(first)}
    entry_ids = [host.trash(second, with_branch=True), host.trash(first)]
    for entry_id in entry_ids:
        host.compact(entry_id)
        assert {"from a", "README.md"} & set(os.listdir(host.files(entry_id))) == {"from a"}
    commit(repo, {"README.md": "moved on"})
    git(repo, "push", "origin", "main")
    clone = clone_afresh(host, repo, remote, *options, at=repo if place == "repo" else tmp_path / place)
    for entry_id in entry_ids:
        host.restore(entry_id)
    assert {path: state_of(path) for path in before} == before
    assert (branches(clone), host.entries(), os.listdir(host.home / "trash")) == (["a", "b", "main"], {}, [])
    assert_sound(clone)


def test_index_outlives_a_repository_on_another_file_system(host, other_disk):
    remote, work = publish(repo := make_repository(other_disk / "code")), host.worktree(repo)
    commit(work, {"a": "mine"})
    stage_a_file(work)
    before, entry_id = state_of(work), host.trash(work)
    host.compact(entry_id)
    clone_afresh(host, repo, remote)
    host.compact(entry_id)
    assert host.restore(entry_id).notes == [f"Its repository is gone, so it came back in the clone at {repo}."]
    assert state_of(work) == before


@needs_git(2, 52)
@pytest.mark.parametrize("formats", [("files", "reftable"), ("reftable", "files")])
@pytest.mark.parametrize("is_detached", [False, True])
def test_fresh_clone_that_keeps_refs_the_other_way(host, tmp_path, formats, is_detached):
    repo = make_repository(tmp_path / "code", init_args=[f"--ref-format={formats[0]}"])
    remote, work = publish(repo), host.worktree(repo)
    commit(work, {"a": "1"})
    git(work, "update-ref", "refs/worktree/mark", "HEAD")
    git(work, "checkout", "--detach" if is_detached else "work")
    stage_a_file(work)
    before, entry_id = state_of(work), host.trash(work)
    clone_afresh(host, repo, remote, f"--ref-format={formats[1]}")
    host.restore(entry_id)
    after, reflog = state_of(work), "log --walk-reflogs --format=%H HEAD"
    assert after.pop(reflog).endswith(before.pop(reflog))
    assert after == before
    assert_sound(repo)


def test_history_that_ends_early_in_a_shallow_clone_comes_back_so(host, repo, tmp_path):
    git(repo, "checkout", "-b", "side")
    commit(repo, {"side": "1"})
    tip = commit(repo, {"side": "2"})
    git(repo, "checkout", "main")
    git(tmp_path, "clone", "--depth=1", f"file://{repo}", clone := tmp_path / "clone")
    git(clone, "fetch", "--depth=1", "origin", "side:side")
    work = host.worktree(clone, base="side")
    git(clone, "branch", "-D", "side")
    host.round_trip(work, clone, with_branch=True)
    assert git(work, "log", "--format=%H") == tip
    assert_sound(clone)


def test_repository_with_no_remote_may_lose_all_its_history(host, repo, work):
    commit(work, {"a": "mine"})
    stage_a_file(work)
    before, entry_id = state_of(work), host.trash(work, with_branch=True)
    git(repo, "commit", "--amend", "--message", "Rewritten")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    collect_garbage(repo)
    host.restore(entry_id)
    assert state_of(work) == before
    assert_sound(repo)


@pytest.mark.parametrize("is_cloned_again", [False, True])
def test_freed_files_can_be_had_with_no_repository_to_restore_into(host, repo, work, is_cloned_again):
    remote = publish(repo) if is_cloned_again else None
    files, entry_id = files_of(work), host.trash(work)
    host.compact(entry_id)
    if remote:
        git(repo, "commit", "--amend", "--message", "Rewritten")
        git(repo, "push", "--force", remote, "main")  # by its path, so that no ref here tells the host of it
        clone_afresh(host, repo, remote)
    else:
        shutil.rmtree(repo)
    with pytest.raises(NotReady, match=str(host.files(entry_id))):
        host.restore(entry_id)
    assert files_of(host.files(entry_id)) == files


@pytest.fixture
def orphaned(host, repo):
    """A compacted entry, after a rewrite of all refs has purged a file from the history that it borrows."""
    commit(repo, {"key": "secret"})
    publish(repo)
    work = host.worktree(repo)
    commit(work, {"a": "mine"})
    files = files_of(work)
    host.compact(entry_id := host.trash(work, with_branch=True))

    def rewrite():
        git(repo, "reset", "--hard", "HEAD~")
        for ref in (*pins(repo, with_checkpoints=True), "refs/remotes/origin/main"):
            git(repo, "update-ref", ref, "main")
        git(repo, "reflog", "expire", "--expire=now", "--all")
        collect_garbage(repo)

    host.restart(meanwhile=rewrite)  # a host that runs would take the history over in time
    return entry_id, work, files


def test_restore_without_its_history_moves_nothing_and_leaves_the_files(host, repo, orphaned):
    entry_id, work, files = orphaned
    with pytest.raises(NotReady, match=f"Its files are in {host.files(entry_id)}, except for key"):
        host.restore(entry_id)
    host.compact(entry_id)
    del files["key"]
    assert files_of(host.files(entry_id)) == files
    assert (work.exists(), worktrees(repo), branches(repo)) == (False, [repo], ["main"])
    host.empty(entry_id)
    assert (host.entries(), pins(repo)) == ({}, [])


def test_restore_works_once_the_history_is_fetched_again(host, repo, orphaned):
    entry_id, work, files = orphaned
    with pytest.raises(NotReady):
        host.restore(entry_id)
    git(repo, "fetch")
    host.restore(entry_id)
    assert files_of(work) == files
    assert_sound(repo)


def test_entry_whose_restore_cannot_finish_can_be_emptied(host, repo, work):
    git(work, "config", "branch.work.description", "kept")
    files, entry_id = files_of(work), host.trash(work, with_branch=True)
    (repo / ".git/config.lock").touch()
    with pytest.raises(Busy):
        host.restore(entry_id)
    host.empty(entry_id)
    assert (host.entries(), files_of(work)) == ({}, files)


def test_freed_file_comes_back_though_its_group_cannot(host, work, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    if not (group := next((each for each in (*os.getgroups(), *[1] * (os.getuid() == 0)) if each != os.getgid()), 0)):
        pytest.skip("the user has only one group")
    os.chown(work / "README.md", -1, group)
    before, entry_id = state_of(work), host.trash(work)
    host.compact(entry_id)
    assert not Path(host.files(entry_id), "README.md").exists()
    monkeypatch.setattr(os, "chown", refuse)
    host.restore(entry_id)
    assert state_of(work) == before
