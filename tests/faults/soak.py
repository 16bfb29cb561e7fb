"""Keeps a fleet at work, with hosts and the broker coming and going, and fails if anything keeps growing."""

import argparse
import random
import shutil
import sys

from tests.faults import gauges
from tests.faults.fleet import Fleet
from tests.faults.scratch import begin_sealed_run


def report(fleet, counts):
    """Returns whether all is flat."""
    print("Done:", ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    print(f"\n{'The node that rose most':32}{'early':>10}{'late':>10}{'allowed':>10}")
    rising = []
    for gauge, by_node in fleet.series.items():
        rising += [f"{gauge} of {name}" for name, series in by_node.items() if not gauges.is_flat(gauge, series)]
        for nodes in (fleet.hosts, fleet.desktops):
            levels = {name: gauges.levels(by_node[name]) for name in nodes}
            name, (early, late) = max(levels.items(), key=lambda item: item[1][1] - item[1][0])
            print(f"{gauge:24}{name:8}{early:10.0f}{late:10.0f}{gauges.ALLOWED_RISE[gauge]:+10}")
    print("\nTables that grew, over all nodes and with their indexes, in bytes for each task made and deleted:")
    for (role, table), grown in (fleet.tables[-1] - fleet.tables[0]).most_common():
        print(f"{role:8}{table:24}{grown / counts['create']:10.0f}")
    for each in rising:
        print(f"FAILED. Not flat: {each}")
    return not rising


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="how long (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="chooses the same hosts again")
    options = parser.parse_args()
    if not options.minutes >= 0.25:
        parser.error("--minutes must be 0.25 or more")
    folder = begin_sealed_run("soak")
    print(f"Seed {options.seed}, in {folder}", flush=True)
    with Fleet(folder, options.seed) as fleet:
        fleet.start(hosts=10, desktops=3)
        for share in (0.25, 0.75):
            fleet.work(share * options.minutes * 60)
            counts = fleet.settle()
            fleet.rest()
        is_flat = report(fleet, counts)
    if is_flat:
        shutil.rmtree(folder)
    return not is_flat


if __name__ == "__main__":
    sys.exit(main())
