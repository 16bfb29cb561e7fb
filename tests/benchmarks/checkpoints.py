"""What a checkpoint takes, beside making one with git, and what all of them cost over time."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tests.benchmarks.observing import populate
from tests.benchmarks.repositories import append_line, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, timed
from tests.support.git import git
from tests.support.waiting import until

USUAL = "Copy the index, `add -A`, `write-tree`, `commit-tree`"
SAVES_AN_HOUR = 120  # in each task
STORM_FILES = 200_000


def usual_checkpoint(path, index, copy):
    def run(*args):
        environment = os.environ | {"GIT_INDEX_FILE": str(copy)}
        return subprocess.check_output(["git", "-C", path, *args], env=environment, text=True).strip()

    shutil.copy2(index, copy)
    run("add", "-A")
    return run("commit-tree", run("write-tree"), "-p", "HEAD", "-m", "Checkpoint")


def after_one_save(bench, repo):
    with Rig(bench, spares=False) as rig:
        (workspace,) = populate(rig, rig.add(repo), 1)
        index = Path(git(workspace.path, "rev-parse", "--absolute-git-dir"), "index")
        take = rig.desk.checkpoints.take
        ways = {"": lambda: take(workspace.id), ", `stead checkpoint`": lambda: rig.command("checkpoint", workspace.id)}
        for way, act in ways.items():
            ours, theirs = [], []
            for name in text_files(repo, 15):
                take(workspace.id)
                rig.rest(for_s=0.2)
                append_line(Path(workspace.path, name))
                time.sleep(0.5)
                taken_s = timed(act)[0]
                (newest,) = rig.desk.checkpoints.history(workspace.id, limit=1)
                assert newest.changed.paths == [name]
                if newest.cause == "manual":  # on a busy machine, the pause may have ended first and left it no work
                    ours.append(taken_s)
                rig.rest(for_s=0.2)
                theirs.append(timed(usual_checkpoint, workspace.path, index, bench.scratch / "index")[0])
            bench.compare(f"Checkpoint after one save{way}", ours, USUAL, theirs)


def an_hour_of_edits(bench, repo):
    """Each save gets its checkpoint at once, in place of the pause. Every tenth is committed."""
    count = bench.worktrees or 20
    with Rig(bench, spares=False) as rig:
        made, names = populate(rig, rig.add(repo), count), text_files(repo, 25)
        began_s = rig.cpu_s()
        for number in range(SAVES_AN_HOUR):
            for workspace in made:
                append_line(Path(workspace.path, name := names[number % len(names)]))
                assert name in rig.desk.checkpoints.take(workspace.id).changed.paths
                if number % 10 == 9:
                    git(workspace.path, "commit", "--quiet", "--all", "--message", "Step")
        rig.rest()
        used_s, work = rig.cpu_s() - began_s, f"{SAVES_AN_HOUR} saves in each of {count} tasks"
        bench.note(
            f"{work}: the host's CPU, for all that it does", f"{duration(used_s)}, {used_s / 36:.1f}% of an hour"
        )
        bench.note(f"{work}: disk for checkpoints", _disk(rig))
        began_s = rig.cpu_s()
        time.sleep(20)
        bench.note("Idle afterwards", f"{(rig.cpu_s() - began_s) / 20:.2%} of a core")


def storm(bench, repo):
    with Rig(bench, spares=False) as rig:
        (workspace,) = populate(rig, rig.add(repo), 1)
        began, began_s, told_at = time.monotonic(), rig.cpu_s(), None

        def problem():
            return rig.desk.workspaces.get(workspace.id).checkpoint_problem

        for folder in range(STORM_FILES // 1000):
            Path(workspace.path, f"output/{folder}").mkdir(parents=True)
            for file in range(1000):
                Path(workspace.path, f"output/{folder}/{file}").write_text(f"{folder} {file}\n")
            told_at = told_at or (problem() and time.monotonic())
        written_at = time.monotonic()
        assert "untracked files" in until(problem, 600)
        bench.time(f"Writing {STORM_FILES:,} untracked files", [written_at - began])
        bench.time(
            "From the first of those until the workspace names the limit", [(told_at or time.monotonic()) - began]
        )
        rig.desk.checkpoints.take(workspace.id)
        rig.rest(for_s=2.5)
        bench.note("The host's CPU, for all that it does", duration(rig.cpu_s() - began_s))
        bench.note("Disk for checkpoints", _disk(rig))
        samples = []
        for name in text_files(repo, 5):
            append_line(Path(workspace.path, name))
            time.sleep(0.5)
            taken_s, taken = timed(rig.desk.checkpoints.take, workspace.id)
            assert taken.changed.paths == [name]
            assert "output/" in taken.warning
            samples.append(taken_s)
        bench.time("Checkpoint after one save beside them", samples)


def _disk(rig):
    (use,) = rig.desk.housekeeping.disk_use(host=rig.name).hosts
    return f"{use.checkpoint_bytes / 1e6:.1f} MB"
