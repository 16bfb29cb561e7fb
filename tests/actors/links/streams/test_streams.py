"""Two lanes joined in memory, on a clock that the test moves."""

import heapq
import itertools
import random

import pytest

from stead import BadMessage, Busy, OutcomeUnknown, SteadError
from stead.actors.clock import Timer
from stead.actors.links.streams.frames import END, HEADER_BYTES, Frame, unpack_frame
from stead.actors.links.streams.halves import FIRST_CREDIT_BYTES
from stead.actors.links.streams.records import pack_record, records_in
from stead.actors.links.streams.stream import StreamLane
from stead.messages.stream import MAX_STREAMS, STREAM_SILENCE_S

QUICK_SEEDS = 20


class Pair:
    """`delays(frame)` gives a delay for each copy of it that arrives."""

    def __init__(self, delays=lambda frame, side: [0.001], max_payload=2**20):
        self.delays, self.now_s = delays, 100.0
        self._due, self._order = [], itertools.count()
        self.lanes = [
            StreamLane(self, lambda frame, side=side: self._carry(frame, side), max_payload) for side in (0, 1)
        ]

    def now(self):
        return self.now_s

    def call_later(self, delay_s, action):
        heapq.heappush(self._due, (self.now_s + delay_s, next(self._order), action))
        return Timer(action)

    def open(self):
        stream_id = next(self._order).to_bytes(16)
        return [lane.open(stream_id) for lane in self.lanes]

    def run(self, for_s):
        end_s = self.now_s + for_s
        while self._due and self._due[0][0] <= end_s:
            self.now_s, _, action = heapq.heappop(self._due)
            action()
        self.now_s = end_s

    def _carry(self, frame, side):
        for delay_s in self.delays(frame, side):
            self.call_later(delay_s, lambda: self.lanes[1 - side].hear(unpack_frame(frame)))


class Pipe:
    """A link of one speed with a queue of any length."""

    def __init__(self, bytes_per_s, round_trip_s):
        self.bytes_per_s, self.round_trip_s = bytes_per_s, round_trip_s
        self.pair, self.carried, self.longest_wait_s = Pair(self._delays), 0, 0
        self._free_s = [0, 0]

    def _delays(self, frame, side):
        self.carried += len(frame)
        self._free_s[side] = max(self._free_s[side], self.pair.now_s) + len(frame) / self.bytes_per_s
        self.longest_wait_s = max(self.longest_wait_s, wait_s := self._free_s[side] - self.pair.now_s)
        return [wait_s + self.round_trip_s / 2]

    def transfer(self, ends, for_s):
        """Returns how many bytes each stream brought."""
        counts = [0] * len(ends)
        for _ in range(int(for_s * 200)):
            self.pair.run(0.005)
            counts = [count + len(take_all(reader)) for count, (_, reader) in zip(counts, ends, strict=True)]
        return counts


def take_all(stream):
    return b"".join(iter(lambda: stream.read(0) or b"", b""))


def test_lost_repeated_and_reordered_frames_change_no_byte(seed):
    chance = random.Random(seed)
    loss, repeats, spread_s = chance.choice([0, 0.05, 0.3]), chance.choice([0, 0.3]), chance.choice([0, 0.02, 1])

    def delays(frame, side):
        copies = (chance.random() >= loss) + (chance.random() < repeats)
        return [0.01 + chance.random() * spread_s for _ in range(copies)]

    pair = Pair(delays, chance.choice([2300, 2**20]))
    ends = [end for _ in range(3) for end in pair.open()]
    wanted = [chance.randbytes(chance.choice([0, 1, 3000, 400_000])) for _ in ends]
    written, got = [0] * len(ends), [b""] * len(ends)
    for step in range(3000):
        if step == 200:
            spread_s = 0
        for index, end in enumerate(ends):
            if chance.random() < 0.3 and not end.outgoing.is_finished:
                piece = wanted[index][written[index] :][: chance.choice([1, 700, 90_000])]
                written[index] += len(piece)
                end.write(piece, 0) if piece else end.finish()
            if chance.random() < 0.3:
                got[index ^ 1] += take_all(end)
        pair.run(chance.choice([0.001, 0.05, 0.4]))
        if got == wanted and all(end.outgoing.end_delivered for end in ends):
            break
    assert got == wanted
    assert [(end.read(0), end.drain(0)) for end in ends] == [(b"", True)] * len(ends)
    assert [lane.window.in_flight for lane in pair.lanes] == [0, 0]


def test_any_frame_at_all_gives_bounded_bytes_or_a_clean_error(seed):
    chance, pair = random.Random(seed), Pair(lambda frame, side: [])
    for _ in range(30):
        end = pair.open()[0]
        end.write(bytes(chance.choice([0, 50_000])), 0)
        for _ in range(10):
            numbers = [chance.choice([0, 0, 0, 1, 2, 4096, 5000, 2**31]) for _ in range(5)]
            flags, data = chance.choice([0, 1, 2, 4, chance.randrange(256)]), bytes(chance.choice([0, 1, 200_000]))
            pair.lanes[0].hear(unpack_frame(Frame(end.id, flags, *numbers, data).pack()))
        try:
            assert len(take_all(end)) <= FIRST_CREDIT_BYTES
        except SteadError:
            assert end.failure
        end.close()
        assert pair.lanes[0].window.in_flight == 0


