import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.simulation.actions import Hands
from tests.simulation.planted import BUGS
from tests.simulation.schedule import run_schedule
from tests.simulation.world import Violation

QUICK_SEEDS = 1
_SCHEDULES_FOR_EACH_SEED = 50

_MUST_OCCUR = (
    *(f"by hand: {action}" for action in Hands.WEIGHTS),
    *(f"fault: {fault} ({role})" for fault in ("kill", "crash", "stop", "freeze") for role in ("host", "desktop")),
    *(f"fault: {fault} (host)" for fault in ("lose registry", "restore registry", "partition", "disconnect")),
    *(f"message {fate}" for fate in ("dropped", "duplicated", "delayed past later ones", "lost to a partition")),
    *(f"{operation} failed" for operation in ("scan", "checkout", "removal")),
    *(f"tombstone purged while {listing}" for listing in ("intended", "listed", "unlisted")),
    *(f"user {act}" for act in ("retries", "untracks", "withdraws", "forgets a host", "replays a create")),
    *(f"host answered {state}" for state in ("dropped", "running", "failed")),
    *(f"call reported as {end}" for end in ("not sent", "outcome unknown")),
    *("crash inside a step", "later page asked", "gap asked", "scope recalled", "late create refused", "slow verb"),
    *(f"move {end}" for end in ("switched its task", "cut short", "refused", "finished after healing")),
    *(
        "move left a late edit in the trash",
        "user moves again",
        "user calls off a move",
        "user deletes a task that moves",
    ),
    *("terminal outcome", "worktree made", "worktree trashed", "two processes on one desktop file"),
)


def test_schedules_meet_every_fault_and_break_no_promise(seed):
    occurred = Counter()
    for schedule in range(seed * _SCHEDULES_FOR_EACH_SEED, (seed + 1) * _SCHEDULES_FOR_EACH_SEED):
        try:
            occurred += run_schedule(schedule)
        except Violation as violation:
            raise AssertionError(f"{violation}\nReplay it with: ./dev simulate --seed {schedule}") from violation
    assert [what for what in _MUST_OCCUR if not occurred[what]] == []


def test_deleting_a_moved_tasks_old_worktree_again_still_names_what_was_written_there():
    occurred = run_schedule(2145)
    assert occurred["user deletes a workspace"] and occurred["move left a late edit in the trash"]


@pytest.mark.parametrize("name", BUGS)
@pytest.mark.long
def test_a_planted_bug_is_caught(name):
    with ExitStack() as stack:
        for patch in BUGS[name].patches:
            stack.enter_context(patch)
        assert any(_promise_broken_by(schedule) in BUGS[name].breaks for schedule in range(400))


def _promise_broken_by(schedule):
    try:
        run_schedule(schedule)
    except Violation as violation:
        return violation.promise
    return None


def test_a_seed_replays_exactly_in_another_process_and_under_another_hash_order():
    def trace_by_command(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-m", "tests.simulation", "--seed", "7"]
        root = Path(__file__).parents[2]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=True).stdout

    trace, other = [], []
    run_schedule(8, other.append)
    run_schedule(7, trace.append)
    assert trace_by_command("1") == trace_by_command("2") == "\n".join([*trace, "No violation.", ""])
    assert trace != other
