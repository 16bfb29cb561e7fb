"""Hosts, desktops and the network between them, under the eye of a witness."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from stead.messages.workspace import Register
from tests.simulation.errands import waits_handed_back
from tests.simulation.machines import DesktopProcess, HostMachine
from tests.simulation.network import Network
from tests.simulation.witness import Witness
from tests.simulation.world import Violation, World

_MEMORY_FOLDER = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Fleet:
    def __init__(self, seed=0, *, max_payload=2**20, on_trace=None):
        self.world = World(seed, on_trace)
        self.network = Network(self.world, max_payload)
        self.witness = Witness(self.world)
        self.hosts = {}
        self.desktops = []
        self.is_healed = False

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stead-", dir=_MEMORY_FOLDER)))
            stack.enter_context(self.world.governing())
            stack.enter_context(self.witness.watching())
            stack.enter_context(waits_handed_back())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            for machine in self.machines:
                machine.kill()

    @property
    def machines(self):
        return [*self.hosts.values(), *self.desktops]

    def add_host(self, name, *, answers_to=None, kinds=()):
        host = self.hosts[name] = HostMachine(self, name, answers_to or name, kinds)
        host.start()
        return host

    def add_desktop(self, name, *, file_of=None, hosts=None):
        """It knows the hosts that there are by now."""
        desktop = DesktopProcess(self, name, file_of.desktop if file_of else name)
        self.desktops.append(desktop)
        desktop.start()
        for host in hosts or self.hosts:
            desktop.core.add_host(host)
            desktop.core.connection(host)
        return desktop

    def add_project(self, desktop, host, path="/app", name=None):
        self.expect(lambda: desktop.core.connection(host.name).is_reachable, within_s=5)
        registered = self.result(desktop.send(host.name, Register(path)))
        return desktop.desk.projects.adopt(desktop.desk.workspaces.get(registered.id, host=host.name), name=name)

    def add_task(self, desktop, project, name="task"):
        task = desktop.desk.tasks.create(project.id, name, wait=False)
        self.expect(lambda: desktop.desk.workspaces.get(task.workspace_id).status == "ready", within_s=5)
        return task

    def run_for(self, duration_s):
        self.world.run_for(duration_s)

    def expect(self, condition, *, within_s):
        """In simulated seconds, so the load on this machine has no say."""
        if not self.world.run_until(condition, within_s, every_s=max(0.01, within_s / 200)):
            raise Violation("things settle", f"not within {within_s} s")

    def result(self, future, *, within_s=10):
        self.expect(future.done, within_s=within_s)
        return future.result()
