"""What the NATS link does beyond the contract that both links share."""

import signal
import subprocess
import sys
import threading

import pytest

from stead.actors.links.nats.connection import MAX_UNSENT_BYTES
from stead.messages import subjects
from tests.support.broker import PASSWORD, free_port
from tests.support.links import Caller, access_to
from tests.support.waiting import until


def test_one_connection_and_thread_carry_every_host_apart(ends, access):
    hosts = {name: ends.responder(access, name) for name in ("a", "b", "c")}
    threads = threading.active_count()
    client = ends.client(access)
    callers = {name: Caller(client.link(name)).ready() for name in hosts}
    assert threading.active_count() == threads + 1
    for name, host in hosts.items():
        host.link.publish(name.encode())
    callers["b"].link.close()
    for name in ("a", "c"):
        callers[name].round_trip()
        assert callers[name].events == [name.encode()]


def test_a_request_to_an_absent_host_is_reported_undelivered(ends, access):
    caller = ends.caller(access).ready()
    assert caller.link.request("token-1", b"x")
    until(lambda: caller.undelivered == ["token-1"])
    assert caller.replies == []


def test_both_replies_of_two_hosts_with_one_name_arrive(ends, access):
    ends.responder(access), ends.responder(access)
    caller = ends.caller(access).ready()
    caller.send(b"echo")
    until(lambda: caller.replies == [b"echo", b"echo"])


def test_both_ends_return_after_the_broker_and_nothing_from_between_is_sent(ends, nats, access):
    host, caller = ends.responder(access), ends.caller(access).ready()
    nats.kill()
    caller.refusal("connection refused")
    until(lambda: not host.link.wait_connected(0))
    assert not caller.send(b"while away")
    host.link.publish(b"while away")
    nats.start()
    caller.round_trip()
    until(lambda: host.announcements > 1)  # a request can be served a moment before that
    assert (host.received, caller.events, host.announcements) == ([], [], 2)


def test_a_host_added_while_the_broker_is_away_is_told_why(ends):
    client = ends.client(access_to(f"nats://me:{PASSWORD}@127.0.0.1:{free_port()}"))
    Caller(client.link("a")).refusal("connection refused")
    assert PASSWORD not in Caller(client.link("b")).refusal("connection refused")


def test_a_frozen_broker_is_noticed_with_unsent_data_bounded_and_dropped(ends, nats, access):
    host, caller = ends.responder(access), ends.caller(access).ready()
    nats.process.send_signal(signal.SIGSTOP)
    frame = bytes(2**20)
    accepted = sum(caller.send(frame) for _ in range(500))
    assert 0 < accepted * len(frame) < 3 * MAX_UNSENT_BYTES
    caller.refusal("does not answer")
    nats.kill()
    nats.start()
    caller.round_trip()
    assert host.received == []


def test_the_payload_limit_is_the_brokers(ends, start_broker):
    access = access_to(start_broker(max_payload=4096).url)
    host, caller = ends.responder(access), ends.caller(access).ready()
    assert host.link.max_payload == caller.link.max_payload == 4096
    assert not caller.send(bytes(4097))
    host.link.publish(bytes(4097))
    caller.round_trip()
    assert (caller.connections, host.announcements, caller.events) == (1, 1, [])


@pytest.mark.parametrize(
    "reply",
    [
        "",
        subjects.events("box"),
        subjects.replies("box", "other", "inbox", "token"),
        subjects.replies("elsewhere", "me", "inbox", "token"),
        subjects.replies("box", "me", "inbox", "*"),
        subjects.replies("box", "me", "inbox", "x" * 3000),
        subjects.replies("box", "me", "inbox", "\xff"),
    ],
    ids=["none", "events", "another caller", "another host", "wildcard", "long", "not UTF-8"],
)
def test_a_host_ignores_a_request_whose_reply_would_not_go_to_its_caller(ends, access, reply):
    host, wire = ends.responder(access), ends.wire(access)
    wire.publish(subjects.requests("box", "me"), "misdirected", reply)
    wire.publish(subjects.requests("box", "me"), "proper", subjects.replies("box", "me", "inbox", "token"))
    until(lambda: host.received)
    assert (host.received, host.announcements) == ([b"proper"], 1)


def test_a_malformed_header_or_a_failing_listener_does_not_end_the_connection(ends, access):
    caller, wire = ends.caller(access).ready(), ends.wire(access)
    caller.on_event = lambda frame: caller.events.append(1 / len(frame))
    wire.say(f"HPUB {subjects.events('box')} 1 1", "N")
    wire.publish(subjects.events("box"), "ok")
    until(lambda: caller.events == [0.5])
    assert caller.connections == 1


def test_a_listener_may_close_the_client(ends, access):
    client = ends.client(access)
    caller = Caller(client.link("box")).ready()
    caller.on_undelivered = lambda token: (client.close(), caller.undelivered.append(token))
    caller.send(b"x")
    until(lambda: caller.undelivered and not caller.send(b"y"))


GUEST = """
import asyncio, gc, os, signal, sys, threading
from stead.actors.links.nats.client import NatsClient
from stead.actors.links.nats.server import NatsServerLink
from tests.support.links import Caller, Responder, access_to

def state():
    gc.collect()
    return threading.enumerate(), os.listdir("/dev/fd"), [signal.getsignal(number) for number in range(1, 30)]

async def app():
    before = state()
    good, wrong, away = map(access_to, sys.argv[1:])
    clients = [NatsClient(each) for each in (good, wrong, away)]
    hosts = [NatsServerLink(each, "box") for each in (good, away)]
    callers = [Caller(client.link("box")) for client in clients]
    for host in hosts:
        Responder(host)
    callers[0].round_trip(), callers[1].refusal("refused the login"), callers[2].refusal("connection refused")
    for end in clients + hosts:
        end.close()
    assert state() == before, (state(), before)

asyncio.run(app())
"""


def test_closing_leaves_no_thread_descriptor_handler_or_output(nats, pytestconfig):
    urls = [nats.url, nats.url.replace(PASSWORD, "wrong"), f"nats://127.0.0.1:{free_port()}"]
    command = [sys.executable, "-W", "error", "-c", GUEST, *urls]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
