"""Which checkpoints stay. Lists are oldest first."""

from collections.abc import Sequence

from stead.messages.checkpoint import AUTOMATIC_CAUSES, Checkpoint

HOUR_S = 3600
_DAY_S = 24 * HOUR_S
_LONGEST_S = 14 * _DAY_S


def by_age(checkpoints: Sequence[Checkpoint], now: float) -> list[Checkpoint]:
    """All of the last hour, the last of each hour for a day, the last of each day for 14, the labelled, the newest."""
    last_of_period = {}
    for each in checkpoints:
        at = each.at.timestamp()
        if now - at < _LONGEST_S:
            period_s = HOUR_S if now - at < _DAY_S else _DAY_S
            last_of_period[each.id if now - at < HOUR_S else (period_s, at // period_s)] = each.id
    kept = set(last_of_period.values())
    return [each for each in checkpoints if each.id in kept or each.label or each is checkpoints[-1]]


def halved(checkpoints: Sequence[Checkpoint], now: float) -> list[Checkpoint]:
    """Without the older half of those that may go. One that a verb took lately may be its way back."""
    spare = [
        each.id
        for each in checkpoints[:-1]
        if not each.label and (each.cause in AUTOMATIC_CAUSES or now - each.at.timestamp() > HOUR_S / 6)
    ]
    dropped = set(spare[: (len(spare) + 1) // 2])
    return [each for each in checkpoints if each.id not in dropped]
