"""An entry's count of commits that exist nowhere else follows the repository's refs."""

import pytest

from tests.support.git import commit, git, make_repository
from tests.support.waiting import until


def delete(desk, *tasks, **options):
    desk.refresh()
    desk.deletions.delete(tasks=tasks, **options)
    desk.sync()
    desk.trash.measure(desk.trash.list())


def counts(desk):
    return {item.name: item.unsaved.commits for item in desk.trash.list()}


def test_it_rises_unasked_when_any_branch_that_held_them_goes(desk, repo, new):
    task, path = new()
    git(repo, "branch", "holder", commit(path))
    delete(desk, task, delete_branch=True)
    assert counts(desk) == {"feature": 0}
    git(repo, "branch", "--delete", "--force", "holder")
    until(lambda: counts(desk) == {"feature": 1})


@pytest.mark.parametrize("saved_by", ["merge", "push", "tag"])
def test_it_falls_when_they_find_a_home_and_a_clones_commits_stay_counted(stead, desk, repo, new, tmp_path, saved_by):
    task, path = new()
    make_repository(path / "build/library")
    first = commit(path)
    commit(path)
    delete(desk, task, delete_branch=True)
    assert "3 commits" in stead("trash").stdout
    if saved_by == "push":
        git(repo, "remote", "add", "origin", make_repository(tmp_path / "server"))
        git(repo, "push", "origin", f"{first}:refs/heads/saved")
    else:
        git(repo, *(("tag", "saved") if saved_by == "tag" else ("merge",)), first)
    assert "2 commits" in stead("trash").stdout


def test_entries_that_share_their_commits_are_no_home_for_each_other(stead, desk, repo, new):
    first, path = new("a")
    second, path = new("b", base=commit(path))
    commit(path)
    delete(desk, first, delete_branch=True)
    delete(desk, second, delete_branch=True)
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")
    commit(repo, message="Other")  # the same message in the same second would make the very commit of `a`
    desk.refresh()
    assert counts(desk) == {"a": 1, "b": 2}
    asked = stead("trash", "empty", code=1).stderr
    assert "unsaved work: 1 commit\n" in asked and "unsaved work: 2 commits\n" in asked


@pytest.mark.parametrize(("delete_branch", "lost"), [(False, 0), (True, 1)])
def test_a_pending_delete_counts_commits_only_if_their_branch_goes(local_site, desk, new, delete_branch, lost):
    task, path = new()
    commit(path)
    desk.refresh()
    local_site.stop_host()
    desk.tasks.delete(task, delete_branch=delete_branch)
    assert counts(desk) == {"feature": lost}
