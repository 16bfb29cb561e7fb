import errno
import os
import random

import pytest

from stead.hostnode.processes.keeper import log
from stead.hostnode.processes.keeper.modes import Modes
from stead.hostnode.processes.log_reader import OVERHEAD_BYTES, read_log
from stead.messages import codec


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 100)


def test_any_read_gives_the_bytes_and_streams_that_were_written_there(tmp_path, small_segments, seed):
    chance, writer, truth = random.Random(seed), log.LogWriter(), []
    for _ in range(300):
        data, is_stderr = chance.randbytes(chance.randint(1, 30)), chance.random() < 0.5
        writer.append(data, is_stderr)
        truth += [(byte, is_stderr) for byte in data]
        offset = chance.randrange(max(0, len(truth) - 600), len(truth))
        output = read_log(tmp_path, offset, chance.randint(1, 80))
        got = [(byte, chunk.is_stderr) for chunk in output.chunks for byte in chunk.data]
        assert got and got == truth[output.start : output.end]
        assert (output.start - output.dropped, output.written) == (offset, len(truth))
    assert len(list(tmp_path.glob("*.log"))) == log.MAX_SEGMENTS


def test_output_that_switches_streams_at_every_byte_still_fits_a_reply(tmp_path):
    writer = log.LogWriter()
    for number in range(10_000):
        writer.append(b"oe"[number % 2 :][:1], bool(number % 2))
    output = read_log(tmp_path, 0, 10_000)
    assert all(chunk.data == (b"e" if chunk.is_stderr else b"o") for chunk in output.chunks)
    assert 0 < len(output.data) < len(codec.encode(output)) <= len(output.data) + OVERHEAD_BYTES


def test_a_hold_keeps_what_a_reader_needs_until_it_moves_on(tmp_path, small_segments):
    writer = log.LogWriter()
    writer.hold(0)
    while not writer.full_until():
        writer.append(b"x" * 50, False)
    writer.append(b"last words", False)
    assert read_log(tmp_path, 0, 1).dropped == 0
    writer.hold(writer.written)
    assert not writer.full_until()


def test_what_a_full_disk_refused_is_reported_as_dropped(tmp_path, monkeypatch):
    def refuse(descriptor, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    writer = log.LogWriter()
    writer.append(b"one", False)
    with monkeypatch.context() as full:
        full.setattr(os, "write", refuse)
        writer.append(b"lost", False)
    assert read_log(tmp_path, 3, 100, known_length=7).dropped == 4
    writer.append(b"two", False)
    output = read_log(tmp_path, 3, 100)
    assert (output.dropped, output.start, output.data) == (4, 7, b"two")


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_terminal_modes_are_followed_however_the_output_is_cut(size):
    output = b"\x1b[?1049h\x1b[?1000;1006hdraw\x1b[?25l\x1b[?2004h\x1b[?9999h\x1b[?1$p\x1b[?2004l"
    modes = Modes()
    results = [modes.feed(output[start : start + size]) for start in range(0, len(output), size)]
    assert results[-1] == ((-25, 1000, 1006, 1049), (), 0)
