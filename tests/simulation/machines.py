"""The real host and desktop cores, on simulated processes and links and on real SQLite files."""

import shutil
from contextlib import ExitStack, closing
from functools import cache
from types import SimpleNamespace

import apsw

from stead.desktopnode.hosts.connector import HostConnector
from stead.desktopnode.node import DesktopNode
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.runtime.manifest import BUILT_IN_KINDS
from stead.desktopnode.storage.schema import APPLICATION_ID, MIGRATIONS
from stead.hostnode.runtime.core import HostCore
from tests.simulation.disk import Disk
from tests.simulation.errands import Errand
from tests.simulation.network import ClientLink, ServerLink
from tests.simulation.workspaces import ModelWorkspaces
from tests.simulation.world import Process

_DISCOVERY_S = 2.0


class _Machine:
    def __init__(self, fleet, name):
        self.name = name
        self.process = self.core = None
        self._fleet = fleet
        self._uptime_s = fleet.world.random.uniform(1, 100_000)

    def start(self):
        if self.process is None:
            rebooted = self._fleet.world.chance(0.2)  # otherwise the clock runs on, and only the epoch tells runs apart
            self.process = Process(self._fleet.world, self.name, self.kill, None if rebooted else self._uptime_s)
            self.process.step(self._boot)

    def stop(self):
        self.process.step(self.core.stop)
        self.kill()

    def kill(self):
        if self.process:
            self.process.die()
            self.process = None
            if self.core:
                self._drop_links_and_files()


class HostMachine(_Machine):
    def __init__(self, fleet, name, answers_to, kinds):
        super().__init__(fleet, name)
        self.disk = Disk(fleet.world)
        self.backup = None
        self._answers_to = answers_to
        self._home = fleet.folder / name
        self._registry_file = self._home / "host" / "registry.db"
        self._kinds = (type("Workspaces", (ModelWorkspaces,), {"disk": self.disk, "witness": fleet.witness}), *kinds)

    @property
    def registry(self):
        return self.core.registry

    @property
    def workspaces(self):
        return self.core.context.definitions[0]

    def back_up(self):
        with closing(apsw.Connection(str(self._registry_file))) as connection:
            self.backup = connection.serialize("main")

    def lose_registry(self):
        shutil.rmtree(self._home)
        self._fleet.witness.on_registry_replaced()

    def restore_registry(self):
        self.lose_registry()
        self._registry_file.parent.mkdir(parents=True)
        self._registry_file.write_bytes(self.backup)

    def _boot(self):
        self.link = ServerLink(self._fleet.network, self.process, self._answers_to)
        self.core = HostCore(self._home, self._kinds, self.process, self.process)
        self.core.start()
        self.epoch = self._fleet.witness.watch_run(self)
        self.core.serve(self.link)

    def _drop_links_and_files(self):
        self.link.close()
        self.registry.close()


class _HostsThatOnlyErrandsWaitFor(HostConnector):
    def reach(self, host):
        if Errand.current():
            return super().reach(host)
        connection = self._core.connection(host)
        if not connection.is_reachable:
            raise connection.session.refusal()
        return connection


class DesktopProcess(_Machine):
    """Several may share the file of one `desktop`."""

    def __init__(self, fleet, name, desktop):
        super().__init__(fleet, name)
        self.desktop = desktop
        self._home = fleet.folder / desktop

    def session(self, host):
        return self.core.connection(host).session

    def send(self, host, verb, on_stage=None):
        return self.core.connection(host).send(verb, on_stage)

    def _boot(self):
        fleet, process, path = self._fleet, self.process, self._home / "desktop.db"
        if not path.exists():
            self._home.mkdir()
            path.write_bytes(_empty_desktop_file())
        self.core = core = DesktopCore(
            path, BUILT_IN_KINDS, process, process, lambda host: ClientLink(fleet.network, process, host)
        )
        hosts = _HostsThatOnlyErrandsWaitFor(
            core, SimpleNamespace(access=None, is_outdated=False), self._home, local_command=False
        )
        self.desk = DesktopNode(self._home, core, hosts, ExitStack())

        def on_commit():
            fleet.witness.on_desktop_commit(self)
            process.crash_point("committed")
            core.journal.read_new()

        core.store.on_commit = on_commit
        hosts.connect_new()
        core.every(_DISCOVERY_S, "discovery", hosts.connect_new)

    def _drop_links_and_files(self):
        for connection in self.core.connections.values():
            connection.session.link.close()
        self.core.store.close()


@cache
def _empty_desktop_file():
    """Made once, since the migrations would take longer than the rest of a schedule's set-up."""
    with closing(apsw.Connection(":memory:")) as connection:
        connection.execute("".join(MIGRATIONS))
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)}")
        return connection.serialize("main")
