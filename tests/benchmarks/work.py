"""Processes and conversations."""

import random
import time

import psutil

from stead import DesktopNode, TerminalSize
from stead.messages.protocol import Hello
from tests.benchmarks.repositories import small
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, seconds, timed


def processes(bench):
    with Rig(bench, spares=False) as rig:
        workspace = rig.make(rig.add(small(bench.scratch / "repo")), "work")
        runs, starts = [], []
        for _ in range(21):
            rig.rest(for_s=0.1)
            runs.append(seconds(rig.command, "run", "work", "--", "true"))
            starts.append(seconds(rig.command, "show", "work"))
        bench.compare("`stead run -- true`", runs, "`stead show`, which reaches the same host", starts)
        bench.time("A key, until its echo", list(echoes(rig.desk, workspace)))
        flood(bench, rig, workspace)


def echoes(desk, workspace):
    process = desk.processes.start(workspace.id, ["cat"], terminal=TerminalSize())
    keyboard, screen = desk.processes.input(process.id), desk.processes.follow(process.id)
    for _ in range(200):
        time.sleep(0.005)
        started = time.perf_counter()
        keyboard.write(b"k")
        assert next(output.data for output in screen if output.data) == b"k"
        yield time.perf_counter() - started
    desk.processes.stop(process.id)


def flood(bench, rig, workspace):
    nodes, total = (rig.host, psutil.Process()), 10**9
    before = peak = [node.memory_info().rss for node in nodes]
    started, received, slowest_s = time.perf_counter(), 0, 0.0
    process = rig.desk.processes.start(workspace.id, ["sh", "-c", f"yes | head -c {total}"], followed=True)
    for number, output in enumerate(rig.desk.processes.follow(process.id, pace=True)):
        received += len(output.data)
        if number % 20 == 0:
            peak = [max(most, node.memory_info().rss) for most, node in zip(peak, nodes, strict=True)]
            slowest_s = max(slowest_s, seconds(rig.desk.hosts.call, rig.name, Hello()))
    assert received == total
    bench.time("1 GB of output, followed", [time.perf_counter() - started])
    growth = ", ".join(f"{(most - first) / 1e6:.0f} MB" for most, first in zip(peak, before, strict=True))
    bench.note("Growth of host and desktop meanwhile", growth)
    bench.note("Slowest request meanwhile", duration(slowest_s))


def conversations(bench):
    if bench.link != "local":
        return
    rng = random.Random(0)
    words = [f"word{number}" for number in range(5000)]
    with Rig(bench, spares=False) as rig:
        task = rig.desk.tasks.create(rig.add(small(bench.scratch / "repo")).id, "talk", in_place=True)
    with DesktopNode.open(local_host=False) as desk:
        talk = desk.conversations.create(task.id, "long")
        desk.conversations.append_many(
            talk.id, (("user", " ".join(["the", *rng.choices(words, k=40)])) for _ in range(100_000))
        )
        work = {
            "A page of 100,000 messages": lambda: desk.conversations.messages(talk.id, after=rng.randrange(99_000)),
            "A search for a rare word": lambda: desk.conversations.search(rng.choice(words)),
            "A search for a word in all": lambda: desk.conversations.search("the", conversation_id=talk.id),
        }
        for label, ask in work.items():
            samples = [timed(ask) for _ in range(21)]
            assert all(found for _, found in samples)
            bench.time(label, [took_s for took_s, _ in samples])
