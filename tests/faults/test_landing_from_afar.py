"""A landing between two hosts, with a real kill of each in the middle of its part."""

import pytest

from stead import DesktopNode
from stead.messages.landing import AcceptLanding, PrepareLanding
from tests.faults.nodes import Host, Node, open_desktop, start_fork_server
from tests.support.far_shop import FarShop
from tests.support.git import branches, commit
from tests.support.landing import litter_in, status
from tests.support.waiting import until

KILLS = [
    ("box", PrepareLanding, "rebase"),
    ("local", AcceptLanding, "moving the branch"),
    ("local", AcceptLanding, "recording"),
]


@pytest.fixture
def start_host(home, tmp_path, broker, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")
    start_fork_server()
    places, started = {"local": (home, None, None), "box": (tmp_path / "box", "box", broker.url)}, {}

    def start(name):
        started[name] = Node(tmp_path / f"{name}.log", Host, *places[name])
        return started[name]

    yield start
    for host in started.values():
        host.kill(with_children=True)


def land(desk, name):
    return desk.landing.land(name).deleted


def test_the_same_call_lands_it_once_after_each_kill(start_host, home, repo, tmp_path, broker, closing):
    hosts = {name: start_host(name) for name in ("local", "box")}
    desk = closing(DesktopNode.open(home, nats_url=broker.url, local_host=False))
    for name in hosts:
        desk.hosts.add(name)
    shop = FarShop(desk, repo, tmp_path / "far")
    path, before = shop.task("fix"), commit(repo, {"base": ""})
    for name, verb, stage in KILLS:
        hosts[name].call(Host.hold_at, verb.verb, stage)
        other = Node(tmp_path / "desk.log", open_desktop, home, broker.url, [*hosts])
        other.begin(land, "fix")
        until(lambda name=name: hosts[name].call(Host.is_holding))
        other.kill()
        hosts[name].kill(with_children=True)
        hosts[name] = start_host(name)
        until(lambda name=name: desk.hosts.refresh([name]) or desk.hosts.get(name).reachable)
    assert shop.land("fix").already_landed and shop.subjects(f"{before}..main") == ["fix 0"]
    assert not (status(repo) or litter_in(repo / ".git") or path.exists() or "fix" in branches(shop.far_repo))
