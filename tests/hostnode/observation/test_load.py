"""What observing costs, counted in git processes and watches."""

import errno
import os
import sys
import threading

import pytest

from stead.hostnode.machine import inotify
from stead.hostnode.observation import checkout_job
from stead.hostnode.observation.scheduler import Job, Scheduler
from tests.hostnode.observation.bench import add_worktree, is_watched, watched_inodes
from tests.support.git import commit, git, make_repository, uses_reftable, write
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")


def settled(bench, git_log, *roots, base=None):
    bench.track(*roots, base=base)
    bench.observer.barrier()
    bench.observer.barrier()
    git_log.clear()


@pytest.mark.long
def test_200_worktrees_cost_one_look_each_and_then_only_what_changes(repo, start_bench, git_log):
    tasks = [add_worktree(repo, f"task-{number}") for number in range(200)]
    for task in tasks[:20]:
        commit(task, message=task.name)
    git(repo.parent, "clone", "--quiet", repo, origin := repo.parent / "origin")
    git(repo, "remote", "add", "origin", origin)
    git(repo, "fetch", "--quiet")
    budget = 700 if uses_reftable() else 500  # each worktree's own refs are in one more folder
    (bench := start_bench(watch_budget=budget)).track(*tasks, base="refs/remotes/origin/main")
    until(lambda: len(bench.states) == 200, timeout_s=120)
    assert git_log.whole_scans() == dict.fromkeys(tasks, 1)
    settled(bench, git_log)
    watched = [task for task in tasks if is_watched(task)]
    assert 100 < len(watched) < 200
    assert bench.observer.unwatched_count() == 200 - len(watched)
    assert len(watched_inodes()) <= budget

    bench.observer.barrier()
    assert git_log.whole_scans() == {task: 1 for task in tasks if task not in watched}
    assert len(git_log) == 200 - len(watched)

    git_log.clear()
    commit(origin)
    git(repo, "fetch", "--quiet")
    until(lambda: all(state.behind == 1 for state in bench.states.values()))
    assert git_log.scans() == []
    assert len(git_log) <= 6 + (21 if uses_reftable() else 0)  # without libgit2, one counts for each commit

    git_log.clear()
    git(watched[-1], "commit", "--quiet", "--allow-empty", "--message", "One more")
    until(lambda: bench.states[watched[-1]].unique_commits > 0)
    assert set(git_log.whole_scans()) == {watched[-1]}
    assert len(git_log) <= 8
    assert git_log.most_at_once <= max(3, min(8, os.cpu_count())) + 2


def test_a_barrier_over_watched_worktrees_starts_no_process(repo, bench, git_log):
    settled(bench, git_log, repo, add_worktree(repo, "task"))
    with git_log.of_this_thread() as own:
        bench.observer.barrier()
    assert git_log == own == []


@pytest.mark.parametrize("ignores_case", ["false", "true"])
def test_a_save_asks_git_about_that_file_alone(repo, bench, git_log, ignores_case):
    git(repo, "config", "core.ignoreCase", ignores_case)
    settled(bench, git_log, repo, add_worktree(repo, "task"))
    write(repo, {"src/app.py": "saved\n"})
    assert bench.agreed(repo).dirty
    assert {(root, *paths) for root, paths in git_log.scans()} == {(repo, "src/app.py")}


def test_a_new_setting_for_a_branch_causes_no_scan(repo, bench, git_log):
    settled(bench, git_log, repo, task := add_worktree(repo, "task"))
    git(task, "branch", "--set-upstream-to=main")
    bench.agreed(task)
    assert git_log.scans() == []


def test_an_ignored_folder_is_neither_watched_nor_scanned(repo, bench, git_log):
    write(repo, {"build/old/file": "", ".env": ""})
    settled(bench, git_log, repo)
    watches = watched_inodes()
    write(repo, {f"build/{number % 50}/{number}": "" for number in range(50_000)} | {".env": "KEY=1"})
    bench.observer.barrier()
    assert git_log == []
    assert watched_inodes() == watches
    assert not is_watched(repo / "build")


