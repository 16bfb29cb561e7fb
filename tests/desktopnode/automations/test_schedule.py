import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from stead import InvalidInput
from stead.desktopnode.automations.schedule import checked_time_zone, next_occurrence


def occurrences(schedule, zone, after, count):
    seconds, found = datetime.fromisoformat(after).timestamp(), []
    for _ in range(count):
        seconds = next_occurrence(schedule, zone, seconds)
        found.append(f"{datetime.fromtimestamp(seconds, ZoneInfo(zone)):%d %H:%M%z}")
    return found


@pytest.mark.parametrize(
    ("schedule", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00+01:00", ["28 03:00+0200", "29 02:30+0200"]),
        ("15,45 2 * * *", "2027-03-27T12:00+01:00", ["28 03:00+0200", "29 02:15+0200"]),
        ("30 * * * *", "2027-03-28T01:00+01:00", ["28 01:30+0100", "28 03:30+0200"]),
        ("30 2 * * *", "2027-10-30T12:00+02:00", ["31 02:30+0200", "01 02:30+0100"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["01 02:30+0100", "02 02:30+0100"]),
        ("30 * * * *", "2027-10-31T02:00+02:00", ["31 02:30+0200", "31 02:30+0100"]),
        ("@Daily", "2027-10-30T12:00+02:00", ["31 00:00+0200", "01 00:00+0100"]),
    ],
)
def test_a_fixed_time_falls_due_once_a_day_and_an_hourly_one_every_real_hour(schedule, after, expected):
    assert occurrences(schedule, "Europe/Berlin", after, 2) == expected


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
def test_any_daily_schedule_falls_due_on_each_day_of_a_year_once(zone, seed):
    chance = random.Random(seed)
    schedule = f"{chance.randrange(60)} {chance.choice([0, 1, 2, 23])} * * *"
    seconds, days = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() - 1, []
    for _ in range(365):
        seconds = next_occurrence(schedule, zone, seconds)
        days.append(datetime.fromtimestamp(seconds, ZoneInfo(zone)).timetuple().tm_yday)
        seconds += chance.uniform(0, 7200)
    assert days == list(range(1, 366))


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("", "five fields"),
        ("* * * * * *", "five fields"),
        ("@reboot", "five fields"),
        ("61 * * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("² * * * *", "is not a schedule"),
        ("0 0 30 2 *", "day-of-month"),
        ("0 0 */31 2 mon#5", "never falls due"),
    ],
)
def test_a_wrong_schedule_is_refused_with_its_cause(schedule, cause):
    with pytest.raises(InvalidInput, match=cause):
        next_occurrence(schedule, "UTC", 0)


def test_a_time_zone_may_be_typed_in_any_case_but_must_exist():
    assert checked_time_zone("europe/berlin") == "Europe/Berlin"
    for name in ("Europe", "Mars/Olympus", "../zone", ""):
        with pytest.raises(InvalidInput, match="no time zone called"):
            checked_time_zone(name)
