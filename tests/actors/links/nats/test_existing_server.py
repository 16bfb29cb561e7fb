"""A server or cluster that someone else set up."""

import asyncio
import base64
import contextlib
import ipaddress
import json
import os
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta

import nkeys
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from stead.actors.links.nats.connection import BrokerConnection
from stead.actors.links.nats.joining import try_login
from stead.desktopnode.broker.keys import new_certificates, new_login_key
from stead.messages import subjects
from stead.messages.errors import BadSettings, BrokerError, InsecureBroker
from tests.support.broker import LOGIN, PASSWORD, USER, free_port
from tests.support.links import Responder, access_to
from tests.support.waiting import until

AS_SAVED = {
    "clean": lambda text: text.encode(),
    "CRLF and byte-order mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines and spaces": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no last newline": lambda text: text.strip().encode(),
}


def talk(ends, access):
    ends.responder(access)
    ends.caller(access).round_trip()


def refusal_of_host(ends, access):
    with pytest.raises(BrokerError) as refusal:
        ends.server_link(access).wait_connected(30)
    return refusal.value


def test_a_wrong_password_is_named_to_both_ends_without_being_shown(ends, nats):
    access = access_to(nats.url.replace(PASSWORD, "wrong-secret"))
    for words in (refusal_of_host(ends, access).message, ends.caller(access).refusal("login")):
        assert "refused the login" in words
        assert "wrong-secret" not in words


def test_a_broker_that_is_only_away_is_no_refusal(ends, nats, access):
    nats.kill()
    link = ends.server_link(access)
    assert link.wait_connected(0.1) is False
    nats.start()
    assert link.wait_connected(30)


@pytest.mark.parametrize(
    ("settings", "login"),
    [
        ('authorization { token: "t0ken" }', "t0ken"),
        ('authorization { user: "a@b", password: "p,:/@" }', "a%40b:p%2C:/@"),
    ],
)
def test_a_token_or_an_escaped_password_logs_in(ends, start_broker, settings, login):
    talk(ends, access_to(f"nats://{login}@127.0.0.1:{start_broker(settings=settings).port}"))


@pytest.mark.parametrize(
    "settings",
    ["", f"authorization {{ users: [{{user: {USER}, password: {PASSWORD}}}] }}\nno_auth_user: {USER}"],
    ids=["no users", "a default user"],
)
def test_a_host_refuses_a_broker_that_lets_anyone_in(ends, start_broker, settings):
    refusal = refusal_of_host(ends, access_to(start_broker(settings=settings).url))
    assert isinstance(refusal, InsecureBroker)
    assert "lets anyone in" in refusal.message


def test_a_host_stays_off_a_broker_that_returns_open_until_it_is_closed_again(ends, nats, access, caplog):
    host, caller = ends.responder(access), ends.caller(access).ready()
    nats.kill()
    nats.settings = ""
    nats.start()
    until(lambda: "lets anyone in" in caplog.text and caller.connections == 2)
    caller.link.request("unheard", b"x")
    until(lambda: caller.undelivered == ["unheard"])
    nats.settings = LOGIN
    nats.reload()
    caller.round_trip()
    assert host.received == []


def test_a_host_that_may_not_serve_its_name_is_told_so(ends, start_broker):
    permissions = f'{{ subscribe: ["{subjects.requests("other")}"] }}'
    settings = f"authorization {{ users: [{{user: {USER}, password: {PASSWORD}, permissions: {permissions}}}] }}"
    assert "serve as the host box" in refusal_of_host(ends, access_to(start_broker(settings=settings).url)).message


def test_plain_text_to_another_machine_is_refused_before_connecting(ends, monkeypatch):
    attempts = []
    monkeypatch.setattr(BrokerConnection, "open", lambda *arguments: attempts.append(arguments))
    access = access_to("nats://me:secret@127.0.0.1:1", "nats://192.0.2.1")
    assert isinstance(refusal_of_host(ends, access), InsecureBroker)
    assert "secret" not in ends.caller(access).refusal("plain text")
    assert attempts == []


