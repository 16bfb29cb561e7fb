"""Requests, snapshots, fleets and sweeps, each beside its floor."""

import asyncio
import os
import subprocess
import sys
import time

import apsw
import msgspec
import nats

from stead import DesktopNode, HostUnreachable
from tests.benchmarks.items import ITEM, Bump, DesktopItems, Fill, Item, Nothing, make_items
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds
from tests.support.broker import Broker
from tests.support.waiting import until

SERVE_ITEMS = [sys.executable, "-m", "tests.benchmarks.items"]
ECHO = """
import asyncio, nats, os
async def main():
    client = await nats.connect(os.environ["ECHO_URL"])
    async def answer(message):
        await message.respond(message.data)
    await client.subscribe("echo", cb=answer)
    await client.flush()
    print(flush=True)
    await asyncio.Event().wait()
asyncio.run(main())
"""


def item_rig(bench, *more_arguments):
    return Rig(bench, host_command=[*SERVE_ITEMS, *more_arguments], kinds=[DesktopItems])


async def bare_round_trips(url, count):
    client, samples = await nats.connect(url), []
    for _ in range(count):
        started = time.perf_counter()
        await client.request("echo", b"x" * 100, timeout=5)
        samples.append(time.perf_counter() - started)
    await client.close()
    return samples


def requests(bench):
    ours, bare = [], []
    with item_rig(bench) as rig, Broker(bench.scratch / "bare") as broker:
        environment = os.environ | {"ECHO_URL": broker.url}
        echo = rig.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", ECHO], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        )
        rig.callback(echo.kill)
        echo.stdout.readline()
        for _ in range(5):
            bare += asyncio.run(bare_round_trips(broker.url, 1000))
            ours += [seconds(rig.desk.hosts.call, rig.name, Nothing()) for _ in range(1000)]
        bench.compare("A request with no work, through an actor", ours, "a bare nats-py round trip", bare)
        rig.host.kill()
        rig.wait_for(lambda: not rig.desk.hosts.get(rig.name).reachable)
        bench.time("A call to a host known to be away", [seconds(refused_call, rig) for _ in range(100)])


def refused_call(rig):
    try:
        rig.desk.hosts.call(rig.name, Nothing())
    except HostUnreachable:
        return
    raise AssertionError("the call was not refused")


def bare_snapshot(path, items):
    connection = apsw.Connection(str(path))
    connection.pragma("journal_mode", "wal")
    connection.pragma("synchronous", "normal")
    connection.execute("CREATE TABLE rows (id TEXT PRIMARY KEY, name TEXT, path TEXT, count INTEGER)")
    started = time.perf_counter()
    arrived = msgspec.msgpack.decode(msgspec.msgpack.encode(items), type=dict[str, Item])
    with connection:
        connection.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = excluded.count",
            [(key, item.name, item.path, item.count) for key, item in arrived.items()],
        )
    return time.perf_counter() - started


def snapshot(bench):
    ours, bare, items = [], [], make_items(100_000)
    with item_rig(bench) as rig:
        rig.desk.hosts.call(rig.name, Fill(len(items)))
        for number in range(5):
            rig.desk.close()
            for file in rig.home.glob("desktop.db*"):
                file.unlink()
            rig.desk = DesktopNode.open(local_host=False, kinds=[DesktopItems], connect=False)
            rig.rest()
            ours.append(seconds(rig.desk.hosts.add, rig.name))
            assert len(rig.desk.resources.list(ITEM)) == len(items)
            bare.append(bare_snapshot(bench.scratch / f"bare-{number}.db", items))
    bench.compare("A snapshot of 100,000 records", ours, "bare encode, decode and upsert", bare)


def many_hosts(bench):
    if bench.link != "nats":
        return
    others = [f"host{number}" for number in range(99)]
    with item_rig(bench, *(f"--name={name}" for name in others)) as rig:
        desk = rig.desk
        desk.hosts.call(rig.name, Fill(1000))
        item_id = desk.resources.list(ITEM)[0].id

        def changes():
            rig.rest()
            samples = [seconds(desk.hosts.call, rig.name, Bump(item_id, count)) for count in range(1, 501)]
            assert desk.resources.get(ITEM, item_id).record.count == 500
            return samples

        alone = changes()
        for name in others:
            until(lambda name=name: desk.hosts.add(name).reachable)
            desk.hosts.call(name, Fill(1000))
        bench.compare("One change, 100 hosts of 1,000 records", changes(), "with one host", alone)
        desk.close()
        rig.desk = DesktopNode.open(local_host=False, kinds=[DesktopItems], connect=False)
        written = []
        rig.desk.core.journal.listen(lambda entries: written.extend(each for each in entries if ":" in each.topic))
        bench.time("Reconnecting to all 100", [seconds(rig.desk.refresh)])
        bench.note("Rows written by that", str(len(written)))


def sweep(bench):
    with item_rig(bench) as rig:
        for count in (100, 1000, 3000):
            rig.desk.hosts.call(rig.name, Fill(count))
            started = time.perf_counter()
            with rig.desk.core.store.write():
                for item in rig.desk.resources.list(ITEM):
                    rig.desk.resources.delete(item.id)
            rig.desk.resources.sweep()
            took_s = time.perf_counter() - started
            assert rig.desk.resources.list(ITEM) == []
            bench.time(f"Sweeping {count:,} tombstones, for each", [took_s / count])
