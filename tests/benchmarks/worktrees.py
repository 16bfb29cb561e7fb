"""Creating and deleting."""

import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks import hasty_host
from tests.benchmarks.repositories import commit_changes, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds, timed
from tests.support.git import git
from tests.support.trash_host import each_file_of
from tests.support.waiting import until

ADD = "`git worktree add`"


def git_add(repo, name):
    os.sync()
    return seconds(git, repo, "worktree", "add", "--quiet", "-b", name, repo.parent / "by-git" / name)


def git_remove(repo, name):
    os.sync()
    return seconds(git, repo, "worktree", "remove", repo.parent / "by-git" / name)


def check_and_discard(repo, path, status):
    assert status == "ready" and git(path, "rev-parse", "HEAD") == git(repo, "rev-parse", "HEAD")
    assert git(path, "status", "--porcelain") == "" and git(path, "write-tree") == git(repo, "rev-parse", "HEAD^{tree}")
    git(repo, "worktree", "remove", path)


def disk_bytes(*paths):
    return 1024 * int(subprocess.check_output(["du", "-skc", *paths]).split()[-2])


def create(bench, repo):
    samples = {"git": [], "spare": [], "moved": [], "command": [], "background": []}
    names = text_files(repo, 100)
    with Rig(bench) as rig:
        project = rig.add(repo)
        rig.wait_for_spare()
        for number in range(bench.rounds):
            samples["git"].append(git_add(repo, f"git-{number}"))
            git_remove(repo, f"git-{number}")
            for way in ("spare", "command", "moved"):
                if way == "moved":
                    commit_changes(repo, [names[start::20] for start in range(20)])
                rig.rest()
                cpu_s = rig.cpu_s()
                if way == "command":
                    took_s, printed = timed(rig.command, "new", f"{way} {number}", "--project", project.name, "--json")
                    made = rig.desk.workspaces.get(json.loads(printed)["id"])
                else:
                    took_s, made = timed(rig.make, project, f"{way} {number}")
                samples[way].append(took_s)
                rig.wait_for_spare()
                samples["background"].append(rig.cpu_s() - cpu_s)
                check_and_discard(repo, made.path, made.status)
        spare_bytes = disk_bytes(rig.host_home / "spares")
    bench.compare("Create with a spare", samples["spare"], ADD, samples["git"])
    bench.compare("The same, base 20 commits on", samples["moved"], ADD, samples["git"])
    bench.compare("`stead new` with a spare", samples["command"], ADD, samples["git"])
    bench.time("CPU of a create and the next spare", samples["background"])
    bench.note("Disk for a spare", f"{spare_bytes / 1e6:.0f} MB")


