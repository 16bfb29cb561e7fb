"""The soak's parts, on a small fleet. Only the long run says whether Stead is flat."""

from collections import Counter

import pytest

from tests.faults import gauges, soak_bugs
from tests.faults.errand import STEPS
from tests.faults.fleet import Fleet, Rest
from tests.faults.soak import failures, report


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, seed=0) as fleet:
        fleet.start(hosts=2, desktops=1)
        yield fleet


def plant(fleet, bug):
    for node in (fleet.hosts | fleet.desktops).values():
        node.call(bug)


def test_a_fleet_clears_away_all_its_work_and_a_leak_is_named(fleet, capsys):
    fleet.work(seconds=1)
    counts, early = fleet.finish_errands(), fleet.sample(Rest())
    assert failures(counts, early, early) == []
    fleet.hosts["host1"].call(soak_bugs.leak_some_of_everything, fleet.repositories["host1"])
    assert not report(counts, early, fleet.sample(Rest()))
    output = capsys.readouterr().out
    assert [gauge for gauge in early.floors if f"FAILED. Not flat: {gauge} of host1\n" not in output] == []
    assert "host1/leaked-0\n" in output


def test_a_run_fails_if_a_step_never_succeeded():
    assert failures(Counter(STEPS) - Counter(["move"]), Rest(), Rest()) == ["Never succeeded: move"]


def test_a_burst_in_a_rest_is_no_rise():
    early, late = Rest(), Rest()
    early.note("host1", {"threads": 10}, set())
    for threads in (90, 10 + gauges.ALLOWED_RISE["threads"], 50):
        late.note("host1", {"threads": threads}, set())
    assert failures(Counter(STEPS), early, late) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("bug", "complaint"),
    [
        (soak_bugs.rewind_no_added_file, "rewind left"),
        (soak_bugs.unstage_in_an_update, "update left"),
        (soak_bugs.land_without_files, "land left"),
        (soak_bugs.overlook_new_inputs, "prepare installed"),
    ],
)
def test_a_planted_wrong_result_ends_the_soak(fleet, bug, complaint):
    plant(fleet, bug)
    with pytest.raises(AssertionError, match=f"AssertionError: {complaint}"):
        fleet.finish_errands()


@pytest.mark.long
@pytest.mark.parametrize(
    ("bug", "gauge"),
    [
        (soak_bugs.never_free_a_forwarded_port, "listening sockets"),
        (soak_bugs.never_erase_checkpoints, "files"),
        (soak_bugs.leave_the_branch_of_a_move, "refs"),
    ],
)
def test_a_planted_leak_fails_the_soak(fleet, bug, gauge):
    fleet.finish_errands()
    early = fleet.sample(Rest())
    plant(fleet, bug)
    found = failures(fleet.finish_errands(at_least=2), early, fleet.sample(Rest()))
    assert [each for each in found if each.startswith(f"Not flat: {gauge} of")]
