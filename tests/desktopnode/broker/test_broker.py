import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stead.actors.links.nats.joining import join, try_login
from stead.actors.links.nats.loading import load_access
from stead.desktopnode.broker.broker import Broker
from stead.messages.errors import BadSettings, BrokerError, InvalidInput, NameTaken, NotFound, UnknownHost


@pytest.fixture(autouse=True)
def never_replaced(monkeypatch):
    monkeypatch.setattr("os.execv", lambda *_: pytest.fail("`serve` would have replaced the test's process"))


def files_of(broker):
    return {path.name: path.read_bytes() for path in broker.folder.iterdir()}


@pytest.mark.parametrize(
    ("address", "listen", "expected"),
    [
        (None, None, ("127.0.0.1:4222", "127.0.0.1:4222")),
        ("Hub.example", None, ("hub.example:4222", "hub.example:4222")),
        ("hub.example:5000", "0.0.0.0", ("hub.example:5000", "0.0.0.0:5000")),
        (None, "192.0.2.1:5000", ("192.0.2.1:5000", "192.0.2.1:5000")),
        ("2001:db8::1", "::", ("[2001:db8::1]:4222", "[::]:4222")),
    ],
)
def test_a_broker_is_on_loopback_unless_given_an_address(home, address, listen, expected):
    status = Broker(home).init(address, listen=listen)
    assert (status.address, status.listen) == expected


@pytest.mark.parametrize("address", ["0.0.0.0", 'a"\nno_auth_user: x', "a:0", "a:70000", "tls://a"])
def test_an_address_that_nobody_could_connect_to_sets_nothing_up(home, address):
    with pytest.raises(InvalidInput):
        Broker(home).init(address)
    with pytest.raises(BrokerError, match="No broker is set up"):
        Broker(home).status()


def test_the_brokers_files_are_private_and_hold_no_members_secret(broker):
    seed = broker.invite("host", "box").seed.encode()
    assert not any(seed in content for content in files_of(broker).values())
    assert [stat.S_IMODE(path.stat().st_mode) for path in (broker.folder, broker.folder / "key.pem")] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda broker: broker.init(), BrokerError),
        (lambda broker: broker.invite("host", "box"), NameTaken),
        (lambda broker: broker.invite("host", "BOX", replace=True), NameTaken),
        (lambda broker: broker.invite("host", "a.>"), InvalidInput),
        (lambda broker: broker.invite("host", "other", ["box"]), InvalidInput),
        (lambda broker: broker.invite("desktop", "*", ["box"]), InvalidInput),
        (lambda broker: broker.invite("desktop", "me"), InvalidInput),
        (lambda broker: broker.invite("desktop", "me", ["typo"]), UnknownHost),
        (lambda broker: broker.grant("box", ["box"]), NotFound),
        (lambda broker: broker.revoke("box", "desktop"), NotFound),
    ],
)
def test_a_refused_change_changes_nothing(broker, change, error):
    broker.invite("host", "box")
    before = files_of(broker)
    with pytest.raises(error):
        change(broker)
    assert files_of(broker) == before


def test_revoking_a_name_takes_both_of_a_machines_roles(broker):
    broker.invite("host", "laptop"), broker.invite("desktop", "laptop", ["laptop"])
    assert [member.role for member in broker.revoke("laptop")] == ["host", "desktop"]
    assert broker.status().members == []


def test_a_members_file_edited_into_a_wildcard_is_refused(broker):
    broker.invite("host", "box")
    path = broker.folder / "members.json"
    path.write_text(path.read_text().replace('"box"', '"*"'))
    with pytest.raises(BadSettings, match=r"members\.json"):
        broker.invite("host", "other")


def test_invitations_made_at_once_all_work(broker, serve):
    serve()
    with ThreadPoolExecutor(4) as threads:
        invitations = list(threads.map(lambda number: broker.invite("host", f"h{number}"), range(4)))
    for invitation in invitations:
        try_login(invitation.access)
    assert len(broker.status().members) == 4


def test_one_broker_runs_at_a_time_on_loopback_alone_and_a_killed_one_is_known_to_be_gone(broker, serve):
    process = serve()
    assert broker.status().pid == process.pid
    sockets = psutil.Process(process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    with pytest.raises(BrokerError, match=f"already running, as process {process.pid}"):
        broker.serve()
    process.kill(), process.wait()
    assert broker.status().pid is None


def test_a_port_in_use_is_named_and_not_remembered(broker):
    before = broker.status()
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(BrokerError, match="cannot listen"):
        broker.serve(f"127.0.0.1:{other.getsockname()[1]}")
    assert broker.status() == before


def test_joining_keeps_the_token_for_its_user_alone_even_while_the_broker_is_away(broker, home):
    membership = join(broker.invite("host", "box").token, "host", home)
    assert (membership.name, membership.reachable, membership.replaced) == ("box", False, False)
    assert stat.S_IMODE((home / "host.token").stat().st_mode) == 0o600


def test_a_revoked_token_or_an_impostors_certificate_leaves_the_earlier_token_in_place(broker, serve, home, tmp_path):
    good, revoked = (broker.invite("host", name).token for name in ("good", "revoked"))
    broker.revoke("revoked")
    another = Broker(tmp_path / "another")
    another.init(broker.status().address)
    serve()
    assert join(good, "host", home).reachable
    for token, cause in ((revoked, "refused the login"), (another.invite("host", "x").token, "not trusted")):
        with pytest.raises(BrokerError, match=cause):
            join(token, "host", home)
    assert load_access(home, "host").name == "good"
