"""Counts, sizes and durations in words, the same in a host's messages and a desktop's."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], limit: int = 10) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def size(count: int) -> str:
    amount = float(count)
    for unit in ("B", "kB", "MB", "GB"):
        if amount < 999.5:
            return f"{amount:.1f} {unit}" if amount < 10 and unit != "B" else f"{amount:.0f} {unit}"
        amount /= 1000
    return f"{amount:.1f} TB"


def share_of(done: int, total: int) -> str:
    """In steps of a twentieth, so that a log of it stays short."""
    return f"{done * 20 // max(total, 1) * 5}% of {size(total)}"


def duration(seconds: float) -> str:
    """In its largest whole unit."""
    units = ((86400, "day"), (3600, "hour"), (60, "minute"))
    unit_s, unit = next((each for each in units if seconds >= each[0]), (1, "second"))
    return counted(max(0, int(seconds // unit_s)), unit)
