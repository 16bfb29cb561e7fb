"""Every command as a whole process, with few workspaces and with very many."""

from collections import defaultdict

from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds
from tests.support.git import make_repository

WORKTREES_IN_A_REPOSITORY = 100
SCRIPT = [
    "--version",
    "ls",
    "ls --cached",
    "ls --json",
    "new timed --project app0",
    "show timed",
    "path timed",
    "path task-0",
    "run timed --detach -- true",
    "ps",
    "task ls",
    "task status timed review",
    "rm timed --delete-branch",
    "trash",
    "restore timed",
    "rm timed --delete-branch --yes",
    "trash empty --yes",
    "project ls",
    "branch ls",
    "host ls",
    "conversation ls",
    "automation ls",
    "sync",
    "doctor",
    "complete bash stead%show%t t",
]
SLOW = ["du", "clean --dry-run"]


def every_command(bench):
    few, many = 5, bench.worktrees or 5000
    with Rig(bench, spares=False) as rig:
        samples, project = {}, None
        for number in range(many):
            if number % WORKTREES_IN_A_REPOSITORY == 0:
                project = rig.add(make_repository(bench.scratch / f"app{number // WORKTREES_IN_A_REPOSITORY}"))
            rig.desk.tasks.create(project.id, f"task {number}")
            if number + 1 in (few, many):
                samples[number + 1] = time_commands(rig)
    for line in (*SCRIPT, *SLOW):
        bench.compare(
            f"`stead {line.replace('%', ' ')}`, {many:,} workspaces",
            samples[many][line],
            f"with {few}",
            samples[few][line],
        )


def time_commands(rig):
    samples = defaultdict(list)
    rig.rest()
    for line in SCRIPT * 3 + SLOW:
        samples[line].append(seconds(rig.command, *(word.replace("%", " ") for word in line.split())))
    return samples
