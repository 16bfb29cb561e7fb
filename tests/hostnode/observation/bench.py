"""An observer with a listener that remembers, and a record of the git processes that it starts."""

import os
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from stead.actors.clock import SystemClock
from stead.actors.periodic import Periodic
from stead.actors.router import Router
from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.observation.observer import Observer
from tests.hostnode.observation.oracle import state_by_git
from tests.support.git import git

with_each_watcher = pytest.mark.parametrize("watcher", ["inotify"] * (sys.platform == "linux") + ["watchdog"])


class Bench:
    """A workspace's id is its path, and a repository's is its common folder."""

    def __init__(self, state_dir, watcher, *, polling=False, **options):
        self.states, self.problems, self.branches, self.bases = {}, {}, {}, {}
        self.reports = []
        self.on_layout = lambda: None
        self.observer = Observer(state_dir, self, watcher, **options)
        self.observer.start()
        self.clock = SystemClock()
        self.router = Router(self.clock)
        for poller in self.observer.pollers if polling else ():
            Periodic(self.clock, self.router, poller.key, poller.run, poller.rest_s).start()

    def stop(self):
        self.observer.stop()
        self.router.close()
        self.clock.close()

    def on_git_state(self, workspace_id, state, problem):
        self.problems[Path(workspace_id)] = problem
        self.states[Path(workspace_id)] = state
        self.reports.append((Path(workspace_id), state))

    def on_layout_changed(self, repository_id):
        self.on_layout()

    def on_branches(self, repository_id, branches):
        self.branches[Path(repository_id)] = branches

    def track(self, *roots, base=None):
        for root in roots:
            checkout = checkout_at(root)
            self.bases[root] = base
            self.observer.track_repository(str(checkout.common_dir), checkout.common_dir)
            self.observer.track(str(root), str(checkout.common_dir), checkout, base)

    def state(self, root):
        self.observer.barrier()
        return self.states[root]

    def agreed(self, root):
        """The state after a barrier, which must be what git says."""
        observed, expected = self.state(root), state_by_git(root, self.bases[root])
        assert observed == expected, f"{root.name} {self.problems[root]}\n{observed} but git says\n{expected}"
        return observed

    @contextmanager
    def holding_events(self):
        watches = self.observer._watches
        with watches._lock, watches._kernel._system.reader._lock if "watchdog" in watches.source else nullcontext():
            yield

    @contextmanager
    def losing_events(self, watched_folder):
        """Fills the kernel's queue while nobody reads it, so that it drops what happens in the block."""
        with self.holding_events():
            files = [watched_folder / name for name in ("flood-a", "flood-b")]
            for file in files:
                file.touch()
            for count in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
                os.utime(files[count % 2])
            for file in files:
                file.unlink()
            yield


class GitLog(list):
    """The commands of every thread but the test's own."""

    def __init__(self, monkeypatch):
        self.own, test_thread = [], threading.current_thread()
        self.most_at_once, started, log = 0, [], self

        class Recorded(subprocess.Popen):
            def __init__(self, command, **options):
                super().__init__(command, **options)
                if threading.current_thread() is test_thread:
                    log.own.append(command)
                else:
                    log.append([str(word) for word in command])
                    started.append(self)
                    log.most_at_once = max(log.most_at_once, sum(each.returncode is None for each in started[:]))

        monkeypatch.setattr(subprocess, "Popen", Recorded)

    @contextmanager
    def of_this_thread(self):
        self.own = []
        yield self.own
        self.own = []

    def scans(self):
        """Each as its checkout and the paths that it was limited to."""
        return [(Path(words[2]), words[words.index("--") + 1 :]) for words in self if "status" in words]

    def whole_scans(self):
        return Counter(root for root, paths in self.scans() if not paths)


def add_worktree(repo, name, *args):
    path = repo.parent / name
    git(repo, "worktree", "add", "--quiet", "-b", name, path, *args)
    return path


def watched_inodes():
    """What the kernel says this process watches."""
    lines = []
    for entry in Path("/proc/self/fdinfo").iterdir():
        with suppress(OSError):
            lines += entry.read_text().splitlines()
    return {int(line.split()[2].removeprefix("ino:"), 16) for line in lines if line.startswith("inotify ")}


def is_watched(folder):
    return folder.stat().st_ino in watched_inodes()
