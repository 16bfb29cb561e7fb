import hashlib
import os
import threading
import time
import tracemalloc
from contextlib import closing

import pytest
from msgspec.structs import replace

from stead import BadMessage, DesktopNode, DiskFull, NotFound, TooLarge
from stead.messages.protocol import Hello
from stead.messages.stream import KEEP_FILES_S, MAX_TRANSFER_BYTES, StreamOffer
from tests.support.fixtures import Site
from tests.support.slow_link import SlowLink
from tests.support.waiting import until

DATA = os.urandom(3 * 2**20)


class Killed(Exception):
    pass


def streams(site):
    return site.node.core.context.streams


def kept(site):
    return list((site.host_home / "host" / "streams").glob("*"))


def claimed(site, upload):
    with streams(site).claim(upload) as file:
        return file.read_bytes()


def uploaded(hosts, host, data, **options):
    """An offer that holds its bytes asks nothing of its source."""
    digest = hashlib.sha256(data).hexdigest()
    return hosts.relay(host, StreamOffer(digest, len(data), digest, data), host, "test", **options)


def once_under_way(action):
    """A progress callback that acts the first time that a third is done."""
    pending = [action]
    return lambda done, total: pending and 3 * done > total and pending.pop()()


def kill():
    raise Killed


@pytest.fixture
def far(remote_site, broker, tmp_path):
    """Another desktop's connector, and the link between it and the broker."""
    with SlowLink(broker.url) as link, DesktopNode.open(tmp_path / "far", nats_url=link.url, local_host=False) as desk:
        desk.hosts.add("box")
        yield desk._connector, link


def test_bytes_go_both_ways_through_a_restart_of_the_host_and_leave_nothing_behind(site):
    hosts = site.desk._connector
    for data in (b"", b"few"):
        assert (offer := streams(site).offer(data)).inline == data
        assert b"".join(hosts.read_stream(site.host, offer)) == data
        assert claimed(site, uploaded(hosts, site.host, data)) == data

    def restart():
        site.stop_host()
        site.start_host()

    large = 8 * DATA
    (file := streams(site).new_file()).write_bytes(large)
    chunks = hosts.read_stream(site.host, streams(site).offer(file))
    first = next(chunks)
    restart()
    assert first + b"".join(chunks) == large
    assert claimed(site, uploaded(hosts, site.host, DATA, on_progress=once_under_way(restart))) == DATA
    until(lambda: not kept(site))


def test_a_cut_of_the_link_costs_only_what_was_on_its_way(remote_site, far):
    hosts, link = far
    link.round_trip_s, link.bytes_per_s = 0.01, 20 * 10**6
    got, cut = b"", once_under_way(link.cut)
    for chunk in hosts.read_stream("box", streams(remote_site).offer(DATA)):
        got += chunk
        cut(len(got), len(DATA))
    assert got == DATA
    assert claimed(remote_site, uploaded(hosts, "box", DATA, on_progress=once_under_way(link.cut))) == DATA
    assert link.carried < 2.5 * len(DATA)


def test_a_relay_that_is_run_again_goes_on_where_it_stopped(remote_site, broker, tmp_path):
    hosts = remote_site.desk._connector
    with Site(tmp_path / "other-desk", tmp_path / "other", "other", broker.url) as target:
        remote_site.desk.hosts.add("other")
        with pytest.raises(Killed):
            hosts.relay("box", streams(remote_site).offer(DATA), "other", "move", on_progress=once_under_way(kill))
        progress = []
        offer = streams(remote_site).offer(DATA)
        upload = hosts.relay("box", offer, "other", "move", on_progress=lambda *now: progress.append(now))
        assert progress[0][0] > len(DATA) / 3 and progress[-1] == (len(DATA), len(DATA))
        with pytest.raises(Killed), streams(target).claim(upload):
            kill()
        assert hosts.relay("box", offer, "other", "move") == upload  # the offer is gone, so nothing was read
        assert claimed(target, upload) == DATA
        with pytest.raises(NotFound):
            claimed(target, upload)


def test_requests_are_answered_during_a_transfer_on_a_slow_link(remote_site, far):
    hosts, link = far
    link.bytes_per_s, got, waits_s = 500_000, [], []
    offer = streams(remote_site).offer(DATA[: 2**20])
    reader = threading.Thread(target=got.extend, args=[hosts.read_stream("box", offer)])
    reader.start()
    while reader.is_alive():
        before = link.carried
        hosts.call("box", Hello())
        waits_s.append((link.carried - before) / link.bytes_per_s)
    assert b"".join(got) == DATA[: 2**20]
    assert sorted(waits_s)[len(waits_s) // 2] < 0.15


def test_memory_does_not_follow_the_size(local_site):
    with open(path := streams(local_site).new_file(), "wb") as file:
        file.truncate(150 * 2**20)
    offer = streams(local_site).offer(path)
    tracemalloc.start()
    try:
        assert sum(map(len, local_site.desk._connector.read_stream("local", offer))) == offer.size
        assert tracemalloc.get_traced_memory()[1] < 60 * 2**20
    finally:
        tracemalloc.stop()


def test_a_host_that_sends_other_bytes_than_it_offered_is_not_believed(local_site):
    hosts = local_site.desk._connector
    for size in (100_000, len(DATA) + 1):
        got = []
        with pytest.raises(BadMessage, match="did not send"):
            got.extend(hosts.read_stream("local", replace(streams(local_site).offer(DATA), size=size)))
        assert sum(map(len, got)) <= size
    with pytest.raises(BadMessage, match="not those that were announced"):
        hosts.relay("local", replace(streams(local_site).offer(DATA), digest="0" * 64), "local", "test")
    assert {path.suffix for path in kept(local_site)} == {".offer"}


def test_what_is_too_large_is_refused_before_it_is_read(local_site, tmp_path, monkeypatch):
    hosts = local_site.desk._connector
    with open(huge := tmp_path / "huge", "wb") as file:
        file.truncate(MAX_TRANSFER_BYTES + 1)
    with pytest.raises(TooLarge, match="64 GiB"):
        streams(local_site).offer(huge)
    with pytest.raises(TooLarge, match="offers"):
        hosts.read_whole("local", replace(streams(local_site).offer(DATA), size=2**30))
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 1000}))
    with pytest.raises(DiskFull, match="1000 bytes free"):
        uploaded(hosts, "local", DATA)


def test_what_a_reader_left_is_cleared_away(local_site):
    hosts = local_site.desk._connector
    with closing(hosts.read_stream("local", streams(local_site).offer(DATA))) as chunks:
        next(chunks)
    until(lambda: not kept(local_site) and "stead-stream" not in [each.name for each in threading.enumerate()])
    never_read = streams(local_site).offer(DATA)
    os.utime(*kept(local_site), (0, time.time() - KEEP_FILES_S - 1))
    recent = streams(local_site).offer(DATA)
    streams(local_site).files.forget_old()
    assert b"".join(hosts.read_stream("local", recent)) == DATA
    with pytest.raises(NotFound, match="no longer has"):
        list(hosts.read_stream("local", never_read))


def test_a_desktop_that_closes_at_once_still_ends_its_streams_and_releases_what_it_read(remote_site, tmp_path):
    with remote_site.open_desk(tmp_path / "brief") as desk:
        unfinished = desk._connector.read_stream("box", streams(remote_site).offer(DATA))
        next(unfinished)
        assert desk._connector.read_whole("box", streams(remote_site).offer(DATA)) == DATA
    until(lambda: len(kept(remote_site)) == 1 and "stead-stream" not in [each.name for each in threading.enumerate()])
