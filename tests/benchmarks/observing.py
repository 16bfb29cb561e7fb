"""How soon the mirror knows, beside asking git."""

import json
import os
import time
from pathlib import Path

from tests.benchmarks.repositories import append_line, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds, timed
from tests.support.git import git

ASKING = "`git status` and `git diff --numstat HEAD`"


def ask_git(paths):
    """Returns the lines added in all."""
    added = 0
    for path in paths:
        git(path, "status", "--porcelain")
        added += sum(int(line.split()[0]) for line in git(path, "diff", "--numstat", "HEAD").splitlines())
    return added


def populate(rig, project, count, first=0):
    """Each gets one changed file, and git a fresh index, so that it is timed at its best."""
    made = [rig.make(project, f"task {number}") for number in range(first, first + count)]
    (name,) = text_files(Path(made[0].path), 1)
    time.sleep(1)
    for workspace in made:
        append_line(Path(workspace.path, name))
    ask_git(workspace.path for workspace in made)
    rig.desk.refresh()
    rig.rest()
    return made


def save_until_mirrored(rig, workspace, name):
    def lines():
        return rig.desk.workspaces.get(workspace.id).git.lines_added

    before = lines()
    started = time.perf_counter()
    append_line(Path(workspace.path, name))
    rig.wait_for(lambda: lines() == before + 1)
    return time.perf_counter() - started


def refresh_and_list(desk):
    desk.refresh()
    return sum(workspace.git.lines_added for workspace in desk.workspaces.list())


def save_and_refresh(bench, repo):
    ours, theirs, through = [], [], f", through {bench.watcher}" if bench.watcher else ""
    os.environ["STEAD_WATCHER"] = bench.watcher or ""
    with Rig(bench, spares=False) as rig:
        made = populate(rig, rig.add(repo), 5)
        paths = [workspace.path for workspace in made]
        (watching,) = (each for each in rig.desk.housekeeping.doctor() if each.check == "watching")
        assert f"is watched, through {bench.watcher or ''}" in watching.message
        for name in text_files(repo, 21):
            rig.rest(for_s=0.2)
            ours.append(save_until_mirrored(rig, made[0], name))
            rig.rest(for_s=0.2)
            theirs.append(seconds(ask_git, paths[:1]))
        bench.compare(f"One file saved, until mirrored{through}", ours, ASKING, theirs)
        ours, theirs = [], []
        for _ in range(15):
            their_s, expected = timed(ask_git, paths)
            rig.rest(for_s=0.2)
            our_s, found = timed(refresh_and_list, rig.desk)
            assert found == expected
            ours.append(our_s)
            theirs.append(their_s)
        bench.compare(f"`refresh()` and list, 5 worktrees{through}", ours, "those in each", theirs)


def list_as_a_process(bench, repo):
    ours, theirs, count = [], [], bench.worktrees or 50
    with Rig(bench, spares=False) as rig:
        paths = [workspace.path for workspace in populate(rig, rig.add(repo), count)]
        for _ in range(bench.rounds):
            their_s, expected = timed(ask_git, paths)
            rig.rest()
            our_s, table = timed(rig.command, "ls")
            assert table.count(b"+1 -0") == count == expected
            ours.append(our_s)
            theirs.append(their_s)
        assert sum(each["git"]["lines_added"] for each in json.loads(rig.command("ls", "--json"))) == count
    bench.compare(f"`stead ls`, {count} worktrees", ours, f"{ASKING} in each", theirs)


def list_beside_a_large_file(bench, repo):
    samples, megabyte = [], b"a line of text.\n" * (1 << 16)
    with Rig(bench, spares=False) as rig:
        workspace = rig.make(rig.add(repo), "task")
        (name,) = text_files(Path(workspace.path), 1)
        for megabytes in (2048, *[1] * (bench.rounds - 1)):
            with Path(workspace.path, name).open("ab") as file:
                file.writelines([megabyte] * megabytes)
            our_s, table = timed(rig.command, "ls")
            assert b"changed" in table
            assert rig.desk.workspaces.get(workspace.id).git.changed_files == 1
            samples.append(our_s)
    bench.time("`stead ls` after a tracked file grew to 2 GB", samples)
    bench.time("The slowest of those", [max(samples)])
