"""A kind that does no work, and a process that serves it, so that the protocol is timed alone."""

import argparse
import os
import uuid
from contextlib import ExitStack

import msgspec

from stead import Deletion, DesktopHalf, HostHalf, HostNode, Kind, Mutation, Route, Verb, load_access
from stead.actors.state.home import state_home
from stead.hostnode.daemon.stopping import StopSignal


class Item(msgspec.Struct, frozen=True):
    name: str
    path: str
    count: int = 0


class Fill(Verb[None], frozen=True):
    verb = "item.fill"
    count: int


class Nothing(Verb[None], frozen=True):
    verb = "item.nothing"


class Bump(Mutation[None], frozen=True):
    verb = "item.bump"
    count: int


class Drop(Deletion, frozen=True):
    verb = "item.drop"


ITEM = Kind("item", Item, (Fill, Nothing, Bump, Drop))


def make_items(count):
    return {str(uuid.uuid4()): Item(f"item {number}", f"/srv/worktrees/app/item-{number}") for number in range(count)}


class HostItems(HostHalf):
    kind = ITEM

    def routes(self):
        records = self.host.registry.of(ITEM)

        def bump(verb, call):
            records.update(verb.id, durable=False, count=verb.count)

        return (
            Route(Fill, lambda verb, call: records.replace_all(make_items(verb.count)), keys=lambda verb: ("all",)),
            Route(Nothing, lambda verb, call: None, keys=lambda verb: ("all",)),
            Route(Bump, bump, keys=lambda verb: (verb.id,)),
            Route(Drop, lambda verb, call: records.remove(verb.id), keys=lambda verb: (verb.id,)),
        )

    def observe(self):
        self.host.registry.mark_looked(ITEM.name)


class DesktopItems(DesktopHalf):
    kind = ITEM


def serve():
    parser = argparse.ArgumentParser()
    parser.add_argument("--name", action="append", default=[])
    names, stop = parser.parse_args().name, StopSignal()
    with ExitStack() as nodes:
        for name in names or [None]:
            home = state_home(os.path.join(os.environ["STEAD_HOME"], name or ""))
            nodes.enter_context(HostNode.open(home, name=name, access=load_access(home, "host"), kinds=[HostItems]))
        stop.wait()


if __name__ == "__main__":
    serve()