def test_an_ignored_folder_is_watched_only_as_far_as_it_holds_tracked_files(repo, bench):
    bench.track(repo)
    write(repo, {"build/kept/file": "1\n", "build/cache/file": ""})
    git(repo, "add", "--force", "build/kept/file")
    bench.agreed(repo)
    assert (is_watched(repo / "build/kept"), is_watched(repo / "build/cache")) == (True, False)
    git(repo, "reset", "--quiet")
    bench.agreed(repo)
    assert not is_watched(repo / "build")


def test_committing_in_a_loop_never_meets_a_lock(repo, bench):
    bench.track(repo)
    stop = threading.Event()
    looker = threading.Thread(target=lambda: [bench.observer.barrier() for _ in iter(stop.is_set, True)])
    looker.start()
    try:
        for number in range(60):
            commit(repo, {"README.md": f"{number}\n"})
    finally:
        stop.set()
        looker.join()
    assert bench.agreed(repo).unpushed == 61


def test_a_storm_is_coalesced_and_ends_right(repo, bench, git_log):
    git(repo, "switch", "--quiet", "--create", "large")
    commit(repo, {f"pkg/{number % 100}/{number}": "1\n" for number in range(3000)})
    git(repo, "switch", "--quiet", "main")
    settled(bench, git_log, repo)
    git(repo, "switch", "--quiet", "large")
    assert not bench.agreed(repo).dirty
    assert len(git_log.scans()) < 100
    write(repo, {"pkg/99/99": "1\n2\n"})
    assert bench.agreed(repo).lines_added == 1


def test_a_refresh_does_not_wait_for_a_lock_on_the_index_that_puts_a_storm_off(repo, bench, git_log, monkeypatch):
    monkeypatch.setattr(checkout_job, "_LONGEST_SWITCH_S", 3600)
    settled(bench, git_log, repo)
    (repo / ".git/index.lock").touch()
    write(repo, {f"new-{number}": "1\n" for number in range(100)})
    assert bench.agreed(repo).lines_added == 100


def test_slow_scans_do_not_hold_up_a_save_elsewhere(repo, bench, git_log, tmp_path):
    settled(bench, git_log, repo)
    slow = make_repository(tmp_path / "slow", {"file": "1\n", ".gitattributes": "file filter=slow\n"})
    stuck = [add_worktree(slow, f"slow-{number}") for number in range(10)]
    git(slow, "config", "filter.slow.clean", f"until test -e '{tmp_path}/go'; do sleep 0.05; done; cat")
    try:
        for root in stuck:
            os.utime(root / "file", (1, 1))
        bench.track(*stuck)
        until(lambda: len(git_log.scans()) >= 2)
        write(repo, {"README.md": "saved\n"})
        until(lambda: bench.states[repo].dirty)
    finally:
        (tmp_path / "go").touch()


def test_the_worktree_in_use_takes_the_watches_of_the_one_used_longest_ago(repo, start_bench, git_log):
    first, second, third = (add_worktree(repo, name) for name in ("first", "second", "third"))
    bench = start_bench()
    settled(bench, git_log, first, second)
    budget = len(watched_inodes())
    bench.observer.stop()
    settled(bench := start_bench(watch_budget=budget), git_log, first, second, third)
    for root in (first, second, third):
        bench.observer.touch(str(root))
        bench.observer.barrier()
    assert [is_watched(root) for root in (first, second, third)] == [False, True, True]
    write(first, {"new": "1\n"})
    assert bench.agreed(first).dirty
    bench.observer.untrack(str(second))
    until(lambda: not is_watched(second))


