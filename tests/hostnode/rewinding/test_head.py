"""HEAD, its branch, and an operation that was under way."""

import pytest

from stead.messages.errors import NeedsConfirmation
from tests.support.git import commit, git, write
from tests.support.rewinding import Task
from tests.support.worktree_state import prune_everything, state


def position(path):
    return git(path, "branch", "--show-current"), git(path, "rev-parse", "HEAD")


@pytest.fixture
def saved(task):
    """A checkpoint and its commit. The branch has one more since."""
    head, checkpoint = commit(task.path, {"a": "one"}), task.save()
    commit(task.path, {"a": "two"})
    return checkpoint, head


@pytest.mark.parametrize("leaves_it", [False, True])
def test_a_renamed_branch_is_followed(task, saved, leaves_it):
    git(task.path, "branch", "--move", "better")
    if leaves_it:
        git(task.path, "switch", "--detach")

    rewound = task.rewind(saved[0])

    assert position(task.path) == ("better", saved[1])
    assert rewound.notes[0].startswith("Took 1 commit off the branch better")
    for ref in ("HEAD", "better"):
        assert git(task.path, "log", "-g", "-1", "--format=%gs", ref) == f"stead rewind: to checkpoint {saved[0]}"


def test_a_deleted_branch_is_made_again(task, saved):
    git(task.path, "switch", "--detach", "main")
    git(task.path, "branch", "-D", "task")
    prune_everything(task.path)

    assert task.rewind(saved[0]).notes == ["The branch task had been deleted, and was made again."]
    assert position(task.path) == ("task", saved[1])


def test_a_branch_that_is_checked_out_elsewhere_is_left_alone(task, repo, saved):
    git(task.path, "switch", "--detach")
    git(repo, "switch", "task")
    there = state(repo)

    assert f"is checked out at {repo}" in task.rewind(saved[0]).notes[0]
    assert position(task.path) == ("", saved[1])
    assert state(repo) == there


def test_commits_leave_a_shared_branch_only_on_request(host, repo, repo_id):
    main = Task(host, repo_id)
    first, checkpoint = state(repo), main.save()
    theirs = commit(repo, {"theirs": "work"}, message="Work of a colleague")

    with pytest.raises(NeedsConfirmation, match=r"1 commit off main.*\n.*Work of a colleague"):
        main.rewind(checkpoint)
    assert position(repo) == ("main", theirs)
    rewound = main.rewind(checkpoint, drop_commits=True)
    assert state(repo) == first
    assert theirs[:12] in rewound.notes[0]

    main.rewind(rewound.before.id)
    git(repo, "switch", "--create", "elsewhere")
    assert "has moved on" in main.rewind(checkpoint, drop_commits=True).notes[0]
    assert git(repo, "rev-parse", "main") == theirs


def test_the_default_branch_is_no_tasks_own(host, repo, repo_id):
    git(repo, "switch", "--detach")
    task = Task(host, host.create(repo_id, branch="main"))
    checkpoint = task.save()
    commit(task.path)

    with pytest.raises(NeedsConfirmation, match="1 commit off main"):
        task.rewind(checkpoint)


@pytest.mark.parametrize("command", [["rebase"], ["rebase", "--apply"], ["merge"], ["cherry-pick"]], ids=" ".join)
def test_an_operation_comes_back_and_can_be_finished(task, repo, command):
    commit(repo, {"README.md": "main\n"})
    commit(task.path, {"README.md": "task\n"})
    commit(task.path, {"second": "commit\n"})
    plain, before = state(task.path), task.save()
    git(task.path, *command, "main", check=False)
    stopped, during = state(task.path), task.save()
    assert "UU README.md" in stopped["status"]

    task.rewind(before)
    assert state(task.path) == plain
    assert "nothing to commit" in git(task.path, "status") and "currently" not in git(task.path, "status")
    git(task.path, "reset", "--hard", "main~")
    prune_everything(task.path)
    task.rewind(during)
    assert state(task.path) == stopped

    write(task.path, {"README.md": "both\n"})
    git(task.path, "add", "README.md")
    git(task.path, "-c", "core.editor=true", command[0], "--continue")
    assert position(task.path)[0] == "task"
    assert git(task.path, "show", "task:README.md", "task:second") == "both\ncommit"


def test_applying_patches_comes_back_and_can_be_aborted(task, repo):
    commit(repo, {"README.md": "main\n"})
    tip = commit(task.path, {"README.md": "task\n"})
    git(task.path, "am", "--3way", input=f"{git(repo, 'format-patch', '-1', '--stdout')}\n".encode(), check=False)
    checkpoint = task.save()
    git(task.path, "am", "--abort")
    commit(task.path)
    git(task.path, "reset", "--hard", "main")

    task.rewind(checkpoint)

    git(task.path, "am", "--abort")
    assert position(task.path) == ("task", tip)


def test_a_bisection_comes_back_and_returns_to_its_branch(task):
    tip = [commit(task.path, {"count": str(number)}) for number in range(5)][-1]
    git(task.path, "bisect", "start", "HEAD", "main")
    bisecting, checkpoint = state(task.path), task.save()
    git(task.path, "bisect", "reset")

    task.rewind(checkpoint)

    assert state(task.path) == bisecting
    assert git(task.path, "rev-parse", "refs/bisect/bad") == tip
    git(task.path, "bisect", "reset")
    assert position(task.path) == ("task", tip)


def test_a_checkpoint_from_before_the_first_commit(host, tmp_path):
    git(tmp_path, "init", "--quiet", "--object-format=sha256", "fresh")
    task = Task(host, host.register(tmp_path / "fresh"))
    write(task.path, {"draft": "one"})
    unborn, checkpoint = state(task.path), task.save()
    commit(task.path, {"draft": "two"})
    born = state(task.path)

    rewound = task.rewind(checkpoint, drop_commits=True)
    assert state(task.path) == unborn
    task.rewind(rewound.before.id)
    assert state(task.path) == born
