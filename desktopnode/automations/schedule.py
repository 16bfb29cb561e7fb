"""When a cron schedule falls due. Times are seconds since 1970, so an hour that repeats is never ambiguous."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from stead.messages.errors import InvalidInput

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MAX_SCHEDULE_CHARS = 1_000
_HINT = "stead automation add --help"


def next_occurrence(schedule: str, time_zone: str, after: float) -> float:
    expression = _SHORTHANDS.get(schedule.lower(), schedule)
    # cronsim also reads seconds, but then runs a fixed time twice or never when the clocks change.
    if len(expression) > _MAX_SCHEDULE_CHARS or len(expression.split()) != 5:
        raise InvalidInput(
            f"{schedule[:80]!r} is not a schedule. Give five fields (minute, hour, day of month, month, day of week), "
            f"as in '30 9 * * mon-fri', or one of {', '.join(_SHORTHANDS)}.",
            hint=_HINT,
        )
    try:
        for occurrence in CronSim(expression, local_time(after, time_zone)):
            # During an hour that repeats, cronsim offers that hour's first pass, which is over.
            if occurrence.timestamp() > after:
                return occurrence.timestamp()
    except (CronSimError, ValueError) as error:
        raise InvalidInput(f"{schedule!r} is not a schedule: {str(error).lower()}.", hint=_HINT) from None
    raise InvalidInput(f"The schedule {schedule!r} never falls due.", hint=_HINT)


def local_time(seconds: float, time_zone: str) -> datetime:
    try:
        return datetime.fromtimestamp(seconds, ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):
        raise _unknown_zone(time_zone) from None


def checked_time_zone(name: str | None) -> str:
    """Its name as the time zone database spells it. None is this machine's."""
    wanted = (_machines_zone() if name is None else name).lower()
    for known in available_timezones() - {"localtime"}:
        if known.lower() == wanted:
            return known
    raise _unknown_zone(name or wanted)


def _machines_zone() -> str:
    import tzlocal

    try:
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError, OSError):
        name = None
    if name:
        return name
    if time.timezone == 0 and not time.daylight:
        return "UTC"
    raise InvalidInput("This machine's time zone has no name. Give one, such as Europe/Berlin.", hint=_HINT)


def _unknown_zone(name: str) -> InvalidInput:
    return InvalidInput(
        f"There is no time zone called {name[:80]!r}. Give one such as Europe/Berlin or UTC.", hint=_HINT
    )
