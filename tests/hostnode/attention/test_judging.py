import random

import pytest

from stead.hostnode.attention.judging import MOVED_ON_S, QUIET_AFTER_S, REPORTED_WORK_S, Judge
from stead.hostnode.attention.progress import Progress
from stead.messages.attention import AttentionRecord
from stead.messages.process import ProcessRecord, ProcessSpec
from stead.messages.status import ATTENTION_STATES, AttentionState, ProcessStatus

WORKING, QUIET, WAITING, FINISHED, FAILED = AttentionState
SCREEN = b"Reading files\r\nAllow rm -rf build? (y/n)\r\n  Waiting for you"

REDRAWS = {
    "spinner": lambda second: "".join(f"\r{mark} Waiting" for mark in "⠋⠙⠹⠸").encode(),
    "backspace": lambda second: b"|\b/\b-\b",
    "dots that start over": lambda second: b"." if second % 4 else b"\r\x1b[KWaiting",
    "frames cut in two": lambda second: b"\x1b[2A\r" + SCREEN[:15] if second % 2 == 0 else SCREEN[15:],
    "cursor": lambda second: b"\x1b[?25l\x1b[?25h",
    "clock": lambda second: b"\r\x1b[KWaiting for you (%ds)" % second,
    "title": lambda second: b"\x1b]0;answer number %c%c%c\x07" % ((97 + second % 26,) * 3),
    "lines in place": lambda second: b"\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[G" + SCREEN,
    "whole screen": lambda second: b"\x1b[H\x1b[2J" + SCREEN,
    "shimmer": lambda second: (
        b"\rWaiting for you"[: 2 + second % 9] + b"\x1b[1m" + b"\rWaiting for you"[2 + second % 9 :]
    ),
}
WORK = {
    "lines": lambda second: b"step %d\r\n" % second,
    "a percentage": lambda second: b"\rFetching %d%%" % (second // 2),
    "dots": lambda second: b".",
    "lines above a spinner": lambda second: b"\r\x1b[Kstep %d\r\n| Waiting" % second,
    "a full screen": lambda second: b"\x1b[5;1HEditing mod%c%c" % (97 + second % 26, 97 + second // 26),
    "a line now and then": lambda second: b"" if second % 40 else b"built\r\n",
}


def after_a_bell(output, seconds):
    judge, progress = Judge(), Progress(SCREEN)
    judge.hear_alert(1, "")
    for second in range(2, seconds):
        if progress.is_in(output(second)):
            judge.hear_progress(second)
    return judge.of_running(seconds, seconds).state


@pytest.mark.parametrize("kind", REDRAWS)
def test_one_that_only_redraws_is_still_waiting(kind):
    assert after_a_bell(REDRAWS[kind], 300) is WAITING


@pytest.mark.parametrize("kind", WORK)
def test_one_that_rang_and_worked_on_is_not(kind):
    assert after_a_bell(WORK[kind], int(MOVED_ON_S)) is WAITING
    assert after_a_bell(WORK[kind], 130) is WORKING


def test_the_end_of_a_flood_of_redraws_is_no_progress_wherever_it_begins():
    flood = REDRAWS["lines in place"](0) * 3
    assert not any(Progress(SCREEN).is_in(flood[cut:], follows_a_gap=True) for cut in range(len(flood) // 3))


def test_silence_is_quiet_with_its_age_and_never_waiting():
    judge = Judge()
    assert judge.of_running(100, 101) == judge.of_running(105, 106) == AttentionRecord(WORKING, 100)
    assert judge.of_running(105, 105 + QUIET_AFTER_S) == judge.of_running(105, 10**6) == AttentionRecord(QUIET, 105)


def test_a_report_of_work_runs_out_and_an_interrupt_cuts_it_short():
    judge = Judge()
    judge.hear_report(WORKING, 100, "tests")
    assert judge.of_running(0, 99 + REPORTED_WORK_S) == AttentionRecord(WORKING, 100, "tests")
    assert judge.of_running(0, 100 + REPORTED_WORK_S) == AttentionRecord(QUIET, 100)
    judge.hear_report(WORKING, 200, "")
    judge.hear_input(201)
    assert judge.of_running(201, 201 + QUIET_AFTER_S).state is QUIET


def test_a_bell_adds_nothing_to_the_report_that_it_comes_with():
    judge = Judge()
    judge.hear_report(WAITING, 1, "Which one?")
    judge.hear_alert(50, "")
    assert judge.of_running(50, 50) == AttentionRecord(WAITING, 1, "Which one?")
    judge.hear_report(FINISHED, 60, "Done")
    judge.hear_alert(60.5, "")
    assert judge.of_running(61, 61) == AttentionRecord(FINISHED, 60, "Done")
    judge.hear_alert(120, "")
    assert judge.of_running(120, 120) == AttentionRecord(WAITING, 120)


@pytest.mark.parametrize(
    ("status", "code", "lasted_s", "spec", "expected"),
    [
        ("exited", 0, 1, {}, FINISHED),
        ("failed", 137, 1, {}, FAILED),
        ("lost", None, 1, {}, FAILED),
        ("stopped", 143, 1, {}, None),
        ("failed", 130, 1, {}, None),
        ("failed", 1, 1, {"followed": True}, None),
        ("failed", 1, 60, {"followed": True}, FAILED),
        ("failed", 1, 1, {"followed": True, "agent_of": "task"}, FAILED),
    ],
)
def test_how_an_end_is_judged(status, code, lasted_s, spec, expected):
    record = ProcessRecord("w", "p", [], None, ProcessStatus(status), 5, code, 5 + lasted_s, terminal=True)
    verdict = Judge().of_ended(record, ProcessSpec("w", **spec))
    assert (verdict and verdict.state) == expected


def test_any_events_keep_to_the_table_and_only_a_call_makes_it_wait(seed):
    chance, judge, now, state = random.Random(seed), Judge(), 1.0, WORKING
    events = {
        "bell": lambda: judge.hear_alert(now, ""),
        "report": lambda: judge.hear_report(chance.choice([WORKING, WAITING, FINISHED]), now, ""),
        "input": lambda: judge.hear_input(now),
        "progress": lambda: judge.hear_progress(now),
    }
    for _ in range(2000):
        now += chance.expovariate(0.1)
        events[event := chance.choice([*events])]()
        before, state = state, ATTENTION_STATES.move(state, judge.of_running(1, now).state)
        assert state is not WAITING or event in ("bell", "report") or (before is WAITING and event != "input")
