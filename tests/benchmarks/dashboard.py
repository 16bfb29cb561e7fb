"""The real dashboard on a terminal, with very many rows and busy agents."""

import os
import select
import statistics
import time

import psutil

from tests.benchmarks.attention import WRITERS, WRITES
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, seconds
from tests.support.git import make_repository
from tests.support.many_workspaces import copy_workspace
from tests.support.window import Window

ROWS, KEYS, WATCHING_S = 5000, 40, 10


def under_load(bench):
    with Rig(bench, spares=False) as rig:
        desk, project = rig.desk, rig.add(make_repository(bench.scratch / "app"))
        made = [rig.make(project, f"agent {number:02}") for number in range(WRITERS)]
        for workspace in made:
            desk.agents.start(workspace.tasks[0].id, WRITES)
        copy_workspace(desk, made[0], ROWS - WRITERS)
        with Window("ui") as window:
            window.resize(160, 45)
            bench.time(f"The dashboard, until it shows {ROWS:,} rows", [seconds(window.shows, b"agent 05")])
            window.type(b"jj")
            samples = [step(window, number % 2) for number in range(KEYS)]
            label = f"A key until its redraw, {ROWS:,} rows and {WRITERS} agents writing (median, slowest)"
            bench.note(label, f"{duration(statistics.median(samples))}, {duration(max(samples))}")
            assert len(desk.tasks.list()) == ROWS
            dashboard = psutil.Process(window.command.pid)
            before_s = sum(dashboard.cpu_times()[:2])
            watch(window, WATCHING_S)
            share = (sum(dashboard.cpu_times()[:2]) - before_s) / WATCHING_S
            bench.note("Its CPU while it shows one of their screens", f"{share:.0%} of a core")


def step(window, is_back):
    watch(window, 0.25)
    started = time.perf_counter()
    window.type(b"k" if is_back else b"j")
    while not selected(window.seen, b"agent 00" if is_back else b"agent 01"):
        assert select.select([window.near], [], [], 30)[0]
        window.seen += os.read(window.near, 2**16)
    return time.perf_counter() - started


def selected(drawn, name):
    return any(name in each[:200] for each in drawn.split("▌".encode())[1:])


def watch(window, for_s):
    end = time.monotonic() + for_s
    while (left_s := end - time.monotonic()) > 0:
        select.select([window.near], [], [], left_s)
        window.look()
    window.seen = b""
