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
        (soak_bugs.rewind_no_added_file, "AssertionError: rewind left"),
        (soak_bugs.unstage_in_an_update, "AssertionError: update left"),
        (soak_bugs.land_without_files, "AssertionError: land left"),
        (soak_bugs.overlook_new_inputs, "AssertionError: prepare installed"),
        (soak_bugs.never_erase_checkpoints, "Not flat: files of host"),
        (soak_bugs.leave_the_branch_of_a_move, "Not flat: refs of host"),
        (soak_bugs.never_free_a_forwarded_port, "Not flat: listening sockets of desk0"),
    ],
)
def test_a_planted_bug_fails_the_soak(fleet, bug, complaint):
    """A leak shows against what the same errand leaves without the bug. A wrong result ends the run at once."""
    if is_leak := complaint.startswith("Not flat"):
        fleet.finish_errands()
    early = fleet.sample(Rest())
    for node in (fleet.hosts | fleet.desktops).values():
        node.call(bug)
    with pytest.raises(AssertionError, match=complaint):
        found = failures(fleet.finish_errands(at_least=1 + is_leak), early, fleet.sample(Rest()))
        assert not found, "\n".join(found)
