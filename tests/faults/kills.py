"""Kills hosts, desktops and brokers in the middle of each operation, and checks what is left."""

import argparse
import random
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.faults import timings
from tests.faults.campaign import Campaign, share_out
from tests.faults.life import OPERATIONS
from tests.faults.scratch import begin_sealed_run


def main():
    parser = argparse.ArgumentParser(prog="./dev kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=2000, help="how many (default: %(default)s)")
    parser.add_argument(
        "--only", nargs="+", choices=OPERATIONS, default=[*OPERATIONS], metavar="OPERATION", help="of: %(choices)s"
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="deals the same kills again")
    parser.add_argument("--jobs", type=int, default=6, help="how many worlds run at once (default: %(default)s)")
    parser.add_argument("--no-timings", action="store_true", help="leave out the timings, which need a quiet machine")
    options = parser.parse_args()
    if options.kills < 0 or options.jobs < 1:
        parser.error("--kills must be 0 or more, and --jobs 1 or more")
    sys.stdout.reconfigure(line_buffering=True)
    folder = begin_sealed_run("kills")
    print(f"Seed {options.seed}, in {folder}")
    failures = [] if options.no_timings else list(_missed_timings(folder))
    failures += _kill(folder, options)
    if not failures:
        shutil.rmtree(folder)
    return bool(failures)


def _missed_timings(folder):
    for link in ("local", "nats"):
        for what, took_s, limit_s in timings.measure(folder / f"timings-{link}", link):
            print(line := f"{what} in {took_s:.2f} s (limit {limit_s:g} s)")
            if took_s > limit_s:
                print("FAILED. That is over the limit.")
                yield line


def _kill(folder, options):
    def run(setting, campaign):
        campaign.run()
        print(f"{setting}: {campaign.struck.total()} kills, {len(campaign.failures)} failures")

    shares = share_out(options.kills, options.only)
    campaigns = [Campaign(folder, setting, options.seed, share) for setting, share in shares.items()]
    start = time.monotonic()
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            list(pool.map(run, shares, campaigns))
        finally:
            for campaign in campaigns:
                campaign.stop()
    struck = sum((campaign.struck for campaign in campaigns), Counter())
    failures = [failure for campaign in campaigns for failure in campaign.failures]
    for operation in OPERATIONS:
        _print_table(operation, {key[1:]: count for key, count in struck.items() if key[0] == operation})
    print(f"\n{struck.total()} kills in {time.monotonic() - start:.0f} s, {len(failures)} failures")
    return failures


def _print_table(operation, struck):
    victims = sorted({victim for _, victim in struck})
    if struck:
        print(f"\n{f'{operation}: {sum(struck.values())} kills, before or during':48}", *victims, sep="  ")
    for stage in sorted({stage for stage, _ in struck}):
        print(f"  {stage:46}", *(f"{struck.get((stage, victim), 0):{len(victim)}}" for victim in victims), sep="  ")


if __name__ == "__main__":
    sys.exit(main())