def test_nothing_is_sent_to_a_server_that_drops_tls(ends):
    heard = []

    def greet_without_tls():
        with listener.accept()[0] as peer:
            peer.sendall(b'INFO {"auth_required": true}\r\n')
            heard.append(peer.recv(4096))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=greet_without_tls)
        server.start()
        ends.caller(access_to(f"tls://me:secret@127.0.0.1:{listener.getsockname()[1]}")).refusal("does not offer TLS")
        server.join()
    assert heard == [b""]


@pytest.fixture
def tls_settings(tmp_path):
    """For a certificate that is its own CA, in ca.pem, and is valid for 127.0.0.1 alone."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    for file in ("ca.pem", "server.pem"):
        (tmp_path / file).write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return f'{LOGIN}\ntls {{ cert_file: "{tmp_path}/server.pem", key_file: "{tmp_path}/key.pem", timeout: 30 }}\n'


@contextlib.contextmanager
def front_for(broker, *, context=None, delay_s=0):
    """Passes connections on, and yields its URL. With a context it is silent until TLS has begun."""

    async def pass_on(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def serve(reader, writer):
        with contextlib.closing(writer):
            await asyncio.sleep(delay_s)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", broker.port)
            await asyncio.gather(pass_on(reader, far_writer), pass_on(far_reader, writer))

    async def run():
        async with await asyncio.start_server(serve, sock=listener, ssl=context):
            await asyncio.to_thread(done.wait)

    listener, done = socket.create_server(("127.0.0.1", 0)), threading.Event()
    url = f"tls://{USER}:{PASSWORD}@127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    try:
        yield url
    finally:
        done.set()


@pytest.fixture(params=["a front", "nats-server"])
def tls_first_url(request, start_broker, tls_settings, closing, monkeypatch):
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    if request.param == "a front":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("server.pem", "key.pem")
        return closing(front_for(start_broker(), context=context))
    if "Version:  2.9." in start_broker().log:
        pytest.skip("handshake_first needs nats-server 2.10")
    return start_broker(settings=tls_settings.replace("timeout: 30", "timeout: 30, handshake_first: true")).url


def test_a_server_that_wants_tls_first_is_used_and_checked_like_any_other(ends, tls_first_url):
    talk(ends, access_to(tls_first_url))
    assert "refused the login" in refusal_of_host(ends, access_to(tls_first_url.replace(PASSWORD, "wrong"))).message
    with open("ca.pem", "wb") as file:
        file.write(new_certificates().ca)
    assert "not trusted" in refusal_of_host(ends, access_to(tls_first_url)).message


def test_a_server_that_greets_late_is_used_with_tls_and_refused_without(
    ends, start_broker, tls_settings, closing, monkeypatch
):
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    try_login(access_to(closing(front_for(start_broker(settings=tls_settings), delay_s=0.5))))
    plain = start_broker(settings=f"{LOGIN}\ntrace: true")
    with pytest.raises(InsecureBroker, match="does not offer TLS"):
        try_login(access_to(closing(front_for(plain, delay_s=0.5))))
    assert "CONNECT" not in plain.log


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_a_ca_file_is_trusted_however_it_was_saved(ends, start_broker, tls_settings, tmp_path, monkeypatch, saved):
    ca = tmp_path / "ca.pem"
    ca.write_bytes(saved("Issuer: Société\n" + ca.read_text()))
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    talk(ends, access_to(start_broker(settings=tls_settings).url))


def test_a_certificate_from_another_ca_or_for_another_name_is_refused(ends, start_broker, tls_settings, monkeypatch):
    url = start_broker(settings=tls_settings).url
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    assert "mismatch" in refusal_of_host(ends, access_to(url.replace("127.0.0.1", "localhost"))).message
    with open("ca.pem", "wb") as file:
        file.write(new_certificates().ca)
    assert "not trusted" in refusal_of_host(ends, access_to(url)).message


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def signed_jwt(issuer, subject, name, claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    payload = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "name": name, "iat": 1}
    parts = [{"typ": "JWT", "alg": "ed25519-nkey"}, payload | {"nats": claims | {"version": 2}}]
    text = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{text}.{encoded(issuer.sign(text.encode()))}"


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_a_creds_file_logs_in_and_names_the_caller(ends, start_broker, tmp_path, monkeypatch, saved):
    operator, account, user = map(
        new_key, (nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER)
    )
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    account_jwt = signed_jwt(operator, account, "app", {"type": "account", "limits": unlimited | {"conn": -1}})
    only_as_ada = {"allow": [subjects.requests("box", "ada"), subjects.replies("box", "ada")]}
    user_jwt = signed_jwt(account, user, "ada", {"type": "user", "pub": only_as_ada} | unlimited)
    nats = start_broker(
        settings=f'operator: "{signed_jwt(operator, operator, "us", {"type": "operator"})}"\n'
        f'resolver: MEMORY\nresolver_preload: {{ {account.public_key.decode()}: "{account_jwt}" }}'
    )
    creds = (
        f"-----BEGIN NATS USER JWT-----\n{user_jwt}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    (tmp_path / "ada.creds").write_bytes(saved(creds))
    monkeypatch.setenv("STEAD_NATS_CREDS", "ada.creds")
    talk(ends, access_to(f"nats://127.0.0.1:{nats.port}"))


def test_an_nkey_seed_file_logs_in(ends, start_broker, tmp_path, monkeypatch):
    key = new_login_key()
    (tmp_path / "me.nk").write_text(key.seed + "\n")
    monkeypatch.setenv("STEAD_NATS_CREDS", "me.nk")
    nats = start_broker(settings=f"authorization {{ users: [{{nkey: {key.public}}}] }}")
    talk(ends, access_to(f"nats://127.0.0.1:{nats.port}"))


@pytest.mark.parametrize("variable", ["STEAD_NATS_CREDS", "STEAD_NATS_CA"])
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"hello", "holds no"), ("x".encode("utf-16"), "not UTF-8")]
)
def test_an_unusable_file_is_named_with_its_cause(ends, nats, tmp_path, monkeypatch, variable, content, cause):
    if content:
        (tmp_path / "given").write_bytes(content)
    monkeypatch.setenv(variable, "given")
    with pytest.raises(BadSettings, match=cause) as failure:
        ends.server_link(access_to(nats.url)).wait_connected(30)
    assert str(tmp_path / "given") in failure.value.message


def test_both_ends_carry_on_when_one_server_of_three_is_killed(ends, start_broker, tls_settings, monkeypatch):
    ports = [free_port() for _ in range(3)]
    routes = json.dumps([f"nats://127.0.0.1:{port}" for port in ports])
    servers = [
        start_broker(settings=f'{tls_settings}cluster {{ name: c, listen: "127.0.0.1:{port}", routes: {routes} }}')
        for port in ports
    ]
    monkeypatch.setenv("STEAD_NATS_CA", "ca.pem")
    first, second, third = (server.url for server in servers)
    host = Responder(ends.server_link(access_to(first, second, third)))
    caller, elsewhere = ends.caller(access_to(first, third, second)), ends.caller(access_to(third))
    caller.round_trip(), elsewhere.round_trip()
    servers[0].kill()
    caller.round_trip(), elsewhere.round_trip()
    until(lambda: host.link.publish(b"alive") or (caller.events and elsewhere.events))
    assert elsewhere.connections == 1


def test_a_server_that_never_answers_is_passed_over_without_a_failure(ends, nats):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        access = access_to(f"nats://127.0.0.1:{silent.getsockname()[1]}", nats.url)
        ends.responder(access)
        assert ends.caller(access).ready().reasons == []
