import os

from tests.support.waiting import until

DATA = os.urandom(3 * 2**20)


def streams(site):
    return site.node.core.context.streams


def kept(site):
    return list((site.host_home / "host" / "streams").glob("*"))


def test_bytes_go_both_ways_and_leave_nothing_behind(site):
    hosts = site.desk._connector
    for data in (b"", b"few", DATA):
        offer = streams(site).offer(data)
        assert (offer.inline is None) == (data is DATA)
        assert b"".join(hosts.read_stream(site.host, offer)) == data
        with streams(site).claim(hosts.upload(site.host, data, "test")) as file:
            assert file.read_bytes() == data
    until(lambda: not kept(site))
