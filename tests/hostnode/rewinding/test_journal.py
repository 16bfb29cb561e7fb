import pytest

from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.messages.errors import GitFailed
from tests.support.git import commit, git, write
from tests.support.worktree_state import state


def begin_a_rebase_that_conflicts(task):
    commit(task.path, message="All that was uncommitted")
    git(task.path, "rebase", "main", check=False)


@pytest.fixture
def task(task, repo):
    commit(repo, {"README.md": "main\n", "new.txt": "main\n"})
    commit(task.path, {"README.md": "task\n"})
    write(task.path, {"src/app.py": "edited\n", "notes.txt": "untracked\n"})
    return task


def test_a_failure_in_the_block_leaves_all_as_it_was(task):
    before = state(task.path)

    with pytest.raises(GitFailed, match="It failed"), undoing_on_failure(task.checkpoints, task.id, "land"):
        with undoing_on_failure(task.checkpoints, task.id, "update"):
            begin_a_rebase_that_conflicts(task)
        assert state(task.path)["operation"]
        raise GitFailed("It failed.")

    assert state(task.path) == before
    assert git(task.path, "log", "-g", "-1", "--format=%gs", "task") == "stead land: undone"
