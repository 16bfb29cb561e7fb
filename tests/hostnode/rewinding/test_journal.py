import errno
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stead.hostnode.git import index_lock
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.rewinding.records import folder_for
from stead.messages.errors import Busy, DiskFull, GitFailed
from tests.support.git import commit, git, write
from tests.support.waiting import until
from tests.support.workspace_host import write_script
from tests.support.worktree_state import admin_dir, state

ROOT = Path(__file__).parents[3]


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


def kill(task, point, checkpoint="", meanwhile=lambda: None):
    def run():
        command = [sys.executable, "-m", "tests.hostnode.rewinding.dying_host", task.host.home, task.id]
        assert subprocess.run([*command, checkpoint, point], cwd=ROOT).returncode == -signal.SIGKILL
        meanwhile()

    task.host.restart(meanwhile=run)
    until(lambda: not os.listdir(task.host.home / "host/rewinding"))
    task.host.refresh()


def notice(task):
    return task.checkpoints.catalog.record(task.id).checkpoint_problem


def test_a_kill_in_the_block_is_undone_but_for_later_edits(task):
    before = state(task.path)

    def edit_later():
        write(task.path, {"later.txt": "later"})
        os.utime(task.path / "later.txt", (time.time() + 5,) * 2)

    kill(task, "block", meanwhile=edit_later)

    assert (task.path / "later.txt").read_text() == "later"
    assert "which was undone. Run it again." in notice(task)
    (task.path / "later.txt").unlink()
    assert state(task.path) == before


def test_a_kill_is_not_undone_once_a_person_has_gone_on(task):
    def go_on():
        (admin_dir(task.path) / "index.lock").unlink()
        git(task.path, "rebase", "--abort")
        commit(task.path, {"later.txt": "later"}, message="Later")

    kill(task, "block", meanwhile=go_on)

    assert git(task.path, "log", "-1", "--format=%s") == "Later"
    assert "which was left so" in notice(task) and f"stead rewind {task.id[:8]} " in notice(task)


@pytest.fixture
def checkpoint(task):
    """The worktree has since changed in its files, index, HEAD and operation."""
    saved = task.save()
    (task.path / "notes.txt").unlink()
    write(task.path, {"notes.txt/inside": "a folder now", "src/app.py": "edited again"})
    begin_a_rebase_that_conflicts(task)
    return saved


@pytest.mark.parametrize("point", ["file moved aside", "head moved"])
def test_a_kill_in_a_rewind_leaves_all_as_it_was(task, checkpoint, point):
    before, tip = state(task.path), git(task.path, "rev-parse", "task")

    kill(task, point, checkpoint)

    assert (state(task.path), git(task.path, "rev-parse", "task")) == (before, tip)
    assert "`stead rewind`, which was undone" in notice(task)
    assert task.rewind(checkpoint).changed
    assert notice(task) == ""


def test_the_next_host_removes_a_record_that_was_still_being_written(task):
    draft = folder_for(task.host.home) / f".{task.id}.changes.0123abcd"
    task.host.restart(meanwhile=draft.touch)
    assert not draft.exists()


def test_a_lock_a_refusing_hook_or_a_full_disk_leaves_all_as_it_was(task, repo, checkpoint, monkeypatch):
    before, admin = state(task.path), admin_dir(task.path)
    names = sorted(os.listdir(admin))

    def fails_with(error, words):
        with pytest.raises(error, match=words):
            task.rewind(checkpoint)
        assert state(task.path) == before

    monkeypatch.setattr(index_lock, "_OTHERS_PATIENCE_S", 0)
    (admin / "index.lock").touch()
    fails_with(Busy, "index.lock exists")
    (admin / "index.lock").unlink()
    hook = write_script(repo / ".git/hooks/reference-transaction", "exit 1")
    fails_with(GitFailed, "hook")
    hook.unlink()
    for successes in range(3):
        with monkeypatch.context() as patched:
            patched.setattr(os, "link", full_once_after(successes, os.link))
            fails_with(DiskFull, "No space")
    assert sorted(os.listdir(admin)) == names


def full_once_after(successes, function):
    calls = itertools.count()

    def call(*arguments, **options):
        if "dst_dir_fd" in options and next(calls) == successes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return function(*arguments, **options)

    return call
