"""Times Stead in turns with plain git, checks each result, and prints a Markdown table."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks import (
    attention,
    checkpoints,
    commands,
    dashboard,
    landing,
    moving,
    observing,
    protocol,
    ready,
    repositories,
    review,
    scale,
    streams,
    tenfold,
    terminals,
    transfers,
    work,
    worktrees,
)
from tests.benchmarks.timing import Bench
from tests.support.git import sealed_environment

PER_REPOSITORY = {
    "create": worktrees.create,
    "cold": worktrees.create_cold,
    "ready": ready.time_to_ready,
    "delete": worktrees.delete,
    "land": landing.land,
    "clone": transfers.first_clone,
    "move": moving.move,
    "compaction": worktrees.compaction,
    "observe": observing.save_and_refresh,
    "ls": observing.list_as_a_process,
    "large": observing.list_beside_a_large_file,
    "diff": review.diff,
    "conflicts": review.conflicts,
    "storm": scale.storm,
    "checkpoint": checkpoints.after_one_save,
    "checkpoint-hour": checkpoints.an_hour_of_edits,
    "checkpoint-storm": checkpoints.storm,
    "idle": scale.many_worktrees,
}
GENERAL = {
    "request": protocol.requests,
    "streams": streams.forwarded_ports,
    "snapshot": protocol.snapshot,
    "fleet": protocol.many_hosts,
    "sweep": protocol.sweep,
    "processes": work.processes,
    "terminals": terminals.terminals,
    "conversations": work.conversations,
    "attention": attention.bell_until_mirrored,
    "dashboard": dashboard.under_load,
    "commands": commands.every_command,
    **tenfold.SUITES,
}
BY_NAME_ONLY = ("checkpoint-hour", "checkpoint-storm", "ready", "compaction", "large", "storm", "idle", "commands")


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    suites = [*PER_REPOSITORY, *GENERAL]
    by_name = f"{', '.join(BY_NAME_ONLY)} and tenfold, which is every tenfold-PART, run only by name"
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(suites)}; {by_name}")
    parser.add_argument("--repo", action="append", help="a path, `small` or `history` (default: those two)")
    parser.add_argument("--link", action="append", choices=["local", "nats"], help="default: both")
    parser.add_argument("--rounds", type=int, default=7, help="for work that checks out a tree")
    parser.add_argument("--worktrees", type=int, help="for ls (50), idle (200) and commands (5000)")
    parser.add_argument("--watcher", choices=["inotify", "watchdog"], help="for observe (default: this system's)")
    options = parser.parse_args()
    named = [suite for name in options.suites for suite in (tenfold.SUITES if name == "tenfold" else [name])]
    if unknown := set(named) - set(suites):
        parser.error(f"unknown suites: {', '.join(unknown)}")
    chosen = named or [suite for suite in suites if suite not in (*BY_NAME_ONLY, *tenfold.SUITES)]
    sources = [
        each if each in repositories.MADE else Path(each).resolve() for each in options.repo or repositories.MADE
    ]

    git_version = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {git_version}\n")
    print("| Work | On | Link | Stead | Beside | Its time | Ratio |\n| --- | --- | --- | --: | --- | --: | --: |")
    for suite in chosen:
        for source in sources if suite in PER_REPOSITORY else [None]:
            for link in options.link or ["local", "nats"]:
                with tempfile.TemporaryDirectory(prefix="stead-bench-") as scratch:
                    run(suite, source, link, Path(scratch).resolve(), options)


def run(suite, source, link, scratch, options):
    for name in [name for name in os.environ if name.startswith(("STEAD_", "GIT_"))]:
        del os.environ[name]
    os.environ.update(sealed_environment(scratch / "user"))
    bench = Bench(scratch, Path(source).name if source else "", link, options.rounds, options.worktrees)
    bench.watcher = options.watcher
    if source:
        PER_REPOSITORY[suite](bench, repositories.prepare(source, scratch / "repo"))
    else:
        GENERAL[suite](bench)


if __name__ == "__main__":
    main()
