"""Keeps a fleet at work, with hosts and the broker coming and going, and fails if anything keeps growing."""

import argparse
import os
import random
import shutil
import sys

from tests.faults.errand import STEPS
from tests.faults.fleet import Fleet
from tests.faults.gauges import ALLOWED_RISE, PLAIN_MALLOC
from tests.faults.scratch import begin_sealed_run

_NAMED_FILES = 20


def failures(counts, early, late):
    found = [f"Never succeeded: {step}" for step in STEPS if not counts[step]]
    for gauge, allowed in ALLOWED_RISE.items():
        rises = _rises(early, late, gauge)
        found += [f"Not flat: {gauge} of {name}" for name in rises if rises[name] > allowed]
    return found


def report(counts, early, late):
    """Returns whether the run has passed."""
    print("Done:", ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    print(f"\n{'The node that rose most':32}{'early':>10}{'late':>10}{'allowed':>10}")
    for gauge, allowed in ALLOWED_RISE.items():
        rises = _rises(early, late, gauge)
        for role in ("host", "desk"):
            if name := max((each for each in rises if each.startswith(role)), key=rises.get, default=None):
                print(
                    f"{gauge:24}{name:8}{early.floors[gauge][name]:10.0f}{late.floors[gauge][name]:10.0f}{allowed:+10}"
                )
    print("\nTables that grew, over all nodes and with their indexes, in bytes for each task made and deleted:")
    for (role, table), grown in (late.tables - early.tables).most_common():
        print(f"{role:8}{table:24}{grown / max(1, counts['create']):10.0f}")
    print("\nFiles that are new since the warm-up:")
    for name, files in late.files.items():
        for path in sorted(files - early.files[name])[:_NAMED_FILES]:
            print(path)
    for each in (found := failures(counts, early, late)):
        print(f"FAILED. {each}")
    return not found


def _rises(early, late, gauge):
    return {name: floor - early.floors[gauge][name] for name, floor in late.floors[gauge].items()}


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of work (default: %(default)s)")
    parser.add_argument("--hosts", type=int, default=10, help="how many (default: %(default)s)")
    parser.add_argument("--desktops", type=int, default=3, help="how many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="chooses the same hosts again")
    options = parser.parse_args()
    for name, least in (("minutes", 0.25), ("hosts", 2), ("desktops", 1)):
        if not getattr(options, name) >= least:
            parser.error(f"--{name} must be {least} or more")
    os.environ.update(PLAIN_MALLOC)
    folder = begin_sealed_run("soak")
    print(f"Seed {options.seed}, in {folder}", flush=True)
    with Fleet(folder, options.seed) as fleet:
        fleet.start(options.hosts, options.desktops)
        fleet.work(0.25 * options.minutes * 60)
        fleet.warm_up()
        early = fleet.rest()
        fleet.work(0.75 * options.minutes * 60)
        has_passed = report(fleet.finish_errands(), early, fleet.rest())
    if has_passed:
        shutil.rmtree(folder)
    return not has_passed


if __name__ == "__main__":
    sys.exit(main())
