"""The second watcher: its barrier, and what it does when its streams fail it."""

import os
import resource
import shutil
import sys
import threading
import types

import pytest

from stead.hostnode.machine import inotify
from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.observation.streams import watcher as stream_watcher
from stead.hostnode.observation.streams.tree import Tree
from stead.messages.errors import BadSettings
from tests.hostnode.observation.bench import add_worktree
from tests.support.git import commit, git, write
from tests.support.waiting import until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="this needs inotify")
MUST_SCAN, USER_DROPPED, KERNEL_DROPPED, ROOT_CHANGED, UNMOUNT = 0x1, 0x2, 0x4, 0x20, 0x80


@pytest.fixture
def watcher():
    return "watchdog"


def follow(bench, *roots):
    bench.track(*roots)
    for root in (*roots, *roots):
        bench.agreed(root)


def test_the_watcher_is_chosen_in_the_file_and_the_environment_wins(tmp_path, monkeypatch):
    (tmp_path / "host.toml").write_text('watcher = "watchdog"')
    assert read_host_settings(tmp_path).watcher == "watchdog"
    monkeypatch.setenv("STEAD_WATCHER", "inotify")
    assert read_host_settings(tmp_path).watcher == "inotify"
    monkeypatch.setenv("STEAD_WATCHER", "kqueue")
    with pytest.raises(BadSettings, match="STEAD_WATCHER is 'kqueue'"):
        read_host_settings(tmp_path)
    (tmp_path / "host.toml").write_text("watcher = true")
    with pytest.raises(BadSettings, match='line 1: watcher must be "inotify" or "watchdog"'):
        read_host_settings(tmp_path)


@on_linux
def test_a_barrier_starts_no_process_and_writes_nothing_among_the_users_files(repo, bench, git_log):
    follow(bench, repo, task := add_worktree(repo, "task"))
    spy = inotify.open_inotify()
    for folder in [folder for root in (repo, task) for folder, _, _ in os.walk(root)]:
        spy.add_watch(folder, inotify.CHANGES)
    git_log.clear()
    bench.observer.barrier()
    assert git_log == spy.read(0) == []
    spy.close()


def test_a_barrier_waits_for_events_that_come_late(repo, bench, git_log, monkeypatch):
    follow(bench, repo)
    released, on_change = threading.Event(), Tree.on_change
    monkeypatch.setattr(stream_watcher, "_MARKER_WAIT_S", 60)
    monkeypatch.setattr(Tree, "on_change", lambda *args: (released.wait(), on_change(*args)))
    git_log.clear()
    write(repo, {"src/app.py": "saved\n"})
    threading.Timer(0.2, released.set).start()
    assert bench.agreed(repo).dirty
    assert not git_log.whole_scans()


def test_a_stream_that_goes_deaf_is_replaced_after_a_scan(repo, bench, monkeypatch):
    follow(bench, repo)
    with monkeypatch.context() as patch:
        patch.setattr(Tree, "on_change", lambda *args: None)
        commit(repo, {"new/file": "1\n"})
        write(repo, {"README.md": "edited\n"})
        assert bench.agreed(repo).dirty
    write(repo, {"new/other": "1\n"})
    until(lambda: bench.states[repo].untracked_files == 1)


def test_without_a_place_for_the_marker_a_barrier_scans(repo, bench, tmp_path):
    follow(bench, repo)
    shutil.rmtree(tmp_path / "state/markers")
    (tmp_path / "state/markers").touch()
    for count in (1, 2):
        write(repo, {"new": "line\n" * count})
        assert bench.agreed(repo).lines_added == count


def test_a_root_that_is_deleted_and_made_again_is_followed(repo, bench):
    follow(bench, task := add_worktree(repo, "task"))
    shutil.copytree(task, copy := task.with_name("copy"))
    for count in (1, 2, 3):
        shutil.rmtree(task)
        shutil.copytree(copy, task)
        assert not bench.agreed(task).dirty
        write(task, {"src/new": "line\n" * count})
        until(lambda count=count: bench.states[task] and bench.states[task].lines_added == count)


def test_a_storm_in_an_ignored_folder_neither_causes_a_scan_nor_hides_a_save(repo, bench, git_log):
    commit(repo, {".gitignore": "node_modules/\n"})
    write(repo, {"node_modules/old": ""})
    follow(bench, repo)
    git_log.clear()
    write(repo, {f"node_modules/{number % 50}/{number}": "" for number in range(500)})
    bench.observer.barrier()
    assert git_log == []
    write(repo, {f"node_modules/{number % 500}/lib/{number}": "" for number in range(10_000)} | {"src/new": "1\n"})
    assert bench.agreed(repo).lines_added == 1


def test_a_worktree_in_an_ignored_folder_of_another_is_followed(repo, bench):
    follow(bench, repo)
    git(repo, "worktree", "add", "--quiet", task := repo / "build/trees/task")
    follow(bench, task)
    write(task, {"src/new": "1\n"})
    until(lambda: bench.states[task].dirty)


