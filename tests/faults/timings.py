"""How soon a desktop tells the truth about a host that went away, and about one that came back."""

import time

from tests.faults import user
from tests.faults.audit import audit
from tests.faults.nodes import Host
from tests.faults.witness import mirrored
from tests.faults.world import World
from tests.support.waiting import until

UNREACHABLE_WITHIN_S = 5.0
SWEPT_WITHIN_S = 2.0
_TRIALS = 3


def measure(folder, link):
    """Yields what was timed, its slowest trial and its limit."""
    with World(folder, link) as world:
        for fate in ("dead", "frozen"):
            away, back = zip(*(_trial(world, fate, f"{fate}-{number}") for number in range(_TRIALS)), strict=True)
            yield f"{link}: a {fate} host shows as unreachable", max(away), UNREACHABLE_WITHIN_S
            yield f"{link}: back from being {fate}, it is in sync and swept", max(back), SWEPT_WITHIN_S


def _trial(world, fate, name):
    """The host goes just after it was last heard, which is the worst moment."""
    ask = world.desktop.call
    world.add_task(name)
    ask(user.refresh)
    leave, come_back = (
        (world.host.kill, world.start_host)
        if fate == "dead"
        else (world.host.process.suspend, world.host.process.resume)
    )
    leave()
    away_s = _time_until(lambda: not world.is_reachable())
    ask(user.delete, name)
    assert ask(user.pending)
    come_back()
    back_s = _time_until(lambda: not ask(user.pending) and ask(mirrored) == world.host.call(Host.records))
    world.expect_deleted(name)
    audit(world)
    return away_s, back_s


def _time_until(condition):
    start = time.monotonic()
    until(condition)
    return time.monotonic() - start
