"""What every link promises, shown on the local socket and on a real nats-server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stead.actors.links.local import LocalClientLink, LocalServerLink, socket_path
from tests.support.broker import Broker
from tests.support.links import Caller, Ends, Responder, access_to
from tests.support.waiting import until


class Local:
    def __init__(self, ends, folder):
        (folder / "host").mkdir()
        self._ends, self._path = ends, socket_path(folder)

    def host(self):
        return Responder(self._ends.enter_context(closing(LocalServerLink(self._path))))

    def desktop(self):
        return Caller(self._ends.enter_context(closing(LocalClientLink(self._path))))


class Nats:
    def __init__(self, ends, folder):
        self._ends, self._access = ends, access_to(ends.enter_context(Broker(folder)).url)

    def host(self):
        return self._ends.responder(self._access)

    def desktop(self):
        return self._ends.caller(self._access)


@pytest.fixture(params=[Local, Nats])
def links(request, tmp_path):
    with Ends() as ends:
        yield request.param(ends, tmp_path)


def connected(links):
    desktop = links.desktop()
    desktop.round_trip()
    return desktop


def certainly_not_delivered(desktop, token):
    return not desktop.link.request(token, token.encode()) or until(lambda: token in desktop.undelivered)


def test_a_reply_goes_to_its_caller_alone_and_an_event_to_every_desktop(links):
    host, asker, other = links.host(), connected(links), connected(links)
    assert asker.send(b"echo mine")
    until(lambda: b"echo mine" in asker.replies)
    host.link.publish(b"news")
    until(lambda: asker.events == other.events == [b"news"])
    assert b"echo mine" not in other.replies


def test_the_host_is_told_when_it_can_be_heard(links):
    host = links.host()
    until(lambda: host.announcements)


def test_a_held_request_delays_no_other_and_can_be_answered_later_from_any_thread(links):
    host, desktop = links.host(), connected(links)
    desktop.send(b"slow")
    desktop.round_trip()
    host.held[b"slow"](b"running"), host.held[b"slow"](b"done")
    until(lambda: [reply for reply in desktop.replies if not reply.startswith(b"echo")] == [b"running", b"done"])


def test_frames_keep_their_bytes_and_their_order(links):
    host, desktop = links.host(), connected(links)
    frames = [b"", b"\r\nPING\r\n", bytes(range(256)), *(b"%d" % number for number in range(1000))]
    for frame in frames:
        assert desktop.send(frame)
        host.link.publish(frame)
    until(lambda: host.received == desktop.events == frames)


def test_a_frame_at_the_limit_travels_each_way_and_a_larger_request_is_not_sent(links):
    host, desktop = links.host(), connected(links)
    largest = b"echo".ljust(desktop.link.max_payload, b"x")
    assert not desktop.send(largest + b"x")
    assert desktop.send(largest)
    host.link.publish(largest)
    until(lambda: largest in desktop.replies and desktop.events == [largest])
    assert desktop.connections == 1


def test_many_threads_may_send_at_once(links):
    _, desktop = links.host(), connected(links)
    frames = [(b"echo %d " % number) * 500 for number in range(400)]
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(desktop.send, frames))
    until(lambda: set(frames) <= set(desktop.replies))


def test_a_request_to_an_absent_host_is_known_not_to_arrive_and_never_does(links):
    desktop = links.desktop()
    until(lambda: desktop.connected or desktop.reasons)
    assert certainly_not_delivered(desktop, "early")
    host = links.host()
    desktop.round_trip()
    assert host.received == []


def test_a_closing_host_delivers_its_last_words_and_its_successor_is_reached(links):
    host, desktop = links.host(), connected(links)
    desktop.send(b"slow")
    until(lambda: host.held)
    host.held[b"slow"](b"last reply")
    host.link.publish(b"goodbye")
    host.link.close()
    until(lambda: desktop.events == [b"goodbye"] and b"last reply" in desktop.replies)
    links.host()
    desktop.round_trip()


def test_answering_a_desktop_that_has_left_harms_nobody(links):
    host, leaver, stayer = links.host(), connected(links), connected(links)
    leaver.send(b"slow")
    until(lambda: host.held)
    leaver.link.close()
    assert not leaver.send(b"after closing")
    host.held[b"slow"](b"too late")
    host.link.publish(b"news")
    until(lambda: stayer.events == [b"news"])
    assert leaver.events == []


def test_a_handler_that_raises_loses_only_that_request(links):
    host, desktop = links.host(), connected(links)
    host.held = None
    desktop.send(b"cannot be held")
    desktop.round_trip()
    assert (host.received, desktop.connections) == ([], 1)


@pytest.mark.parametrize("kind", [Local, Nats])
def test_closing_ends_every_thread(kind, tmp_path):
    before = set(threading.enumerate())
    with Ends() as ends:
        links = kind(ends, tmp_path)
        links.host(), connected(links)
    assert set(threading.enumerate()) <= before
