"""`--delete-branch` takes the worktree's own branch, whatever that is called now, and never another."""

import pytest

from tests.support.git import branches, commit, git


def test_a_renamed_branch_goes_and_a_new_one_of_its_old_name_stays(stead, repo, new):
    _, path = new()
    commit(path)
    git(repo, "branch", "--move", "feature", "better")
    git(repo, "branch", "feature")
    assert "with its branch better" in stead("rm", "feature", "--delete-branch", "--yes").stderr
    assert branches(repo) == ["feature", "main"]


@pytest.mark.parametrize("has_commit", [True, False])
def test_a_rename_is_followed_after_the_worktree_has_left_the_branch(desk, repo, new, has_commit):
    task, path = new()
    if has_commit:
        commit(path)
    git(path, "switch", "--detach")
    git(repo, "branch", "--move", "feature", "better")
    git(repo, "branch", "--move", "better", "best")
    git(repo, "branch", "--copy", "best", "copy")
    assert desk.tasks.preview_delete(task, delete_branch=True).removals[0].branch.name == "best"


@pytest.mark.parametrize("has_commit", [True, False])
def test_a_branch_that_was_deleted_and_made_again_is_someone_elses(stead, repo, new, has_commit, monkeypatch):
    _, path = new()
    tip = commit(path) if has_commit else "main"
    git(path, "switch", "--detach", "main")
    git(repo, "branch", "--delete", "--force", "feature")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(path.stat().st_mtime) + 60} +0000")
    git(repo, "branch", "feature", tip)
    assert "The branch feature stays" in stead("rm", "feature", "--delete-branch", "--yes").stderr
    assert branches(repo) == ["feature", "main"]


def test_an_earlier_branch_that_once_had_the_name_stays(stead, repo, new):
    git(repo, "branch", "feature")
    git(repo, "branch", "--move", "feature", "earlier")
    _, path = new()
    commit(path)
    git(path, "switch", "earlier")
    stead("rm", "feature", "--delete-branch", "--yes")
    assert branches(repo) == ["earlier", "main"]


@pytest.mark.parametrize("moment", ["before the delete", "while it waits"])
def test_the_host_decides_again_when_it_carries_a_tombstone_out(local_site, desk, repo, new, moment):
    def rename(theirs):
        git(repo, "branch", "--move", "feature", "better")
        git(repo, "branch", "feature", theirs)

    task, path = new()
    commit(path)
    if moment == "before the delete":
        rename("main")
    desk.refresh()
    local_site.stop_host()
    desk.tasks.delete(task, delete_branch=True)
    if moment == "while it waits":
        rename("better")
    local_site.start_host()
    desk.sync()
    assert not path.exists() and branches(repo) == ["feature", "main"]


def test_a_branch_that_another_checkout_uses_is_not_said_to_go(desk, repo, new):
    task, path = new()
    commit(path)
    git(path, "switch", "--detach")
    git(repo, "switch", "feature")
    (removal,) = desk.tasks.preview_delete(task, delete_branch=True).removals
    assert (removal.branch, removal.risks) == (None, ()) and f"{repo} uses it" in removal.note


@pytest.mark.parametrize("made_by", ["stead", "hand"])
def test_the_default_branch_never_goes(desk, repo, new, tmp_path, made_by):
    git(repo, "switch", "--create", "elsewhere")
    if made_by == "stead":
        what = {"tasks": [new(branch="main")[0]]}
    else:
        git(repo, "worktree", "add", tmp_path / "mine", "main")
        desk.refresh()
        what = {"workspaces": [desk.workspaces.find(str(tmp_path / "mine"))]}
    (removal,) = desk.deletions.preview(**what, delete_branch=True).removals
    assert (removal.branch, removal.note) == (None, "The branch main stays, because it is a default branch.")
    desk.deletions.delete(**what, delete_branch=True)
    desk.sync()
    assert branches(repo) == ["elsewhere", "main"] and desk.trash.list()[0].note == removal.note


def test_a_branch_made_again_within_the_second_of_the_create_is_someone_elses(stead, repo, new, monkeypatch):
    _, path = new()
    made_at_s = int((repo / ".git/worktrees/feature/commondir").stat().st_mtime)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{made_at_s} +0000")
    git(path, "switch", "--detach")
    git(repo, "branch", "--delete", "--force", "feature")
    git(repo, "branch", "feature", commit(repo))
    assert "The branch feature stays" in stead("rm", "feature", "--delete-branch", "--yes").stderr
    assert branches(repo) == ["feature", "main"]


@pytest.mark.parametrize("way", ["rm", "library", "clean"])
def test_a_branch_that_a_staying_task_is_based_on_stays(stead, desk, repo, new, way):
    task, path = new("a")
    commit(path, {"a.txt": "a\n"})
    new("b", base="a")
    if way == "rm":  # with no question, since the commit stays too
        assert "The branch a stays, because it is the base of" in stead("rm", "a", "--delete-branch").stderr
    elif way == "library":
        desk.tasks.delete(task, delete_branch=True)
        desk.sync()
    else:
        git(repo, "merge", "a")
        assert "Deleted a." in stead("clean", "--delete-branch", "--yes").stderr
    assert not path.exists() and branches(repo) == ["a", "b", "main"]


def test_a_base_goes_together_with_all_that_is_based_on_it(stead, repo, new):
    commit(new("a")[1])
    new("b", base="a")
    stead("rm", "a", "b", "--delete-branch", "--yes")
    assert branches(repo) == ["main"]
