"""A host, a desktop and a dashboard, with the samples that were taken of them."""

import os
import select
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import psutil

from stead.hostnode.terminals.emulator import Emulator
from tests.benchmarks.repositories import wide
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, timed
from tests.support.review import Task
from tests.support.window import Window

WAYS = ("library", "command", "dashboard")
ESCAPE = "\x1b"

_SIZE = 160, 45
_PATIENCE_S = 60


class Scene(ExitStack):
    """On the link `nats` it has the host `box` too."""

    def __init__(self, bench):
        super().__init__()
        self.bench = bench
        self.rigs = [self.enter_context(Rig(replace(bench, link="local"), spares=False))]
        if bench.link == "nats":
            self.rigs.append(self.enter_context(Rig(bench, spares=False)))
        self.rig = self.rigs[-1]
        self._samples = defaultdict(lambda: defaultdict(list))

    @property
    def desk(self):
        return self.rig.desk

    @cached_property
    def repo(self):
        return wide(self.bench.scratch / "app")

    @cached_property
    def project(self):
        return self.rigs[0].add(self.repo)

    @cached_property
    def board(self):
        return self.enter_context(Board())

    def task(self, name, **options):
        return Task.new(self.desk, self.project, name, **options)

    def time(self, work, size, way, act, *, rests=True):
        """`work` has a place for the size. Returns what `act` gave."""
        for rig in self.rigs if rests else ():
            rig.rest(for_s=0.15)
        before_s = self._cpu_s()
        took_s, result = timed(act)
        self._samples[work, way][size].append((took_s, self._cpu_s() - before_s))
        return result

    def report(self):
        for (work, way), by_size in self._samples.items():
            (usual, usual_samples), (tenfold, samples) = by_size.items()
            (usual_s, usual_cpu_s), (took_s, cpu_s) = (
                map(statistics.median, zip(*each, strict=True)) for each in (usual_samples, samples)
            )
            self.bench.row(
                f"{work.format(tenfold)}, {way}",
                f"{duration(took_s)}; CPU {cpu_s:.2f} s",
                f"With {usual}",
                f"{duration(usual_s)}; CPU {usual_cpu_s:.2f} s",
                f"{usual_s / took_s:.2f}x",
            )

    def _cpu_s(self):
        """Of the hosts, this desktop, the commands that it ran and the dashboard."""
        board = sum(psutil.Process(self.board.command.pid).cpu_times()[:2]) if "board" in vars(self) else 0
        return sum(rig.cpu_s() for rig in self.rigs) + sum(os.times()[:4]) + board


class Board(Window):
    """The real dashboard, and what its terminal shows."""

    def __init__(self):
        super().__init__("ui")
        self.resize(*_SIZE)
        self._emulator = Emulator.new(*_SIZE)
        self.press("", "NAME")

    def press(self, keys, *parts, gone=False):
        """Returns once a line holds every part, or with `gone` once none does."""
        self._until(keys, lambda lines: any(all(part in line for part in parts) for line in lines) != gone)

    def select(self, name):
        """Through the filter, which is then cleared."""
        self.press("/", "Filter by name")
        self._until(name, lambda lines: lines[-2].strip() == name and name in "".join(lines[2:4]))
        self.press(" ", "▌", name)  # the row may have come after the name, and only a change of the filter selects it
        self._until(ESCAPE, lambda lines: lines[-2].strip() != name and "Filter by name" not in lines[-2])

    def _until(self, keys, holds):
        self.type(keys.encode())
        deadline = time.monotonic() + _PATIENCE_S
        while not holds(lines := self._lines()):
            has_more = select.select([self.near], [], [], max(0, deadline - time.monotonic()))[0]
            assert has_more and time.monotonic() < deadline, "\n".join(filter(None, map(str.rstrip, lines)))

    def _lines(self):
        self._emulator.feed(self.look())
        self.seen = b""
        return ["".join(run.text for run in row.runs) for row in self._emulator.rows(pens=False)]