@on_linux
def test_a_folder_whose_name_is_not_utf8_is_followed(repo, bench):
    follow(bench, repo)
    for count in (1, 2):
        write(repo, {"caf\udce9/\udcff": "line\n" * count})
        assert bench.agreed(repo).lines_added == count


@on_linux
def test_at_the_limit_of_watches_the_worktree_is_polled(repo, start_bench, monkeypatch):
    task = add_worktree(repo, "task")
    monkeypatch.setattr(inotify, "default_budget", lambda: 100)
    follow(bench := start_bench(), task)
    assert bench.observer.unwatched_count() == 0
    for count in (1, 2):
        write(task, {f"new/{number}/file": "line\n" * count for number in range(100)})
        assert bench.agreed(task).lines_added == 100 * count
    assert bench.observer.unwatched_count() == 1


class ScriptedStream:
    """Stands in for watchdog's native stream, which exists only on macOS. It tells what the test has it tell."""

    running = []
    refuses = False

    def __init__(self, paths, latency):
        self.paths, self._stopped = paths, threading.Event()

    def run(self, callback, started):
        if self.refuses:
            raise SystemError("Cannot start fsevents stream.")
        self._callback = callback
        self.running.append(self)
        started()
        self._stopped.wait()
        self.running.remove(self)

    def stop(self):
        self._stopped.set()

    def tell(self, path, flags=0):
        self._callback([str(path)], [None], [flags], [1])


@pytest.fixture
def fsevents(monkeypatch):
    """Tells the streams above a path of an event. Markers come back by themselves."""

    def tell(path, flags=0, spelled=None):
        for stream in list(ScriptedStream.running):
            if any(path.is_relative_to(root) for root in stream.paths):
                stream.tell(path if spelled is None else spelled, flags)

    def reaches(tree, marker, timeout_s, reaches=Tree.reaches):
        tree.stream._native.tell(f"{tree.stream._native.paths[1]}/{marker}")
        return reaches(tree, marker, timeout_s)

    monkeypatch.setitem(sys.modules, "_watchdog_fsevents", types.SimpleNamespace(Stream=ScriptedStream))
    from stead.hostnode.observation.streams import macos

    def get_path(descriptor, command, room):
        return os.fsencode(os.readlink(f"/proc/self/fd/{descriptor}")).ljust(len(room), b"\0")

    monkeypatch.setattr(macos, "fcntl", types.SimpleNamespace(fcntl=get_path))
    monkeypatch.setattr(resource, "setrlimit", lambda *args: None)
    monkeypatch.setattr(stream_watcher, "_open_system", macos.MacStreams)
    monkeypatch.setattr(Tree, "reaches", reaches)
    return tell


@on_linux
@pytest.mark.parametrize("flags", [MUST_SCAN, MUST_SCAN | USER_DROPPED, KERNEL_DROPPED, ROOT_CHANGED, UNMOUNT])
def test_each_sign_of_lost_fsevents_causes_a_scan(repo, fsevents, bench, flags):
    follow(bench, task := add_worktree(repo, "task"))
    write(task, {"src/new": "1\n"})
    assert not bench.state(task).dirty
    fsevents(task, flags)
    assert bench.agreed(task).dirty
    write(task, {"src/new": "1\n2\n"})
    fsevents(task / "src/new")
    assert bench.agreed(task).lines_added == 2


@on_linux
@pytest.mark.parametrize("spelling", ["{root}/SRC/new", "/System/Volumes/Data{root}/src/new", ""])
def test_an_fsevent_that_is_spelled_otherwise_is_not_missed(repo, fsevents, bench, spelling):
    follow(bench, repo)
    write(repo, {"src/new": "1\n"})
    fsevents(repo / "src/new", spelled=spelling.format(root=repo))
    assert bench.agreed(repo).dirty


@on_linux
def test_a_name_that_git_composes_is_not_missed(repo, fsevents, bench):
    git(repo, "config", "core.precomposeUnicode", "true")
    follow(bench, repo)
    write(repo, {"caf\u00e9": "1\n"})
    fsevents(repo / "cafe\u0301")
    assert bench.agreed(repo).dirty


@on_linux
@pytest.mark.parametrize("name", ["README.md", "untracked"])
def test_a_name_in_another_case_is_not_missed(repo, fsevents, bench, name):
    git(repo, "config", "core.ignoreCase", "true")
    write(repo, {"untracked": ""})
    follow(bench, repo)
    write(repo, {name: "1\n2\n3\n"})
    fsevents(repo / name.swapcase())
    assert bench.agreed(repo).lines_added == 3


@on_linux
def test_when_fsevents_refuses_a_stream_the_worktree_is_polled(repo, fsevents, bench, monkeypatch):
    monkeypatch.setattr(ScriptedStream, "refuses", True)
    follow(bench, repo)
    write(repo, {"src/new": "1\n"})
    assert bench.agreed(repo).dirty
    assert bench.observer.unwatched_count() == 1
