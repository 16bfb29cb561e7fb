"""A host that is frozen, cut off, or on another clock."""

from functools import partial

import pytest

from stead import HostUnreachable, OutcomeUnknown
from tests.faults import planted, user
from tests.faults.audit import audit
from tests.faults.networks import Networks, entering
from tests.faults.world import World
from tests.support.waiting import until

HOUR_S = 3600


def survive_absence(world, leave, come_back):
    """The first create waits in the host's buffers, and must have expired when it is read."""
    ask = world.desktop.call
    world.add_task("doomed")
    leave()
    with pytest.raises((OutcomeUnknown, HostUnreachable)):
        ask(user.create, "late")
    until(lambda: not world.is_reachable())
    with pytest.raises(HostUnreachable):
        ask(user.create, "never")
    ask(user.delete, "doomed")
    assert [each.name for each in ask(user.pending)] == ["doomed"]
    assert not any(each.reachable for each in ask(user.workspaces))
    world.work_in(world.tasks["doomed"])
    world.work_in(world.tasks["bystander"])

    come_back()
    until(lambda: not ask(user.pending), 90)
    world.reconnect()
    assert ask(user.branches) == sorted(world.branches)
    ask(user.create, "late")
    world.expect_task("late")
    work = world.expect_deleted("doomed")
    ask(user.restore, "doomed")
    world.expect_restored("doomed", work)
    audit(world)


def freeze(world):
    world.host.process.suspend()
    until(lambda: world.host.process.status() == "stopped")


@pytest.mark.long
def test_nothing_sent_to_a_frozen_host_runs_when_it_wakes(world):
    survive_absence(world, partial(freeze, world), world.host.process.resume)


@pytest.mark.parametrize("wall_s, monotonic_s", [(HOUR_S, -HOUR_S), (-HOUR_S, HOUR_S)])
@pytest.mark.long
def test_with_clocks_an_hour_apart_timely_requests_run_and_late_ones_do_not(tmp_path, wall_s, monotonic_s):
    shift = partial(planted.shift_clocks, wall_s, monotonic_s)
    with World(tmp_path / "world", "nats", desk_prepare=shift) as world:
        survive_absence(world, partial(freeze, world), world.host.process.resume)


def test_a_cut_link_delays_deletes_and_runs_nothing_late(tmp_path, closing):
    networks = closing(Networks())
    near, far = networks.near, networks.far
    world = World(tmp_path / "world", "joined", desk_prepare=entering(near), host_prepare=entering(far))
    networks.serve_broker(tmp_path / "hub", networks.connect(), world.desk_home, {"box": (far, world.host_home)})
    with world:
        survive_absence(world, partial(networks.set_cable, "down"), partial(networks.set_cable, "up"))
