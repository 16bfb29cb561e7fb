"""Other people's git: refs in a reftable, relative links, and no implicit bare repositories."""

import shutil
from pathlib import Path

import pytest

from stead.hostnode.git.checkout import checkout_at
from tests.support.git import commit, git, make_repository, needs_git, write
from tests.support.trash_host import assert_sound, collect_garbage, publish, state_of
from tests.support.workspace_host import worktrees


def reflog(repo, ref):
    lines = git(repo, "log", "--walk-reflogs", "--date=raw", "--format=%H %gn %ge %gd %gs", ref).split("\n")
    return [line for line in lines if not line.endswith("stead: restored")]


@pytest.fixture
def in_reftable(host, tmp_path):
    publish(repo := make_repository(tmp_path / "code", init_args=["--ref-format=reftable"]))
    return repo, host.worktree(repo)


@needs_git(2, 45)
@pytest.mark.parametrize("can_write_reflogs", [True, False])
def test_branch_in_a_reftable_keeps_its_reflog(host, in_reftable, can_write_reflogs, monkeypatch):
    repo, work = in_reftable
    if not can_write_reflogs:
        monkeypatch.setattr("stead.hostnode.trash.reflogs._can_write", lambda git_dir: False)
    dropped = git(repo, "commit-tree", "-m", "Only in the branch's reflog", "HEAD^{tree}")
    git(repo, "update-ref", "-m", "--moved: é", "refs/heads/work", dropped)
    git(repo, "update-ref", "refs/heads/work", "main")
    commit(work, {"a": "1"})
    before, state = reflog(repo, "work"), state_of(work)
    host.round_trip(work, repo, with_branch=True)
    assert (reflog(repo, "work"), state_of(work)) == (before, state)
    assert git(repo, "cat-file", "-t", dropped) == "commit"


@needs_git(2, 45)
def test_reflog_of_an_unborn_head_in_a_reftable(host, in_reftable):
    repo, work = in_reftable
    git(work, "checkout", "--detach")
    only_there = commit(work, {"a": "1"})
    git(work, "checkout", "--orphan", "fresh")
    host.round_trip(work, repo)
    assert git(repo, "cat-file", "-t", only_there) == "commit"


@needs_git(2, 48)
@pytest.mark.parametrize("is_path_taken", [False, True])
def test_relative_links_stay_relative(host, repo, is_path_taken):
    git(repo, "config", "worktree.useRelativePaths", "true")
    git(repo, "worktree", "add", work := repo.with_name("by-hand"))
    host.register(repo)
    entry_id = host.trash(work)
    if is_path_taken:
        git(repo, "worktree", "add", "--detach", work)
    back = Path(host.restore(entry_id).path)
    links = (back / ".git").read_text().removeprefix("gitdir: "), (checkout_at(back).admin_dir / "gitdir").read_text()
    assert [link[:3] for link in links] == ["../", "../"]
    assert back in worktrees(repo)
    assert_sound(repo)


@needs_git(2, 48)
def test_deep_worktree_with_relative_links_survives_its_repositorys_prune(host, work, tmp_path):
    other = make_repository(tmp_path / "other")
    git(other, "worktree", "add", "--relative-paths", "--detach", guest := work / "build/a/b/guest")
    only_there = commit(guest, {"a": "x"})
    host.compact(entry_id := host.trash(work))
    git(other, "worktree", "prune")
    collect_garbage(other)
    host.restore(entry_id)
    assert git(guest, "log", "-1", "--format=%H") == only_there


@pytest.mark.parametrize("has_folder", [True, False])
def test_git_that_takes_no_folder_for_a_bare_repository_unasked(host, repo, work, has_folder):
    publish(repo)
    commit(work, {"a": "committed"})
    write(work, {"b": "staged"})
    git(work, "add", "b")
    workspace_id, tip = host.id_at(work), git(work, "rev-parse", "HEAD")
    git(repo, "config", "--global", "safe.bareRepository", "explicit")
    if not has_folder:
        shutil.rmtree(work)
    host.delete(workspace_id)
    host.compact(*host.entries())
    collect_garbage(repo)
    host.restore(*host.entries())
    assert (git(work, "rev-parse", "HEAD"), git(work, "status", "--porcelain")) == (tip, "A  b")


@needs_git(2, 45)
def test_reflog_of_a_worktrees_own_ref_in_a_reftable(host, in_reftable):
    repo, work = in_reftable
    dropped = git(repo, "commit-tree", "-m", "Only in that reflog", "HEAD^{tree}")
    git(work, "update-ref", "--create-reflog", "refs/worktree/mark", dropped)
    git(work, "update-ref", "refs/worktree/mark", "HEAD")
    host.round_trip(work, repo)
    assert git(work, "log", "-1", "--format=%H", "refs/worktree/mark@{1}") == dropped
