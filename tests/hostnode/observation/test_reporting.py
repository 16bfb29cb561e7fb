"""What the listener hears, and when."""

import os
import shutil
import threading

import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.machine import inotify
from stead.hostnode.observation import watches
from tests.hostnode.observation.bench import add_worktree, with_each_watcher
from tests.support.git import commit, git, write
from tests.support.waiting import until

pytestmark = with_each_watcher
with_and_without_watches = pytest.mark.parametrize("watch_budget", [None, 0])


@with_and_without_watches
def test_changes_arrive_without_being_asked_for(repo, start_bench, watch_budget):
    bench = start_bench(watch_budget=watch_budget, polling=watch_budget == 0)
    bench.track(repo)
    until(lambda: bench.states.get(repo))
    write(repo, {"new/deep/file": "1\n"})
    until(lambda: bench.states[repo].lines_added == 1)
    tip = commit(repo)
    until(lambda: (bench.states[repo].head, bench.states[repo].dirty) == (tip, False))
    until(lambda: bench.branches[repo / ".git"] == {"main": tip})


def test_a_system_without_a_watcher_is_exact_at_a_barrier(repo, start_bench, monkeypatch):
    monkeypatch.setattr(inotify, "open_inotify", lambda: None)
    monkeypatch.setattr(watches, "open_stream_watcher", lambda markers_dir: None)
    (bench := start_bench()).track(repo)
    bench.agreed(repo)
    write(repo, {"README.md": "edited\n"})
    git(repo, "branch", "other")
    assert bench.agreed(repo).dirty
    assert set(bench.branches[repo / ".git"]) == {"main", "other"}


@with_and_without_watches
def test_an_unchanged_state_is_not_reported_again(repo, start_bench, watch_budget):
    (bench := start_bench(watch_budget=watch_budget)).track(repo)
    bench.agreed(repo)
    (repo / "README.md").touch()
    bench.track(repo)
    bench.agreed(repo)
    assert len(bench.reports) == 1


def test_looking_now_waits_for_that_workspace(repo, bench):
    bench.track(repo)
    write(repo, {"new": "1\n"})
    bench.observer.look_now(str(repo))
    assert bench.states[repo].untracked_files == 1


LAYOUT_CHANGES = {
    "add": lambda repo, task: add_worktree(repo, "other"),
    "remove": lambda repo, task: git(repo, "worktree", "remove", task),
    "move": lambda repo, task: git(repo, "worktree", "move", task, task.with_name("moved")),
    "lock": lambda repo, task: git(repo, "worktree", "lock", task),
    "delete by hand": lambda repo, task: shutil.rmtree(task),
    "lose the git file": lambda repo, task: (task / ".git").unlink(),
    "rename an ancestor": lambda repo, task: task.parent.rename(task.parent.with_name("renamed")),
    "lose the repository": lambda repo, task: repo.rename(repo.with_name("renamed")),
}


@with_and_without_watches
@pytest.mark.parametrize("change", LAYOUT_CHANGES)
def test_a_change_of_layout_is_told_before_the_barrier_returns(repo, start_bench, change, watch_budget):
    git(repo, "worktree", "add", "--quiet", task := repo.parent / "disk/task")
    bench, surveys = start_bench(watch_budget=watch_budget), []

    def survey():
        return git(repo, "worktree", "list", "--porcelain", check=False), task.exists()

    bench.on_layout = lambda: surveys.append(survey())
    bench.track(task)
    bench.agreed(task)
    LAYOUT_CHANGES[change](repo, task)
    bench.observer.barrier()
    assert surveys[0] != surveys[-1] == survey()


def test_a_worktree_that_the_listener_finds_is_reported_by_the_same_barrier(repo, bench):
    bench.track(repo)
    bench.agreed(repo)
    task = repo.parent / "task"
    bench.on_layout = lambda: checkout_at(task) and bench.track(task)
    add_worktree(repo, "task")
    assert bench.agreed(task).branch == "task"


@pytest.mark.parametrize("moved", ["app", "task"])
def test_what_went_away_is_unknown_and_is_followed_again_on_its_return(repo, bench, moved):
    bench.track(task := add_worktree(repo, "task"))
    bench.agreed(task)
    (repo.parent / moved).rename(away := repo.parent / "away")
    assert bench.state(task) is None
    assert set(bench.branches[repo / ".git"]) == {"main", "task"}
    away.rename(repo.parent / moved)
    bench.agreed(task)
    write(task, {"src/new": "1\n"})
    assert bench.agreed(task).dirty
    assert commit(task) == bench.agreed(task).head


def test_a_copy_put_in_a_worktrees_place_is_watched_in_its_stead(repo, bench):
    git(repo, "worktree", "add", "--quiet", task := repo.parent / "disk/task")
    bench.track(task)
    bench.agreed(task)
    shutil.copytree(task.parent.rename(repo.parent / "old"), task.parent)
    bench.agreed(task)
    write(task, {"src/new": "1\n"})
    assert bench.agreed(task).dirty


def test_untracking_neither_waits_for_the_listener_nor_lets_another_report_begin(repo, bench):
    entered, released, report = threading.Event(), threading.Event(), bench.on_git_state
    bench.on_git_state = lambda *args: (entered.set(), released.wait(), report(*args))
    bench.track(repo)
    entered.wait()
    write(repo, {"new": "1\n"})
    bench.observer.untrack(str(repo))
    released.set()
    bench.observer.stop()
    assert len(bench.reports) == 1


def test_a_listener_that_failed_is_told_again(repo, bench):
    def fail(*args):
        raise OSError("No space left on device")

    bench.on_git_state = bench.on_branches = fail
    bench.track(repo)
    bench.observer.barrier()
    del bench.on_git_state, bench.on_branches
    bench.agreed(repo)
    assert set(bench.branches[repo / ".git"]) == {"main"}


def test_stopping_does_not_wait_for_a_filter_that_hangs(repo, bench):
    commit(repo, {".gitattributes": "README.md filter=stuck\n"})
    git(repo, "config", "filter.stuck.clean", "touch .git/entered; exec sleep 1000")
    os.utime(repo / "README.md", (1, 1))
    bench.track(repo)
    until((repo / ".git/entered").exists)
    bench.observer.stop()
    assert bench.reports == []


def test_stopping_leaves_no_thread(repo, start_bench):
    before = set(threading.enumerate())
    (bench := start_bench(polling=True)).track(repo)
    bench.stop()
    bench.observer.barrier()
    assert set(threading.enumerate()) <= before
