"""A task's diff and the conflicts among tasks, half a second after a save, beside asking git."""

import json
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from tests.benchmarks.repositories import append_line, commit_changes, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import timed
from tests.support.git import git
from tests.support.review import Task

AFTER_SAVE_S = 0.5
TASKS = 20


def compare_after_saves(bench, work, save, ways, beside, ask_git, git_rounds):
    """Each way gets a save of its own, and must give git's answer."""
    ours, theirs = defaultdict(list), []
    for number in range(bench.rounds):
        for way, ask in ways.items():
            save()
            time.sleep(AFTER_SAVE_S)
            our_s, found = timed(ask)
            ours[way].append(our_s)
            if number < git_rounds:
                their_s, expected = timed(ask_git)
                assert found == expected
                theirs.append(their_s)
    for way, samples in ours.items():
        bench.compare(f"{work}, {way}", samples, beside, theirs)


def diff(bench, repo):
    with Rig(bench, spares=False) as rig:
        task = Task(rig.desk, rig.make(rig.add(repo), "task").id)
        names, base = text_files(task.path, 20), task.mirrored.base
        commit_changes(task.path, [names[:5], names[5:10]])
        for name in names[10:]:
            append_line(task.path / name)
        task.write({f"new{number}.txt": "new\n" for number in range(5)})
        time.sleep(1)
        task.git("status")  # a fresh index, so that git is timed at its best
        rig.rest()

        def added_lines(patch):
            return patch.count(b"\n+one more line\n") + patch.count(b"\n+new\n")

        def ask_git():
            patch = task.git("diff", "--merge-base", base).encode(errors="surrogateescape") + b"\n"
            return added_lines(patch) + len(task.git("ls-files", "--others", "--exclude-standard").split())

        ways = {
            "library": lambda: added_lines(task.patch()),
            "command": lambda: added_lines(rig.command("diff", "task")),
        }
        beside = "`git diff --merge-base` and listing untracked files"
        save = lambda: append_line(task.path / names[-1])  # noqa: E731
        compare_after_saves(bench, "`diff` of 25 files", save, ways, beside, ask_git, bench.rounds)


def conflicts(bench, repo):
    """Each task changes a file of its own, and shares another with three tasks that it conflicts with."""
    with Rig(bench, spares=False) as rig:
        project = rig.add(repo)
        tasks = [Task(rig.desk, rig.make(project, f"task {number}").id) for number in range(TASKS)]
        names = text_files(repo, TASKS + TASKS // 4)
        time.sleep(1)
        for number, task in enumerate(tasks):
            append_line(task.path / names[number])
            with Path(task.path, names[TASKS + number // 4]).open("a") as file:
                file.write(f"task {number}\n")
            task.git("status")
        rig.desk.refresh()
        rig.rest()

        def ask_git():
            commits = {
                task.id: task.git("commit-tree", "-m", "All", "-p", "HEAD", task.added_tree(bench.scratch))
                for task in tasks
            }
            trials = {
                frozenset(pair): git(repo, "merge-tree", "--write-tree", *map(commits.get, pair), check=False)
                for pair in combinations(commits, 2)
            }
            return {pair for pair, said in trials.items() if "CONFLICT" in said}

        def ask_the_command():
            pairs = json.loads(rig.command("conflicts", "--json"))
            return {frozenset((pair["workspace_id"], pair["with"])) for pair in pairs}

        ways = {
            "library": lambda: {
                frozenset((each.workspace_id, each.with_)) for each in rig.desk.review.conflicts().pairs
            },
            "command": ask_the_command,
        }
        beside = "A checkpoint in each, and `merge-tree` of each pair"
        save = lambda: append_line(tasks[0].path / names[TASKS])  # noqa: E731
        compare_after_saves(bench, f"Conflicts among {TASKS} tasks after one save", save, ways, beside, ask_git, 2)
