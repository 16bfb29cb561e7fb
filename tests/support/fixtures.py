"""Fixtures that start nodes. Each ends what it started."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from stead import DesktopNode, HostNode, load_access
from stead.actors.state.host_lock import running_host, stop_host
from tests.support.broker import Broker
from tests.support.process_host import end_processes_under
from tests.support.waiting import until

STEAD = [sys.executable, "-P", "-m", "stead.desktopnode.apps.cli.main"]


def stop_any_host(home):
    if (home / "host").exists() and (holder := running_host(home)) and holder.pid != os.getpid():
        stop_host(home, holder)


def kill_host(home):
    holder = running_host(home)
    os.kill(holder.pid, signal.SIGKILL)
    until(lambda: running_host(home) != holder)


class Command:
    """Runs `stead` as a process of its own."""

    def __call__(self, *args, code=0, cwd=None, env=None, input=None):
        result = subprocess.run(
            [*STEAD, *map(str, args)],
            capture_output=True,
            text=True,
            errors="surrogateescape",
            cwd=cwd,
            env=os.environ | (env or {}),
            input=input or "",
        )
        assert code is None or result.returncode == code, f"stead {args}: {result.stdout}{result.stderr}"
        return result

    def json(self, *args, **options):
        end = args.index("--") if "--" in args else len(args)
        return json.loads(self(*args[:end], "--json", *args[end:], **options).stdout)


class Site:
    """A desktop and a host in this process, either of which a test may stop and start again."""

    def __init__(self, desk_home, host_home, host, url=None):
        self.desk_home, self.host_home, self.host, self.url = desk_home, host_home, host, url
        self.host_kinds, self.desk_kinds = (), ()
        self.node = self.desk = None

    def start_host(self, **options):
        access = load_access(self.host_home, "host", url=self.url) if self.url else None
        self.node = HostNode.open(self.host_home, name=self.host, access=access, kinds=self.host_kinds, **options)
        if self.url:
            assert self.node.broker_link.wait_connected(30)
        if self.desk:
            until(lambda: self.desk.hosts.get(self.host).reachable)

    def stop_host(self):
        node, self.node = self.node, None
        node.close()
        if self.desk:
            until(lambda: not self.desk.hosts.get(self.host).reachable)

    def open_desk(self, home=None):
        """Another desktop, which the caller closes. With no home it shares the first one's file."""
        desk = DesktopNode.open(home or self.desk_home, nats_url=self.url, local_host=False, kinds=self.desk_kinds)
        desk.hosts.add(self.host)
        return desk

    def restart_desk(self):
        if self.desk:
            self.desk.close()
        self.desk = self.open_desk()

    def __enter__(self):
        self.start_host()
        self.restart_desk()
        return self

    def __exit__(self, *_):
        for node in (self.desk, self.node):
            if node:
                node.close()


@pytest.fixture
def stead(home, tmp_path):
    yield Command()
    stop_any_host(home)
    end_processes_under(tmp_path)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "nats") as running:
        yield running


@pytest.fixture
def local_site(home, tmp_path):
    """The `stead` fixture's commands use this same host and desktop file."""
    with Site(home, home, "local") as site:
        yield site
    end_processes_under(tmp_path)


@pytest.fixture
def remote_site(home, tmp_path, broker, monkeypatch):
    monkeypatch.setenv("STEAD_NATS_URL", broker.url)
    with Site(home, tmp_path / "box", "box", broker.url) as site:
        yield site
    end_processes_under(tmp_path)


@pytest.fixture(params=["local_site", "remote_site"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def desk(local_site):
    return local_site.desk


@pytest.fixture
def project(desk, repo):
    return desk.projects.add(repo)


@pytest.fixture
def closing():
    """`closing(thing)` enters a context manager until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context
