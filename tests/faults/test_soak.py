"""The soak's parts, on a small fleet. Only the long run says whether Stead is flat."""

import pytest

from tests.faults import gauges, planted
from tests.faults.fleet import Fleet
from tests.faults.soak import report


@pytest.mark.parametrize("gauge", gauges.ALLOWED_RISE)
def test_warm_up_and_bursts_are_flat_and_steady_growth_is_not(gauge):
    step = gauges.ALLOWED_RISE[gauge]
    assert gauges.is_flat(gauge, [0, step, *[10 * step, 20 * step] * 7])
    assert not gauges.is_flat(gauge, [step * number for number in range(16)])


def test_a_fleet_clears_away_all_its_work_and_a_leak_is_named(tmp_path, capsys):
    with Fleet(tmp_path, seed=0) as fleet:
        fleet.start(hosts=2, desktops=2)
        for _ in range(4):
            fleet.hosts["host1"].call(planted.leak_descriptors)
            fleet.sample()
        fleet.work(seconds=1)
        for _ in range(4):
            fleet.hosts["host1"].call(planted.leak_descriptors)
            fleet.sample()
        counts = fleet.settle()
        assert not report(fleet, counts)
    assert counts["create"] == counts["empty"] >= 2
    assert "Not flat: descriptors of host1" in capsys.readouterr().out
