"""A forwarded port beside bare nats-py, on a plain link and on one with 50 ms of delay."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import nullcontext

import nats

from stead import DesktopNode, TerminalSize
from tests.benchmarks import repositories
from tests.benchmarks.protocol import ECHO, bare_round_trips
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import duration, seconds
from tests.support.slow_link import delayed
from tests.support.waiting import until

TOTAL_BYTES = 10**9
_MESSAGE_BYTES = 250_000
_MESSAGES_IN_FLIGHT = 64  # with no limit the broker drops a reader that falls behind

# A line with a number asks for that many bytes.
SERVER = """
import socketserver
zeros = memoryview(bytes(2**20))
class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    def handle(self):
        for line in self.rfile:
            for left in range(int(line), 0, -len(zeros)):
                self.request.sendall(zeros[:left])
socketserver.TCPServer.request_queue_size = 1024
socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler).serve_forever()
"""
BARE_SERVER = ECHO.replace(
    "    await client.flush()",
    f"""    data = bytes({_MESSAGE_BYTES})
    async def send(message):
        await client.publish(message.reply, data)
    await client.subscribe("more", cb=send)
    await client.flush()""",
)


def fetch(connection, size):
    room = bytearray(min(size, 2**20))
    connection.sendall(b"%99d\n" % size)
    while size:
        count = connection.recv_into(room)
        assert count
        size -= count
    assert size == 0


async def bare_transfer(url):
    client, done = await nats.connect(url), asyncio.Event()
    unasked, lacking = TOTAL_BYTES // _MESSAGE_BYTES, TOTAL_BYTES

    async def ask():
        nonlocal unasked
        if unasked:
            unasked -= 1
            await client.publish("more", b"", "data")

    async def take(message):
        nonlocal lacking
        lacking -= len(message.data)
        await ask()
        if not lacking:
            done.set()

    await client.subscribe("data", cb=take)
    started = time.perf_counter()
    for _ in range(_MESSAGES_IN_FLIGHT):
        await ask()
    await done.wait()
    took_s = time.perf_counter() - started
    await client.close()
    return took_s


def forwarded_ports(bench):
    if bench.link != "nats":
        return
    with Rig(bench, spares=False) as rig:
        url = os.environ["STEAD_NATS_URL"]
        command, environment = [sys.executable, "-c", BARE_SERVER], os.environ | {"ECHO_URL": url}
        bare = rig.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
        rig.callback(bare.kill)
        bare.stdout.readline()
        workspace = rig.make(rig.add(repositories.prepare("small", bench.scratch / "repo")), "server")
        rig.desk.processes.start(workspace.id, [sys.executable, "-c", SERVER])
        until(lambda: rig.desk.workspaces.get(workspace.id).listening_ports)
        for suffix, way, requests in (("", nullcontext(url), 1000), (", 50 ms away", delayed(url, 0.05), 10)):
            with way as near, DesktopNode.open(local_host=False, nats_url=near) as desk:
                [port] = desk.forwarding.open(workspace.id).ports()
                with socket.create_connection(("127.0.0.1", port.local_port)) as connection:
                    _compare(bench, suffix, connection, near, requests)
                    _type_during_a_transfer(bench, suffix, connection, desk, workspace)


def _compare(bench, suffix, connection, url, requests):
    large, bare_large, small, bare_small = [], [], [], []
    for _ in range(3):
        bare_large.append(asyncio.run(bare_transfer(url)))
        large.append(seconds(fetch, connection, TOTAL_BYTES))
        bare_small += asyncio.run(bare_round_trips(url, requests))
        small += [seconds(fetch, connection, 100) for _ in range(requests)]
    bench.compare(f"1 GB through a forwarded port{suffix}", large, "bare nats-py", bare_large)
    bench.compare(f"A small request through it{suffix}", small, "a bare nats-py round trip", bare_small)


def _type_during_a_transfer(bench, suffix, connection, desk, workspace):
    process = desk.processes.start(workspace.id, ["sh", "-c", "stty raw; echo; sleep 999"], terminal=TerminalSize())
    keys, echoes = desk.processes.input(process.id), (each for each in desk.processes.follow(process.id) if each.data)
    next(echoes)

    def echo_s():
        time.sleep(0.02)
        started = time.perf_counter()
        keys.write(b"x")
        assert next(echoes).data == b"x"
        return time.perf_counter() - started

    quiet, busy = [echo_s() for _ in range(30)], []
    transfer = threading.Thread(target=fetch, args=(connection, TOTAL_BYTES))
    transfer.start()
    while transfer.is_alive():
        busy.append(echo_s())
    bench.compare(f"A key's echo during that transfer{suffix}", busy, "on the idle link", quiet)
    bench.note(f"The slowest of those{suffix}", duration(max(busy)))
