import subprocess
import sys
import time
from types import SimpleNamespace

from stead.actors.state import host_lock

DIES_WHILE_STARTING_A_CHILD = """
import os, pathlib, sys
from stead.actors.state.host_lock import HostLock
lock = HostLock(pathlib.Path(sys.argv[1]), on_demand=False)
if not os.fork():
    sys.stdin.read()
os._exit(0)
"""


def test_a_host_waits_for_the_child_that_its_killed_predecessor_was_starting(tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", DIES_WHILE_STARTING_A_CHILD, tmp_path], stdin=subprocess.PIPE) as dead:
        dead.wait()
        assert host_lock.running_host(tmp_path).pid == dead.pid
        ending_the_child = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: dead.stdin.close())
        monkeypatch.setattr(host_lock, "time", ending_the_child)
        host_lock.HostLock(tmp_path, on_demand=False).release()
