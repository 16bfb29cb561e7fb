"""Network namespaces that a test makes, and running its steps inside them."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest

from tests.faults import planted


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
