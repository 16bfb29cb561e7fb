"""Keys, screens and requests, alone and beside a terminal that is flooded."""

import statistics
import time

from stead import TerminalSize, Viewer
from stead.messages.protocol import Hello
from tests.benchmarks.repositories import small
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, seconds
from tests.support.waiting import until

SIZE = TerminalSize(160, 45)
COLOURED = "\x1b[32mok\x1b[m tests/test_example.py::test_case \x1b[1;33mPASSED\x1b[m " * 3


def terminals(bench):
    with Rig(bench, spares=False) as rig:
        desk = rig.desk
        work = desk.tasks.create(rig.add(small(bench.scratch / "repo")).id, "work").workspace_id
        spread(bench, "A key, until its echo while attached", echoes(desk, work))

        flood = desk.processes.start(work, ["yes", COLOURED], terminal=SIZE).id
        until(lambda: "PASSED" in desk.terminals.screen(flood).text)
        memory, cpu_s, written = rig.host.memory_info().rss, rig.cpu_s(), desk.processes.read(flood, -1).written
        started = time.perf_counter()
        spread(bench, "The same, beside a flood", echoes(desk, work))
        spread(bench, "A request, beside a flood", requests(rig))
        megabytes, took_s = (desk.processes.read(flood, -1).written - written) / 1e6, time.perf_counter() - started
        bench.note("The flood", f"{megabytes / took_s:.0f} MB/s, {(rig.cpu_s() - cpu_s) / took_s:.0%} of a core")
        bench.note("Growth of the host meanwhile", f"{(rig.host.memory_info().rss - memory) / 1e6:.0f} MB")

        bench.time("Its screen of 160x45, with styles", [seconds(desk.terminals.screen, flood) for _ in range(21)])
        attaches = [seconds(next, desk.terminals.attach(flood, Viewer(SIZE))) for _ in range(7)]
        bench.time("Its drawing for an attach, with scrollback", attaches)
        desk.processes.stop(flood)


def spread(bench, work, samples):
    ordered = sorted(samples)
    bench.note(work, f"{duration(statistics.median(ordered))}; 99%: {duration(ordered[len(ordered) * 99 // 100])}")


def echoes(desk, work):
    process = desk.processes.start(work, ["cat"], terminal=SIZE).id
    keyboard, shown = desk.processes.input(process), desk.terminals.attach(process, Viewer(SIZE))
    next(shown)
    for _ in range(300):
        time.sleep(0.005)
        started = time.perf_counter()
        keyboard.write(b"k")
        assert next(output.data for output in shown if output.data) == b"k"
        yield time.perf_counter() - started
    desk.processes.stop(process)


def requests(rig):
    for _ in range(300):
        time.sleep(0.005)
        yield seconds(rig.desk.hosts.call, rig.name, Hello())
