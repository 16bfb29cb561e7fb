"""How many bytes may be on their way: enough to fill the link, and too few to queue in front of other messages."""

_FIRST_BYTES = 32 * 1024
_LEAST_BYTES = 8 * 1024
_MOST_BYTES = 16 * 2**20
_MOST_NEARBY_BYTES = 2 * 2**20
_MOST_BYTES_PER_S = 300 * 2**20
_LEAST_CHUNK_BYTES = 2 * 1024
_MOST_CHUNK_BYTES = 256 * 1024
_QUEUE_S = 0.010
_PAUSE_S = 0.15  # a wait that passes sooner than this is a pause of the link or of a machine, and no queue
_MOST_JITTER_S = 0.06
_JITTER_HALF_LIFE_S = 0.5
_LONGEST_PATH_S = 0.8
_STALE_S = 5.0


class Window:
    """A round trip that takes longer than the shortest one has waited in a queue, as a keystroke would have.

    The window doubles each round trip until that wait passes what is allowed. From then on it moves, over each round
    trip, to the size at which the wait would be just that. More is allowed where round trips vary by themselves, as on
    Wi-Fi or a busy machine, which shows in sudden falls: a queue drains only gradually.
    """

    def __init__(self) -> None:
        self.in_flight = 0
        self._measured_s = self._above_least_s = self._unqueued_s = 0.0
        self.start_over()

    def start_over(self) -> None:
        self.size = float(_FIRST_BYTES)
        self._is_doubling = True
        self._path_s = _LONGEST_PATH_S
        self._last_trip_s = self._jitter_s = 0.0

    @property
    def has_room(self) -> bool:
        return self.in_flight < self.size

    @property
    def is_in_use(self) -> bool:
        return 2 * self.in_flight >= self.size

    @property
    def _most_bytes(self) -> float:
        """On a short, fast path the queue is for a processor. That drains in bursts, which would pass for jitter."""
        return min(_MOST_NEARBY_BYTES + self._path_s * _MOST_BYTES_PER_S, _MOST_BYTES)

    def next_chunk_bytes(self, now_s: float) -> int:
        if now_s - self._measured_s > _STALE_S and not self.in_flight:  # this may be another network by now
            self._measured_s = self._above_least_s = now_s
            self.start_over()
        return min(max(int(self.size) // 8, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES)

    def note_trip(self, size: int, trip_s: float, now_s: float, *, was_in_use: bool) -> None:
        self._measure(trip_s, now_s)
        allowed_s = _QUEUE_S + self._path_s / 4 + self._jitter_s
        spare_s = allowed_s - (trip_s - self._path_s)
        if spare_s > 0:
            self._unqueued_s = now_s
        is_full = now_s - self._unqueued_s > _PAUSE_S
        self._is_doubling &= not is_full
        if is_full or (was_in_use and spare_s > 0):
            change = spare_s / (allowed_s if self._is_doubling else max(trip_s, allowed_s))
            self.size = min(max(self.size + size * change, _LEAST_BYTES), self._most_bytes)

    def _measure(self, trip_s: float, now_s: float) -> None:
        faded_s = self._jitter_s * 0.5 ** ((now_s - self._measured_s) / _JITTER_HALF_LIFE_S)
        self._jitter_s = max(faded_s, min(self._last_trip_s - trip_s, _MOST_JITTER_S))
        self._measured_s, self._last_trip_s = now_s, trip_s
        if self.size > _LEAST_BYTES:
            self._above_least_s = now_s
        elif now_s - self._above_least_s > _STALE_S:  # the wait is not of this window's making
            self._path_s = _LONGEST_PATH_S
        self._path_s = min(self._path_s, trip_s)