@pytest.mark.parametrize(
    "frames",
    [[(0, 0, 0, bytes(FIRST_CREDIT_BYTES + 1))], [(0, 0, 5, b"")], [(END, 0, 0, b""), (0, 0, 0, b"more")]],
    ids=["past the credit", "has what was never sent", "past its own end"],
)
def test_a_side_that_breaks_the_rules_loses_the_stream(frames):
    pair = Pair()
    end = pair.open()[0]
    for flags, offset, received, data in frames:
        pair.lanes[0].hear(Frame(end.id, flags, offset=offset, received=received, data=data))
    assert isinstance(end.failure, BadMessage) and not pair.lanes[0].streams


@pytest.mark.parametrize(
    ("bytes_per_s", "round_trip_s", "for_s", "wait_s"),
    [(37_500, 0.1, 60, 1.0), (10**6, 0.05, 10, 0.06), (10**7, 0.05, 4, 0.06), (10**7, 0.3, 10, 0.15)],
)
@pytest.mark.parametrize("streams", [1, 8])
def test_streams_fill_a_link_and_share_it_and_queue_little(bytes_per_s, round_trip_s, for_s, wait_s, streams):
    pipe = Pipe(bytes_per_s, round_trip_s)
    ends, data = [pipe.pair.open() for _ in range(streams)], bytes(2 * bytes_per_s * for_s)
    for writer, _ in ends:
        writer.write(data, 0)
    counts = pipe.transfer(ends, for_s)
    assert sum(counts) > 0.65 * bytes_per_s * for_s
    assert min(counts) > 0.7 * max(counts)
    assert pipe.carried < 1.1 * sum(counts) + 2 * bytes_per_s * (round_trip_s + wait_s)
    assert pipe.longest_wait_s < wait_s + round_trip_s  # the last doubling overshoots
    pipe.longest_wait_s = 0
    pipe.transfer(ends, for_s / 4)
    assert pipe.longest_wait_s < wait_s


def test_the_window_follows_a_link_that_gets_slower_and_then_longer():
    pipe = Pipe(4 * 10**6, 0.02)
    ends = [pipe.pair.open()]
    ends[0][0].write(bytes(10**8), 0)
    pipe.transfer(ends, 2)
    pipe.bytes_per_s = 400_000
    pipe.transfer(ends, 3)
    pipe.longest_wait_s = 0
    assert pipe.transfer(ends, 2)[0] > 700_000 and pipe.longest_wait_s < 0.05
    pipe.round_trip_s = 0.2
    pipe.transfer(ends, 12)
    assert pipe.transfer(ends, 2)[0] > 700_000


def test_a_link_whose_round_trips_vary_by_themselves_is_not_taken_for_a_full_one():
    """As on Wi-Fi, or a machine that is busy."""
    pipe, chance, arrivals_s = Pipe(10**7, 0.002), random.Random(0), [0, 0]
    steady = pipe.pair.delays

    def unsteady(frame, side):
        due_s = pipe.pair.now_s + steady(frame, side)[0] + chance.choice([0, chance.uniform(0, 0.03)])
        arrivals_s[side] = max(arrivals_s[side] + 1e-6, due_s)
        return [arrivals_s[side] - pipe.pair.now_s]

    pipe.pair.delays, ends = unsteady, [pipe.pair.open()]
    ends[0][0].write(bytes(10**8), 0)
    assert pipe.transfer(ends, 4)[0] > 0.7 * 4 * 10**7


def test_a_fast_link_that_is_served_in_bursts_queues_little():
    """As when a processor is the limit."""
    pipe = Pipe(3 * 10**8, 0.0004)
    steady = pipe.pair.delays

    def in_bursts(frame, side):
        [delay_s] = steady(frame, side)
        late_s = (pipe.pair.now_s + delay_s) % 0.03
        return [delay_s + (0.03 - late_s if late_s > 0.015 else 0)]

    pipe.pair.delays, ends = in_bursts, [pipe.pair.open()]
    ends[0][0].write(bytes(10**8), 0)
    assert pipe.transfer(ends, 0.5)[0] > 4 * 10**7 and pipe.longest_wait_s < 0.01


def test_a_reader_that_rests_holds_up_its_writer_and_no_other_stream():
    pair = Pair()
    (writer, reader), (other_writer, other_reader) = pair.open(), pair.open()
    assert not writer.write(bytes(10**7), 0)
    pair.run(3 * STREAM_SILENCE_S)
    other_writer.write(b"passes", 0)
    pair.run(0.01)
    assert other_reader.read(0) == b"passes"
    assert len(take_all(reader)) == FIRST_CREDIT_BYTES


def test_a_stream_whose_other_side_vanished_is_cleared_away():
    sent = []
    pair = Pair(lambda frame, side: sent.append(len(frame) - HEADER_BYTES) or [])
    writer = pair.open()[0]
    writer.write(bytes(10_000), 0)
    pair.run(STREAM_SILENCE_S + 1)
    with pytest.raises(OutcomeUnknown, match="silent"):
        writer.drain(0)
    assert not pair.lanes[0].streams and sum(sent) < 11_000


def test_streams_past_the_limit_are_refused():
    pair = Pair()
    ends = [pair.open() for _ in range(MAX_STREAMS)]
    with pytest.raises(Busy, match=f"{MAX_STREAMS} streams"):
        pair.open()
    ends[0][0].close()
    pair.run(0.01)
    assert pair.open()


def test_records_arrive_whole_or_not_at_all():
    packed = pack_record("one") + pack_record("two")
    assert list(records_in((packed[at : at + 1] for at in range(len(packed))), str)) == ["one", "two"]
    for bad in (packed[:-1], b"\xff" * 4):
        with pytest.raises(BadMessage):
            list(records_in([bad], str))
