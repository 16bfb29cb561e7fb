"""A host in a process of its own, as users run it, and a desktop in this one."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from stead import DesktopNode
from stead.hostnode.spares.spare import TREE
from tests.support.broker import Broker
from tests.support.process_host import end_processes_under
from tests.support.waiting import until

SCRIPTS = Path(sys.executable).parent


class Rig(ExitStack):
    def __init__(self, bench, *, spares=True, host_command=None, kinds=()):
        super().__init__()
        self.callback(end_processes_under, bench.scratch)
        self.home = self.host_home = Path(os.environ["STEAD_HOME"])
        self.name, self._kinds = "local", kinds
        self._command = host_command or [SCRIPTS / "stead-host", "serve"]
        os.environ["STEAD_SPARES"] = str(int(spares))
        if bench.link == "nats":
            os.environ["STEAD_NATS_URL"] = self.enter_context(Broker(bench.scratch / "nats")).url
            self.name, self.host_home = "box", bench.scratch / "box"
            self._command = [*self._command, "--name", self.name]
        self.desk = self.host = None
        self.callback(self.stop_host)
        self.callback(lambda: self.desk.close())
        self.open_desk()
        self.start_host()

    def open_desk(self):
        if self.desk:
            self.desk.close()
        self.desk = DesktopNode.open(local_host=False, kinds=self._kinds)
        self.desk.hosts.add(self.name)

    def start_host(self):
        environment = os.environ | {"STEAD_HOME": str(self.host_home)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.host = psutil.Popen(self._command, env=environment, **quiet)
        until(lambda: self.desk.hosts.get(self.name).reachable, 120)

    def stop_host(self):
        if self.host and self.host.poll() is None:
            self.host.terminate()
            self.host.wait()

    def restart_host(self, *, spares):
        self.stop_host()
        os.environ["STEAD_SPARES"] = str(int(spares))
        self.start_host()

    def add(self, repo):
        return self.desk.projects.add(repo, host=self.name)

    def make(self, project, name, **options):
        return self.desk.workspaces.get(self.desk.tasks.create(project.id, name, **options).workspace_id)

    def command(self, *arguments):
        return subprocess.run([SCRIPTS / "stead", *arguments], check=True, capture_output=True, input=b"").stdout

    def wait_for(self, condition):
        """Woken by each commit to the mirror, so it adds no polling delay."""
        return self.desk.core.journal.wait_until(condition, 600)

    def cpu_s(self):
        """The host's, with that of its children, living and dead."""
        total = 0.0
        for process in (self.host, *self.host.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def rest(self, *, for_s=0.3, busy_share=0.15):
        """Waits out the host's background work and the disk's, so that neither side is timed under the other's."""
        os.sync()
        while True:
            before = self.cpu_s()
            time.sleep(for_s)
            if self.cpu_s() - before < for_s * busy_share:
                os.sync()
                return

    def wait_for_spare(self, holding=""):
        """`holding` is a path in its checkout."""
        spares = self.host_home / "spares"
        until(lambda: any(any(mark.parent.glob(f"{TREE}/{holding}")) for mark in spares.glob("*/*/ready")), 600)
        self.rest()
