"""Times are stored as seconds since 1970."""

from datetime import UTC, datetime
from typing import overload

_LATEST_S = 32_503_680_000  # the year 3000


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: None) -> None: ...
def moment(seconds: float | None) -> datetime | None:
    """A stored time as users get it. A host may send any number, so one that is no date becomes 1970."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds if 0 <= seconds < _LATEST_S else 0, UTC)
