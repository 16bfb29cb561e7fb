import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from stead import AsyncDesktopNode, Deleted, InvalidInput, NotListening, PortTaken
from stead.desktopnode.forwarding.listening import Acceptor, take_port
from tests.support.broker import free_port, is_listening
from tests.support.fixtures import STEAD
from tests.support.waiting import until

LISTEN = "import socket, sys, time; s = socket.create_server((sys.argv[1], int(sys.argv[2]))); time.sleep(999)"


def echo(connection):
    while data := connection.recv(2**16):
        connection.sendall(data)
    connection.sendall(b"bye")


@pytest.fixture
def serve():
    listeners = []

    def serve(handle=echo, address="127.0.0.1"):
        try:
            listener = socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
        except OSError:
            pytest.skip(f"This machine has no {address}")

        def run(connection):
            with connection, suppress(OSError):
                handle(connection)

        def accept():
            while True:
                threading.Thread(target=run, args=[listener.accept()[0]], daemon=True).start()

        threading.Thread(target=lambda: run_quietly(accept), daemon=True).start()
        listeners.append(listener)
        return listener.getsockname()[1]

    yield serve
    for listener in listeners:
        with listener, suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)  # ends its thread's wait


def run_quietly(work):
    with suppress(OSError):
        work()


def task_on(site, repo, name="work"):
    return site.desk.tasks.create(site.desk.projects.add(repo, host=site.host).id, name)


def forwarded(site, task, port, **options):
    return site.desk.forwarding.open(task.workspace_id, [(0, port)], **options).ports()[0].local_port


def dial(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(2**20), b""))


def exchange(port, data):
    with dial(port) as connection:
        writer = threading.Thread(target=run_quietly, args=[lambda: connection.sendall(data) or connection.shutdown(1)])
        writer.start()
        try:
            return read_all(connection)
        finally:
            writer.join()


def works(port):
    with suppress(ConnectionError):
        return exchange(port, b"hi") == b"hibye"


def has_no_stream_threads():
    return not any(each.name == "stead-stream" for each in threading.enumerate())


def test_bytes_pass_both_ways_at_once_and_each_direction_ends_by_itself(site, repo, serve):
    task, data, heard = task_on(site, repo), os.urandom(5 * 2**20), []
    assert exchange(forwarded(site, task, serve()), data) == data + b"bye"

    def speak_first(connection):
        connection.sendall(b"all said")
        connection.shutdown(socket.SHUT_WR)
        heard.append(read_all(connection))

    with dial(forwarded(site, task, serve(speak_first))) as connection:
        assert read_all(connection) == b"all said"
        connection.sendall(data)
    assert until(lambda: heard) == [data]
    until(has_no_stream_threads)


class Pages(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        )

    def do_GET(self):
        self.send_response_only(101)
        self.send_header("Upgrade", self.headers["Upgrade"])
        self.end_headers()
        self.wfile.write(b"\x81\x06reload")
        self.wfile.write(self.rfile.read(6))
        self.close_connection = True


