"""What a diff shows is what lands, whatever has become of the base."""

import shlex

import pytest

from stead import NotReady
from tests.support.git import commit, git


def landed(task, repo, **options):
    """The files that main gains."""
    before = git(repo, "rev-parse", "main")
    task.desk.landing.land(task.id, into="main", **options)
    return git(repo, "diff", "--name-only", before, "main").split()


def choose(task, repo, choice):
    with pytest.raises(NotReady, match="Choose what becomes of them") as refusal:
        landed(task, repo)
    command = next(line for line in refusal.value.message.splitlines() if choice in line).partition(":")[2]
    git(repo, *shlex.split(command)[1:])


@pytest.mark.parametrize(("choice", "files"), [("To keep", ["mine", "moved"]), ("To leave", ["mine"])])
def test_commits_that_main_was_reset_below_are_neither_lost_nor_landed_unasked(new, repo, monkeypatch, choice, files):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-02-03T04:05:06Z")
        commit(repo, {"moved": "1\n"})
    task = new("t")
    task.commit({"mine": "1\n"})
    git(repo, "reset", "--hard", "HEAD~")
    assert task.changed() == ["mine", "moved"] and "main was reset" in task.diff().notes[0]
    choose(task, repo, choice)
    assert task.changed() == files == landed(task, repo)


def test_the_work_of_a_parent_that_was_deleted_is_not_dropped_unasked(new, repo):
    parent = new("parent")
    parent.commit({"theirs": "1\n"})
    child = new("child", base="parent")
    child.commit({"mine": "1\n"})
    parent.git("switch", "--detach")
    parent.git("branch", "-D", "parent")
    commit(repo, {"other": "1\n"})
    choose(child, repo, "To keep")
    assert child.changed() == ["mine", "theirs"] == landed(child, repo)


def test_a_parent_that_was_amended_and_has_landed_is_not_the_childs(new, repo, desk):
    parent = new("parent")
    parent.commit({"theirs": "1\n"})
    child = new("child", base="parent")
    child.commit({"mine": "1\n"})
    parent.git("commit", "--amend", "--message", "Reworded")
    desk.updating.update(child.id)
    parent.commit({"theirs": "2\n"})
    landed(parent, repo, strategy="squash", keep=True)
    parent.git("switch", "--detach")
    parent.git("branch", "-D", "parent")
    assert child.changed() == ["mine"] == landed(child, repo)


def test_a_base_that_comes_back_to_a_commit_is_read_again(new, repo, desk):
    first, taken = new("first"), new("taken")
    first.commit({"one": "1\n"})
    assert first.changed() == ["one"]
    git(repo, "merge", "--ff-only", taken.commit({"theirs": "1\n"}))
    task = new("t")
    task.commit({"mine": "1\n"})
    git(repo, "reset", "--hard", "HEAD~")
    assert task.changed() == ["mine"] == landed(task, repo)