def test_when_the_kernel_refuses_a_watch_the_worktree_is_polled(repo, start_bench, monkeypatch):
    kernel = inotify.open_inotify()
    add_watch = kernel.add_watch

    def refuse_new_folder(path, mask):
        if path.endswith("/new"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return add_watch(path, mask)

    kernel.add_watch = refuse_new_folder
    monkeypatch.setattr(inotify, "open_inotify", lambda: kernel)
    (bench := start_bench()).track(repo)
    for count in (1, 2, 3):
        write(repo, {"new/file": "line\n" * count})
        assert bench.agreed(repo).lines_added == count
    assert not is_watched(repo)


def test_lost_events_are_made_up_for(repo, bench, git_log):
    settled(bench, git_log, repo)
    with bench.losing_events(repo / ".git"):
        commit(repo, {"new/file": "1\n"})
    bench.agreed(repo)
    write(repo, {"new/file": "2\n"})
    assert bench.agreed(repo).dirty


@pytest.mark.parametrize("split_index", ["false", "true"])
def test_polling_refreshes_a_copy_of_the_index_and_leaves_the_users_alone(repo, start_bench, tmp_path, split_index):
    git(repo, "config", "core.splitIndex", split_index)
    commit(repo, {f"pkg/{'long' * 20}{number}": "1\n" for number in range(600)})
    git(repo, "-c", "splitIndex.maxPercentChange=100", "update-index", "--force-write-index")
    write(repo, {".git/hooks/post-index-change": "#!/bin/sh\ntouch .git/hook-ran\n"})
    (repo / ".git/hooks/post-index-change").chmod(0o755)
    os.utime(repo / ".git/index", (1, 1))
    index, names = (repo / ".git/index").read_bytes(), set(os.listdir(repo / ".git"))
    (bench := start_bench(watch_budget=0)).track(repo)
    assert not bench.state(repo).dirty
    (copy,) = (tmp_path / "state/index-copies").iterdir()
    write(repo, {"README.md": "six\ntwo\n"})
    assert bench.state(repo).changed_files == 1
    assert ((repo / ".git/index").read_bytes(), set(os.listdir(repo / ".git"))) == (index, names)
    copy.unlink()
    assert bench.state(repo).changed_files == 1
    commit(repo)
    assert not bench.agreed(repo).dirty


def test_the_lines_of_a_deleted_file_are_counted_again_only_for_new_attributes(repo, bench, git_log):
    commit(repo, {"gone": "one\ntwo\n"})
    (repo / "gone").unlink()
    settled(bench, git_log, repo)
    bench.observer.look_now(str(repo), thorough=True)
    assert git_log.scans() and not any("--numstat" in command for command in git_log)
    assert bench.states[repo].lines_removed == 2
    write(repo, {".gitattributes": "gone -diff\n"})
    bench.observer.barrier()
    assert bench.states[repo].lines_removed == 0


def test_a_base_that_moves_does_not_wake_a_tasks_checkpoints(repo, start_bench, git_log):
    task, bench, news = add_worktree(repo, "task"), start_bench(), []
    bench.track(task, base="refs/heads/main")
    feed = bench.observer.feed(str(task))
    settled(bench, git_log)
    feed.on_news = lambda: news.append(feed.take()[1])
    commit(repo)
    bench.observer.barrier()
    assert (bench.states[task].behind, news) == (1, [])
    write(task, {"new": "1"})
    commit(repo)
    bench.observer.barrier()
    assert "new" in news[0]


def test_jobs_that_are_due_together_are_not_all_weighed_for_each_run():
    weighed = []

    class Counting(Job):
        @property
        def is_heavy(self):
            weighed.append(self)
            return False

        def run(self):
            pass

    scheduler, jobs = Scheduler(), [Counting() for _ in range(200)]
    for job in jobs:
        scheduler.request(job)
    scheduler.start()
    scheduler.settle(jobs)
    scheduler.stop()
    assert len(jobs) <= len(weighed) <= 3 * len(jobs)
