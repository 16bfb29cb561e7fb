"""When a workspace is captured, and when that becomes a checkpoint. Times are on the host's clock."""

import math

SOON_S = 0.1  # leaves the processor to the look that mirrors the change
FLUSH_S = 0.15
QUIET_S = 2.0
LONGEST_S = 30.0
_BUSY_SHARE = 0.1  # of the time, for a workspace that has used up its burst
_BURST_S = 3.0
_LONGEST_REST_S = 10.0


class Pace:
    def __init__(self) -> None:
        self._unsaved_since = self._changed_at = math.inf
        self._debt_s = self.captured_at = self._rests_until = 0.0

    def capture_in_s(self, now: float) -> float:
        return max(SOON_S, self._rests_until - now)

    def flush_in_s(self, now: float) -> float:
        """A state that has lasted is likely to be saved. With its objects durable, a verb waits for only one write."""
        return max(0.0, self._changed_at + FLUSH_S - now)

    def save_in_s(self, now: float) -> float:
        """Infinite while all is saved."""
        return max(0.0, min(self._changed_at + QUIET_S, self._unsaved_since + LONGEST_S) - now)

    def note_change(self, now: float) -> None:
        self._unsaved_since, self._changed_at = min(self._unsaved_since, now), now

    def note_saved(self) -> None:
        self._unsaved_since = self._changed_at = math.inf

    def charge(self, began: float, now: float) -> None:
        took_s = now - began
        self._debt_s = min(2 * _BURST_S, max(0.0, self._debt_s - (now - self.captured_at) * _BUSY_SHARE) + took_s)
        self.captured_at = now
        self._rests_until = now + (min(took_s / _BUSY_SHARE, _LONGEST_REST_S) if self._debt_s > _BURST_S else 0.0)
