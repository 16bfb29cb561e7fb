"""Emptying cannot be undone, so an entry also counts the work that `git status` does not show."""

import pytest

from tests.support.git import commit, git, make_repository, write


def unsaved_in(host, work):
    host.compact(entry_id := host.trash(work))
    return host.record(entry_id).unsaved


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_edit_that_git_was_told_to_overlook(host, work, mark):
    commit(work, dict.fromkeys(names := ["lo\ncal é", "same", "absent"], "shared"))
    git(work, "update-index", mark, *names)
    write(work, {names[0]: "mine"})
    (work / "absent").unlink()
    assert unsaved_in(host, work).changed_files == 1


def test_edits_in_the_autostash_of_a_stopped_rebase(host, work):
    commit(work, {"a": "1", "b": "1"})
    write(work, {"a": "2", "b": "2"})
    git(work, "rebase", "--autostash", "--exec", "false", "main", check=False)
    assert git(work, "status", "--porcelain") == ""
    assert unsaved_in(host, work).changed_files == 2


def test_unpushed_commits_of_a_clone_inside(host, repo, work):
    commit(clone := make_repository(work / "a/b/c/clone"), {"x": "1"})
    git(work, "clone", repo, "pushed")
    write(work, {"fixture/.git/no repository": ""})
    commits = int(git(clone, "rev-list", "--count", "HEAD"))
    assert unsaved_in(host, work).commits == commits