def create_cold(bench, repo):
    ours, theirs, our_tens, their_tens = [], [], [], []
    with Rig(bench, spares=False) as rig, ThreadPoolExecutor(10) as pool:
        project = rig.add(repo)
        for number in range(bench.rounds):
            rig.rest()
            theirs.append(git_add(repo, f"git-{number}"))
            rig.rest()
            took_s, made = timed(rig.make, project, f"one {number}")
            ours.append(took_s)
            git_remove(repo, f"git-{number}")
            check_and_discard(repo, made.path, made.status)
        for number in range(max(1, bench.rounds // 3)):
            names = [f"ten-{number}-{each}" for each in range(10)]
            rig.rest()
            their_tens.append(sum(git_add(repo, f"git-{name}") for name in names))
            rig.rest()
            took_s, ten = timed(lambda all_names: list(pool.map(partial(rig.make, project), all_names)), names)
            our_tens.append(took_s)
            for name, made in zip(names, ten, strict=True):
                git_remove(repo, f"git-{name}")
                check_and_discard(repo, made.path, made.status)
    bench.compare("Create without a spare", ours, ADD, theirs)
    bench.compare("10 at once, without a spare", our_tens, f"10 of {ADD}", their_tens)


def delete(bench, repo):
    ours, theirs, by_command = [], [], []
    with Rig(bench, spares=False) as rig:
        project = rig.add(repo)
        for number in range(bench.rounds):
            git_add(repo, f"git-{number}")
            made, other = rig.make(project, f"task {number}"), rig.make(project, f"command {number}")
            # A checkout's files are as new as its index, and git reads all such files until it has seen them again.
            time.sleep(1)
            git(repo.parent / "by-git" / f"git-{number}", "status")
            rig.rest()
            theirs.append(git_remove(repo, f"git-{number}"))
            rig.rest()
            ours.append(seconds(delete_until_confirmed, rig, made))
            rig.rest()
            by_command.append(seconds(rig.command, "rm", other.id))
            for gone in (made, other):
                assert not Path(gone.path).exists() and gone.path not in git(repo, "worktree", "list")
            rig.command("trash", "empty", "--yes")
        bench.compare("Delete", ours, "`git worktree remove`", theirs)
        bench.compare("`stead rm`", by_command, "`git worktree remove`", theirs)


def delete_until_confirmed(rig, workspace):
    rig.desk.tasks.delete(workspace.tasks[0].id)
    rig.wait_for(lambda: rig.desk.workspaces.get(workspace.id) is None)


def compaction(bench, repo):
    """With a shorter quiet period. A user's host does the same work, and only waits longer between its parts."""
    samples = {name: [] for name in ("git", "parallel", "git CPU", "CPU", "spare", "cold")}
    with Rig(bench, host_command=[sys.executable, "-m", hasty_host.__name__]) as rig:
        project = rig.add(repo)
        rig.wait_for_spare()
        for number in range(bench.rounds):
            add_s, cpu_s = add_and_remove_by_git(repo, f"git-{number}")
            samples["git"].append(add_s)
            samples["git CPU"].append(cpu_s)
            rig.rest()
            cpu_s = rig.cpu_s()
            made = rig.make(project, f"compacted {number}")
            rig.wait_for_spare()
            before, full_bytes = fingerprint(made.path), disk_bytes(made.path)
            item = delete_until_compacted(rig, made)
            samples["CPU"].append(rig.cpu_s() - cpu_s)
            samples["spare"].append(restore_and_check(rig, repo, item, before))
            rig.wait_for_spare()
        both = f"{ADD} and `remove`"
        bench.compare("CPU of a create, a delete and their background work", samples["CPU"], both, samples["git CPU"])
        bench.compare("Restore after compaction", samples["spare"], ADD, samples["git"])
        rig.stop_host()
        os.environ["STEAD_SPARES"] = "0"
        rig.start_host()
        until(lambda: not any(rig.host_home.glob("spares/*")), 600)
        for number in range(bench.rounds):
            os.sync()
            samples["parallel"].append(
                seconds(git, repo, "-c", "checkout.workers=0", "worktree", "add", "-qd", repo.parent / "by-git/all")
            )
            git_remove(repo, "all")
            made = rig.make(project, f"cold {number}")
            before = fingerprint(made.path)
            samples["cold"].append(restore_and_check(rig, repo, delete_until_compacted(rig, made), before))
    bench.compare("The same, without a spare", samples["cold"], f"{ADD} on every core", samples["parallel"])
    bench.note("Held after compaction", f"{item.bytes / 1e6:.1f} MB, {item.bytes / full_bytes:.2%}")


def add_and_remove_by_git(repo, name):
    """The time of the add, and the CPU of both. The status between them is not counted, and speeds the remove up."""
    began_s = children_cpu_s()
    add_s = git_add(repo, name)
    cpu_s = children_cpu_s() - began_s
    time.sleep(1)
    git(repo.parent / "by-git" / name, "status")
    began_s = children_cpu_s()
    git_remove(repo, name)
    return add_s, cpu_s + children_cpu_s() - began_s


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def delete_until_compacted(rig, workspace):
    delete_until_confirmed(rig, workspace)
    (item,) = rig.wait_for(lambda: [each for each in rig.desk.trash.list() if each.compacted])
    rig.rest()
    return item


def restore_and_check(rig, repo, item, before):
    took_s, restored = timed(rig.desk.trash.restore, item.id)
    back = restored.workspace
    assert git(back.path, "diff-files") == "", "git would read the files again"
    assert fingerprint(back.path) == before
    check_and_discard(repo, back.path, back.status)
    return took_s


def fingerprint(folder):
    """Of every name, mode, time and byte."""
    return {name: hash(details) for name, details in each_file_of(folder)}