def test_http_keeps_its_connection_and_can_upgrade_it_to_a_websocket(remote_site, repo, serve):
    port = serve(lambda connection: Pages(connection, ("", 0), None))
    with closing(
        HTTPConnection("localhost", forwarded(remote_site, task_on(remote_site, repo), port), timeout=30)
    ) as client:
        client.connect()
        connection = client.sock
        for body in (b"small", os.urandom(2**20)):
            client.request("POST", "/", body)
            assert client.getresponse().read() == body and client.sock is connection
        client.request("GET", "/", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
        connection.sendall(goodbye := b"\x88\x80mask")
        assert (
            read_all(connection)
            == b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n\x81\x06reload" + goodbye
        )


def test_a_server_on_the_ipv6_loopback_alone_is_reached(local_site, repo, serve):
    assert works(forwarded(local_site, task_on(local_site, repo), serve(address="::1")))


def test_with_nothing_listening_a_connection_is_reset_and_the_reason_is_told(site, repo):
    reasons, port = [], free_port()
    local_port = forwarded(site, task_on(site, repo), port, on_refusal=reasons.append)
    with pytest.raises(ConnectionResetError), dial(local_port) as connection:
        connection.recv(1)
    assert isinstance(until(lambda: reasons)[0], NotListening) and str(port) in reasons[0].message


def test_either_end_may_hang_up_early(local_site, repo, serve):
    def refuse(connection):
        connection.recv(1)
        connection.sendall(b"too large")

    def flood(connection):
        while True:
            connection.sendall(bytes(2**16))

    task = task_on(local_site, repo)
    with dial(forwarded(local_site, task, serve(refuse))) as connection:
        connection.sendall(bytes(50_000))
        assert connection.recv(99) == b"too large"
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
    with dial(forwarded(local_site, task, serve(flood))) as connection:
        assert connection.recv(1)
    until(has_no_stream_threads)


def test_a_connection_outlasts_the_broker_and_new_ones_outlast_the_host(remote_site, broker, repo, serve):
    port = forwarded(remote_site, task_on(remote_site, repo), serve())
    with dial(port) as connection:
        connection.sendall(b"before")
        assert connection.recv(99) == b"before"
        broker.kill()
        connection.sendall(b"during")
        until(lambda: not remote_site.desk.hosts.get("box").reachable)
        assert not works(port)
        broker.start()
        assert connection.recv(99) == b"during"
        until(lambda: remote_site.desk.hosts.get("box").reachable)
        assert works(port)
        remote_site.stop_host()
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
    remote_site.start_host()
    assert works(port)


@pytest.mark.parametrize("asks_the_kernel", [True, False])
def test_the_mirror_has_the_ports_of_the_tasks_own_processes(remote_site, repo, serve, monkeypatch, asks_the_kernel):
    if not asks_the_kernel:
        monkeypatch.setattr("stead.hostnode.forwarding.watching.listening_sockets", lambda: None)
    desk, ports = remote_site.desk, [free_port() for _ in range(3)]
    work, other = (task_on(remote_site, repo, name).workspace_id for name in ("work", "other"))
    with pytest.raises(NotListening, match="No process of work"):
        desk.forwarding.open(work)
    slow = desk.processes.start(work, ["sleep", "99"])
    with pytest.raises(NotListening, match="If sleep is still starting"):
        desk.forwarding.open(work)
    desk.processes.stop(slow.id)
    serve()
    script = '"$0" -c "$1" 127.0.0.2 $2 & "$0" -c "$1" 127.0.0.1 $3 &'  # a forward cannot reach the first
    leaves_servers = desk.processes.start(work, ["sh", "-c", script, sys.executable, LISTEN, *map(str, ports[:2])])
    desk.processes.start(other, [sys.executable, "-c", LISTEN, "127.0.0.1", str(ports[2])])
    until(lambda: is_listening(ports[1]) and is_listening(ports[2]))
    with desk.forwarding.open(work) as forward:
        [served] = forward.ports()
        assert served.port == ports[1] != served.local_port  # the host is this machine, so that number is taken
        listening = {
            each.laddr.ip for each in psutil.Process().net_connections() if each.laddr.port == served.local_port
        }
        assert "127.0.0.1" in listening and listening <= {"127.0.0.1", "::1"}
    assert not is_listening(served.local_port)
    assert [desk.workspaces.get(each).listening_ports for each in (work, other)] == [(ports[1],), (ports[2],)]
    desk.processes.stop(leaves_servers.id)
    until(lambda: desk.workspaces.get(work).listening_ports == ())


def test_a_bad_or_taken_port_is_named_and_takes_no_other(local_site, repo, serve):
    work, taken, free = task_on(local_site, repo).workspace_id, serve(), free_port()
    with pytest.raises(PortTaken, match=f"Port {taken} of this machine") as refusal:
        local_site.desk.forwarding.open(work, [(free, 80), (taken, 81)])
    assert refusal.value.hint == "stead forward work 0:81" and not is_listening(free)
    for bad in (0, 65536, (-1, 80), (80, 0)):
        with pytest.raises(InvalidInput, match="is not a port"):
            local_site.desk.forwarding.open(work, [bad])


def test_the_async_twin_serves_until_the_task_is_deleted(local_site, repo, serve):
    task, port = task_on(local_site, repo), serve()

    async def main():
        async with AsyncDesktopNode.open(local_host=False) as desk:
            forward = await desk.forwarding.open(task.workspace_id, [(0, port)])
            [served] = await forward.ports()
            assert works(served.local_port)
            await desk.tasks.delete(task.id)
            with pytest.raises(Deleted):
                await forward.wait()
            assert not works(served.local_port)
        assert not is_listening(served.local_port)

    asyncio.run(main())


def test_the_command_prints_each_url_and_serves_until_it_is_ended(local_site, repo, serve):
    task_on(local_site, repo)
    port, local_port = serve(), free_port()
    command = [*STEAD, "forward", "work", str(port), f"{local_port}:{port}", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
        try:
            assert json.loads(forward.stdout.readline()) == [
                {"port": port, "local_port": each, "url": f"http://localhost:{each}"} for each in (port, local_port)
            ]
            assert works(local_port)
        finally:
            forward.send_signal(signal.SIGTERM)
    assert forward.returncode == 0


def test_a_connection_past_the_hosts_limit_is_refused_and_the_others_go_on(local_site, repo, serve, monkeypatch):
    monkeypatch.setattr("stead.hostnode.forwarding.handlers._MAX_CONNECTIONS", 1)
    local_site.stop_host()
    local_site.start_host()
    reasons = []
    port = forwarded(local_site, task_on(local_site, repo), serve(), on_refusal=reasons.append)
    with dial(port) as first:
        first.sendall(b"one")
        assert first.recv(9) == b"one" and not works(port)
        assert "forwarded connections on the host" in until(lambda: reasons)[0].message
        first.sendall(b"two")
        assert first.recv(9) == b"two"
    until(lambda: works(port))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can shut a listener down")
def test_a_port_is_free_after_closing_even_if_a_child_holds_a_copy():
    listeners = take_port(0)
    with listeners[0].dup() as copy:
        port = copy.getsockname()[1]
        Acceptor(dict.fromkeys(listeners, port), print).close()
        assert not is_listening(port)
