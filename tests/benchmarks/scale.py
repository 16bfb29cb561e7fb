"""A host with very many worktrees, and one in a storm of changes."""

import itertools
import os
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

from stead.messages.protocol import Hello
from tests.benchmarks.observing import ASKING, ask_git, populate, refresh_and_list, save_until_mirrored
from tests.benchmarks.repositories import append_line, commit_changes, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, seconds, timed
from tests.support.git import commit, git, write

IDLE_S = 60


class GitCounter:
    """Counts the git commands of a host that is started while it is on PATH, and not those of the benchmark."""

    def __init__(self, folder):
        self._log = folder / "commands"
        counting = f'[ $PPID = {os.getpid()} ] || echo "$*" >>{shlex.quote(str(self._log))}'
        script = f'#!/bin/sh\n{counting}\nexec {shutil.which("git")} "$@"\n'
        write(folder, {"git": script, "commands": ""})
        (folder / "git").chmod(0o755)
        self._folder = folder

    def on_path(self):
        """It must stay there, since a local host takes over the environment of whoever calls it."""
        return patch.dict(os.environ, PATH=f"{self._folder}:{os.environ['PATH']}")

    def take(self):
        commands = self._log.read_text().splitlines()
        self._log.write_text("")
        return commands


def many_worktrees(bench, repo):
    count, names = bench.worktrees or 200, text_files(repo, 11)
    with Rig(bench, spares=False) as rig:
        project = rig.add(repo)
        made = populate(rig, project, 5)
        with_five = [save_until_mirrored(rig, made[-1], name) for name in names if not rig.rest()]
        made += populate(rig, project, count - 5, first=5)
        with_all = [save_until_mirrored(rig, made[-1], name) for name in names if not rig.rest()]
        bench.compare(f"One file saved, {count} worktrees", with_all, "with 5", with_five)

        cpu_s = rig.cpu_s()
        time.sleep(IDLE_S)
        bench.note(f"Idle CPU, {count} worktrees", f"{(rig.cpu_s() - cpu_s) / IDLE_S:.2%} of a core")
        bench.note("Idle memory", f"{rig.host.memory_info().rss / 1e6:.0f} MB")

        for workspace in made:
            append_line(Path(workspace.path, names[0]))
        our_s, found = timed(refresh_and_list, rig.desk)
        their_s, expected = timed(ask_git, [workspace.path for workspace in made])
        assert found == expected
        bench.compare("`refresh()` after a save in each", [our_s], f"{ASKING} in each", [their_s])
        rig.rest()
        bench.compare("`refresh()` with nothing changed", [seconds(rig.desk.refresh)], "those in each", [their_s])
        counter = GitCounter(bench.scratch / "counter")
        with counter.on_path():
            count_commands(bench, rig, repo, made[-1], counter)


def count_commands(bench, rig, repo, workspace, counter):
    rig.stop_host()
    rig.wait_for(lambda: not rig.desk.hosts.get(rig.name).reachable)
    started = time.perf_counter()
    rig.start_host()
    bench.time("A request while the host starts", [seconds(rig.desk.hosts.call, rig.name, Hello()) for _ in range(21)])
    rig.wait_for(lambda: all(each.git for each in rig.desk.workspaces.list()))
    bench.time("Host start, until all is known", [time.perf_counter() - started])
    rig.rest()
    bench.note("Its `git status` runs", str(sum(" status " in command for command in counter.take())))
    head = commit(workspace.path)
    rig.wait_for(lambda: rig.desk.workspaces.get(workspace.id).git.head == head)
    rig.rest()
    bench.note("Git commands after a commit", str(len(counter.take())))
    git(repo, "fetch", "--quiet", ".", f"{head}:refs/remotes/upstream/news")
    rig.wait_for(lambda: rig.desk.workspaces.get(workspace.id).git.unpushed == 0)
    rig.rest()
    bench.note("Git commands after a fetch", str(len(counter.take())))


def storm(bench, repo):
    names = text_files(repo, 10_000)
    git(repo, "switch", "--quiet", "--create", "storm")
    head = commit_changes(repo, [names])
    git(repo, "switch", "--quiet", "-")
    with Rig(bench, spares=False) as rig, ThreadPoolExecutor(1) as pool:
        stormy, calm = populate(rig, rig.add(repo), 2)
        git(stormy.path, "restore", ".")
        rig.desk.refresh()

        def switch():
            git(stormy.path, "switch", "--quiet", "storm")
            return seconds(rig.wait_for, lambda: (git := state(rig, stormy)).head == head and not git.dirty)

        def install():
            write(stormy.path, {f"packages/p{n % 500}/f{n}.js": "line\n" for n in range(10_000)})
            return seconds(rig.wait_for, lambda: state(rig, stormy).lines_added == 10_000)

        for label, weather in ((f"a switch of {len(names):,} files", switch), ("10,000 new files", install)):
            rig.rest()
            cpu_s, raging, saves, answers = rig.cpu_s(), pool.submit(weather), [], []
            for name in itertools.cycle(names[:20]):
                saves.append(save_until_mirrored(rig, calm, name))
                answers.append(seconds(rig.desk.hosts.call, rig.name, Hello()))
                if raging.done():
                    break
                time.sleep(0.05)
            bench.time(f"Mirror right after {label}", [raging.result()])
            bench.note("Slowest save elsewhere, and request", f"{duration(max(saves))}, {duration(max(answers))}")
            bench.note("Host CPU meanwhile", duration(rig.cpu_s() - cpu_s))


def state(rig, workspace):
    return rig.desk.workspaces.get(workspace.id).git
