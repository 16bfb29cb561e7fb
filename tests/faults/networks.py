"""Network namespaces that a test makes, and running its steps inside them."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest

from tests.faults import planted
from tests.support.fixtures import STEAD
from tests.support.host_command import STEAD_HOST


class Networks(ExitStack):
    """Two namespaces with one cable between them, and no route to anywhere else."""

    def __init__(self):
        super().__init__()
        self.near, self.far = (f"stead-{side}-{os.urandom(4).hex()}" for side in ("near", "far"))

    def __enter__(self):
        for name in (self.near, self.far):
            if not shutil.which("ip") or ip("netns", "add", name, check=False):
                self.close()
                pytest.skip("network namespaces cannot be made here")
            self.callback(ip, "netns", "delete", name)
        return self

    def connect(self):
        peer = ("peer", "name", "cable", "netns", self.far)
        if ip("-n", self.near, "link", "add", "cable", "type", "veth", *peer, check=False):
            pytest.skip("this kernel has no veth devices")
        for number, name in enumerate((self.near, self.far), 1):
            ip("-n", name, "address", "add", f"198.51.100.{number}/30", "dev", "cable")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "cable", "up")
        return "198.51.100.1"

    def add_third(self):
        """One more that reaches the near one's address, and not the far one."""
        third = f"stead-third-{os.urandom(4).hex()}"
        ip("netns", "add", third)
        self.callback(ip, "netns", "delete", third)
        ip("-n", self.near, "link", "add", "second", "type", "veth", "peer", "name", "second", "netns", third)
        for number, name in enumerate((self.near, third), 5):
            ip("-n", name, "address", "add", f"198.51.100.{number}/30", "dev", "second")
            ip("-n", name, "link", "set", "second", "up")
        ip("-n", third, "link", "set", "lo", "up")
        ip("-n", third, "route", "add", "198.51.100.1/32", "via", "198.51.100.5")
        return third

    def serve_broker(self, hub, address, desk_home, hosts):
        """With TLS, in the near one, where the desktop joins too. `hosts` has the network and home of each by name."""
        run_in(self.near, hub, *STEAD, "broker", "init", "--address", f"{address}:4222")
        for name, (network, home) in hosts.items():
            token = run_in(self.near, hub, *STEAD, "broker", "invite", "host", name)
            run_in(network, home, *STEAD_HOST, "join", input=token)
        token = run_in(self.near, hub, *STEAD, "broker", "invite", "desktop", "me", *(f"--host={n}" for n in hosts))
        run_in(self.near, desk_home, *STEAD, "join", input=token)
        server = self.enter_context(subprocess.Popen(inside(self.near, hub, *STEAD, "broker", "serve")))
        self.callback(server.kill)

    def set_cable(self, state):
        ip("-n", self.far, "link", "set", "cable", state)


def entering(network):
    return partial(planted.enter_network, f"/run/netns/{network}")


def inside(network, home, *command):
    return ["ip", "netns", "exec", network, "env", f"STEAD_HOME={home}", *command]


def run_in(network, home, *command, input=b""):
    """Even joining tries the broker's address, which outside these namespaces may be someone else's."""
    return subprocess.run(inside(network, home, *command), input=input, check=True, stdout=subprocess.PIPE).stdout


def ip(*args, check=True):
    return subprocess.run(["ip", *args], check=check, capture_output=True).returncode
