"""Runs many schedules on every core, or replays one."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.schedule import run_schedule
from tests.simulation.world import Violation


def _try(seed):
    try:
        return seed, run_schedule(seed), None
    except (Violation, Exception) as error:
        return seed, Counter(), repr(error)


def main():
    parser = argparse.ArgumentParser(prog="./dev simulate", description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000, metavar="N", help="how many (default: 10000)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed (default: 0)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N", help="processes (default: one a core)")
    parser.add_argument("--seed", type=int, help="replay this schedule alone, and print its trace")
    options = parser.parse_args()
    if options.seed is not None:
        run_schedule(options.seed, print)
        print("No violation.")
        return 0
    if options.schedules < 1 or options.jobs < 1:
        parser.error("--schedules and --jobs must be at least 1")
    return _run_many(range(options.first, options.first + options.schedules), options.jobs)


def _run_many(seeds, jobs):
    started_s, totals, schedules_with, failures = time.monotonic(), Counter(), Counter(), 0
    with ProcessPoolExecutor(jobs) as pool:
        for done, (seed, counts, failure) in enumerate(pool.map(_try, seeds, chunksize=10), 1):
            totals.update(counts)
            schedules_with.update(counts.keys())
            if failure:
                failures += 1
                print(f"{failure}\n  replay: ./dev simulate --seed {seed}", flush=True)
            if done % 1000 == 0:
                print(f"{done} schedules, {failures} with a violation", file=sys.stderr)
    print(f"{'times':>9} {'schedules':>9}")
    for what, count in sorted(totals.items()):
        print(f"{count:9} {schedules_with[what]:9}  {what}")
    print(f"{len(seeds)} schedules in {time.monotonic() - started_s:.0f} s, {failures} with a violation.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
