"""What a real nats-server refuses under the configuration that Stead writes."""

import msgspec
import pytest

from stead.actors.links.nats.access import Endpoint
from stead.desktopnode.broker.keys import new_login_key
from stead.messages.errors import BrokerError
from stead.messages.subjects import events, replies, requests
from tests.support.waiting import until


@pytest.fixture
def members(broker, serve):
    hosts = {name: broker.invite("host", name).access for name in ("a", "b")}
    desktops = {
        name: broker.invite("desktop", name, granted).access for name, granted in (("ann", ["a"]), ("bo", ["a", "b"]))
    }
    serve()
    return hosts | desktops


def denied(wire, action, subjects):
    return [subject for subject in subjects if "Permissions Violation" in getattr(wire, action)(subject)]


def test_a_host_serves_and_publishes_only_as_itself(ends, members):
    wire = ends.wire(members["a"])
    forbidden = [events("b"), replies("b", "bo", "i", "t"), requests("b", "bo"), requests("a", "ann"), "_INBOX.x"]
    assert denied(wire, "publish", [events("a"), replies("a", "ann", "i", "t"), *forbidden]) == forbidden
    forbidden = [requests("b"), requests("*"), events("b"), replies("b"), replies("a"), "stead.a.>", ">"]
    assert denied(wire, "subscribe", [requests("a"), *forbidden]) == forbidden
    with pytest.raises(BrokerError, match="serve as the host b"):
        ends.server_link(members["a"], "b").wait_connected(30)


def test_a_desktop_reaches_only_its_hosts_and_only_as_itself(ends, members):
    wire = ends.wire(members["ann"])
    forbidden = [requests("b", "ann"), requests("a", "bo"), events("a"), replies("a", "bo", "i", "t"), "$SYS.REQ.x"]
    assert denied(wire, "publish", [requests("a", "ann"), *forbidden]) == forbidden
    forbidden = [events("b"), events("*"), requests("a"), replies("a", "bo"), replies("a"), replies("b", "ann"), ">"]
    assert denied(wire, "subscribe", [events("a"), replies("a", "ann"), *forbidden]) == forbidden


def test_a_desktop_cannot_have_a_host_answer_into_its_events_or_anothers_inbox(ends, members):
    ends.responder(members["a"], "a")
    bo, ann = ends.wire(members["bo"]), ends.wire(members["ann"])
    bo.subscribe(events("a")), bo.subscribe(replies("a", "bo"))
    for target in (events("a"), replies("a", "bo", "i", "t")):
        ann.publish(requests("a", "ann"), "echo forged", reply=target)
    ends.caller(members["ann"], "a").round_trip()
    assert bo.say() == ""


def test_a_desktop_whose_last_host_is_gone_may_do_nothing(ends, broker, members):
    broker.revoke("a")
    broker.invite("host", "a")
    wire, everything = ends.wire(members["ann"]), [requests("a", "ann"), events("a"), events("b"), "x"]
    assert denied(wire, "publish", everything) == denied(wire, "subscribe", everything) == everything


def test_a_broker_with_no_members_admits_nobody(ends, broker, serve):
    access = broker.invite("host", "a").access
    broker.revoke("a")
    serve()
    for seed in (None, new_login_key().seed, access.seed):
        assert "Authorization Violation" in ends.wire(msgspec.structs.replace(access, seed=seed)).login_answer


def test_plain_text_is_not_served(ends, members):
    [endpoint] = members["a"].endpoints
    plain = msgspec.structs.replace(members["a"], endpoints=[Endpoint(endpoint.host, endpoint.port, tls=False)])
    with pytest.raises(ConnectionError):
        until(ends.wire(plain).say)


def test_an_invitation_works_at_once_on_a_running_broker_by_address_or_by_name(ends, broker, serve):
    serve()
    ends.responder(broker.invite("host", "box").access)
    ends.caller(broker.invite("desktop", "me", ["box"], address="localhost").access).round_trip()


def test_revoking_cuts_off_that_member_and_disturbs_no_other(ends, broker, members, caplog):
    host = ends.responder(members["a"], "a")
    ann, bo = (ends.caller(members[name], "a").ready() for name in ("ann", "bo"))
    bo.send(b"slow")
    until(lambda: host.held)
    broker.revoke("ann")
    assert "Authorization Violation" in ends.wire(members["ann"]).login_answer
    ann.refusal("refused the login")
    assert not ann.send(b"x")
    host.held[b"slow"](b"answered after the reload")
    until(lambda: bo.replies == [b"answered after the reload"])
    assert (bo.connections, host.announcements) == (1, 1)
    assert [record.message for record in caplog.records if not record.name.startswith("stead.")] == []


def test_replacing_a_token_ends_the_old_one_and_keeps_the_grants(ends, broker, members):
    old = ends.responder(members["a"], "a")
    ends.responder(broker.invite("host", "a", replace=True).access, "a")
    ends.caller(broker.invite("desktop", "ann", replace=True).access, "a").round_trip()
    with pytest.raises(BrokerError, match="refused the login"):
        until(lambda: old.link.wait_connected(0) is None)


def test_a_grant_and_its_withdrawal_reach_a_connected_desktop(ends, broker, members):
    ends.responder(members["b"], "b")
    ann = ends.caller(members["ann"], "b")
    ann.refusal("does not let ann reach the host b")
    assert ann.connections == 0
    broker.grant("ann", ["b"])
    ann.round_trip()
    broker.withdraw("ann", ["b"])
    until(lambda: not ann.connected)
    assert not ann.send(b"x")
