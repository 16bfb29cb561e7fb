import random
import subprocess
import sys

import pytest

from stead.actors.links.nats.access import Endpoint, token_path
from stead.actors.links.nats.invitation import Invitation, parse_token, save_invitation
from stead.actors.links.nats.loading import load_access
from stead.messages.errors import BadSettings, InsecureBroker, InvalidInput
from stead.messages.subjects import check_host_name
from tests.support.links import access_to

INVITATION = Invitation("desktop", "laptop", "127.0.0.1:4222", "SUSECRET", bytes(range(256)), ["box"])


@pytest.mark.parametrize(
    "name", ["", "a.b", "a b", "*", ">", "-a", 'a"', "$a", "a/b", "a\n", "é", "x" * 64, "local", "LOCAL"]
)
def test_a_name_that_is_unsafe_anywhere_is_refused(name):
    with pytest.raises(InvalidInput):
        check_host_name(name)


def test_a_url_outranks_the_environment_which_outranks_a_token(tmp_path, monkeypatch):
    assert load_access(tmp_path, "desktop") is None
    save_invitation(tmp_path, INVITATION)
    assert load_access(tmp_path, "host") is None
    monkeypatch.setenv("STEAD_NATS_URL", "nats://127.0.0.1:1")
    assert load_access(tmp_path, "desktop", url="nats://127.0.0.1:2").urls == ["nats://127.0.0.1:2"]
    assert load_access(tmp_path, "desktop").urls == ["nats://127.0.0.1:1"]
    joined = load_access(tmp_path, "desktop", use_environment=False)
    assert (joined.name, joined.hosts, joined.urls) == ("laptop", ["box"], ["tls://127.0.0.1:4222"])


def test_several_urls_share_the_first_login():
    assert access_to(" nats://me:p%40ss@LocalHost/", " TLS://[::1]:5\r\n", "").endpoints == [
        Endpoint("localhost", 4222, False, "me", "p@ss"),
        Endpoint("::1", 5, True, "me", "p@ss"),
    ]


@pytest.mark.parametrize(
    "url", ["me:SECRET@host", "http://me:SECRET@host", "nats://me:SECRET", "nats://me:SECRET,x@host", "nats://a:99999"]
)
def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(InvalidInput) as failure:
        access_to(url)
    assert "secret" not in (failure.value.message + failure.value.hint).lower()


@pytest.mark.parametrize("host", ["192.0.2.1", "0.0.0.0", "[2001:db8::1]", "localhost.example", "127.0.0.1.example"])
def test_only_loopback_may_be_plain_text(host, monkeypatch):
    access_to("nats://127.0.0.9", "nats://[::1]", "nats://localhost", f"tls://{host}").check_encrypted()
    with pytest.raises(InsecureBroker):
        access_to(f"nats://{host}").check_encrypted()
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    assert access_to(f"nats://{host}").urls == [f"tls://{host}:4222"]


def test_no_representation_shows_a_secret():
    access = access_to("nats://SECRET@localhost", "nats://me:SECRET@localhost")
    assert "SECRET" not in repr([access, access.endpoints, INVITATION, INVITATION.access])


def test_a_token_survives_wrapping_and_a_byte_order_mark():
    token = INVITATION.token
    assert parse_token(f"\ufeff \r\n{token[:70]}\r\n  {token[70:]}\r\n\r\n", "desktop") == INVITATION


def test_a_token_that_is_cut_or_altered_is_refused(seed):
    token, chance = INVITATION.token, random.Random(seed)
    for _ in range(200):
        place = chance.randrange(len(token) - 1)
        other = chance.choice([letter for letter in "aZ09.é" if letter != token[place]])
        for damaged in (token[:place], token[:place] + other + token[place + 1 :]):
            with pytest.raises(InvalidInput):
                parse_token(damaged, "desktop")


def test_a_token_for_the_other_role_names_the_right_command():
    with pytest.raises(InvalidInput) as failure:
        parse_token(INVITATION.token, "host")
    assert failure.value.hint == "stead join"


def test_a_damaged_saved_token_names_its_file(tmp_path):
    token_path(tmp_path, "desktop").write_text(INVITATION.token[:-9])
    with pytest.raises(BadSettings, match=r"desktop\.token: The token is cut short"):
        load_access(tmp_path, "desktop")


def test_finding_the_broker_imports_nothing_costly(tmp_path):
    save_invitation(tmp_path, INVITATION)
    program = (
        "import pathlib, sys; from stead.actors.links.nats.loading import load_access;"
        "print(load_access(pathlib.Path(), 'desktop').name, "
        "*{'nats', 'asyncio', 'ssl', 'cryptography'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "laptop\n"
