"""Each feature at its usual size and at ten times that, through the library, the command and the dashboard."""

from functools import partial

from tests.benchmarks.tenfold import agents, changes, commits, machines, tasks
from tests.benchmarks.tenfold.scene import Scene

_PARTS = {
    "files": (changes.changed_files, "local"),
    "history": (changes.history, "local"),
    "conflicts": (tasks.conflicts, "local"),
    "prepare": (tasks.prepare, "local"),
    "land": (commits.update_push_and_land, "local"),
    "queue": (commits.queue, "local"),
    "terminal": (agents.terminal, "local"),
    "attention": (agents.attention, "local"),
    "move": (machines.move_and_pull, "nats"),
    "forward": (machines.forward, "nats"),
}


def _run(part, link, bench):
    if bench.link == link:
        with Scene(bench) as scene:
            for times in (1, 10):
                part(scene, times)
            scene.report()


SUITES = {f"tenfold-{name}": partial(_run, *part) for name, part in _PARTS.items()}
