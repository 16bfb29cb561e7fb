import statistics
import time
from dataclasses import dataclass
from pathlib import Path


def timed(work, *args, **options):
    """Seconds, and the result."""
    started = time.perf_counter()
    result = work(*args, **options)
    return time.perf_counter() - started, result


def seconds(work, *args, **options):
    return timed(work, *args, **options)[0]


def duration(value_s):
    if value_s >= 1:
        return f"{value_s:.2f} s"
    return f"{value_s * 1000:.{0 if value_s >= 0.02 else 1 if value_s >= 0.002 else 2}f} ms"


@dataclass
class Bench:
    scratch: Path
    on: str
    link: str
    rounds: int
    worktrees: int | None
    watcher: str | None = None

    def compare(self, work, ours, beside, theirs):
        """The ratio is their median over ours, so more is better."""
        our_s, their_s = statistics.median(ours), statistics.median(theirs)
        self.row(
            work, duration(our_s), beside, duration(their_s), f"{their_s / our_s:.{1 if their_s > our_s else 2}f}x"
        )

    def time(self, work, samples):
        self.note(work, duration(statistics.median(samples)))

    def note(self, work, value):
        self.row(work, value, "", "", "")

    def row(self, work, *cells):
        print("|", " | ".join((work, self.on, self.link, *cells)), "|", flush=True)
