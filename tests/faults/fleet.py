"""The soak's hosts, desktops and broker, with the faults that they meet and the samples taken of them."""

import itertools
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from tests.faults import gauges
from tests.faults.nodes import PATIENCE_S, Host, Node
from tests.faults.witness import mirrored
from tests.faults.workload import Worker
from tests.support.broker import Broker
from tests.support.git import git, make_repository
from tests.support.process_host import end_processes_under
from tests.support.waiting import until

_STEP_S = 0.4  # for each desktop
_FAULT_EVERY_S = 45
_FROZEN_S = 6
_SAMPLE_EVERY_S = 2
_REST_S = 26  # an idle actor keeps its thread for up to 20 s


class Fleet(ExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self.folder, self.seed = folder, seed
        self.hosts, self.desktops, self.repositories = {}, {}, {}
        self.series = defaultdict(lambda: defaultdict(list))  # by gauge, then by node
        self.tables = []  # for each sample, bytes by role and table, over all nodes
        self._random = random.Random(seed)

    def start(self, hosts, desktops):
        (self.folder / "logs").mkdir()
        self.callback(end_processes_under, self.folder)
        self.callback(lambda: [node.kill(with_children=True) for node in (self.desktops | self.hosts).values()])
        self.broker = self.enter_context(Broker(self.folder / "nats"))
        for name in (f"host{number}" for number in range(hosts)):
            self.repositories[name] = make_repository(self.folder / "repositories" / name)
            self._start_host(name)
        for name in (f"desk{number}" for number in range(desktops)):
            self.desktops[name] = self._node(name, Worker, self.broker.url, self.repositories, self.seed)

    def work(self, seconds):
        start, busy = time.monotonic(), set()
        faults = self._faults()
        next_fault_s, next_sample_s = min(_FAULT_EVERY_S, seconds / 4), 0
        while (now_s := time.monotonic() - start) < seconds:
            for desktop in self.desktops.values():
                if desktop in busy and desktop.has_result():
                    desktop.result()
                    busy.remove(desktop)
                if desktop not in busy:
                    desktop.begin(Worker.step)
                    busy.add(desktop)
            if now_s >= next_fault_s:
                next_fault_s += next(faults)
            if now_s >= next_sample_s:
                next_sample_s += _SAMPLE_EVERY_S
                self.sample()
            time.sleep(_STEP_S)
        faults.close()
        for desktop in busy:
            desktop.result()

    def rest(self):
        """Goes on sampling with no work under way, which shows each gauge's true floor."""
        for _ in range(_REST_S // _SAMPLE_EVERY_S):
            time.sleep(_SAMPLE_EVERY_S)
            self.sample()

    def settle(self):
        """Returns what was done, once all of it has been cleared away again and every mirror is true."""
        counts = sum((desktop.call(Worker.finish) for desktop in self.desktops.values()), Counter())

        def is_true(desktop):
            records = {key: each for host in self.hosts.values() for key, each in host.call(Host.records).items()}
            return desktop.call(_mirrored) == records

        until(lambda: all(map(is_true, self.desktops.values())), PATIENCE_S)
        for name, repository in self.repositories.items():
            assert git(repository, "for-each-ref", "--format=%(refname)") == "refs/heads/main", name
            assert not [*(self.folder / name).glob("worktrees/*/*"), *(self.folder / name).glob("trash/*")], name
        return counts

    def _faults(self):
        """Yields the time until it next has something to do. Restarts all hit one host, so that the rest can age."""
        for fault in itertools.cycle(("broker", "freeze", "restart")):
            if fault == "broker":
                self.broker.kill()
                self.broker.start()
            elif fault == "freeze":
                frozen = self._random.choice([*self.hosts.values()]).process
                frozen.suspend()
                try:
                    yield _FROZEN_S
                finally:
                    frozen.resume()
            else:
                self.hosts["host0"].kill()
                self._start_host("host0")
            yield _FAULT_EVERY_S

    def sample(self):
        tables = Counter()
        for role, nodes, file in (("host", self.hosts, "host/registry.db"), ("desktop", self.desktops, "desktop.db")):
            for name, node in nodes.items():
                readings, sizes = gauges.sample(node.process, self.folder / name / file)
                for gauge, value in readings.items():
                    self.series[gauge][name].append(value)
                tables.update({(role, table): size for table, size in sizes.items()})
        self.tables.append(tables)

    def _start_host(self, name):
        self.hosts[name] = self._node(name, Host, name, self.broker.url)

    def _node(self, name, opener, *args):
        return Node(self.folder / "logs" / f"{name}.log", opener, self.folder / name, *args)


def _mirrored(worker):
    return mirrored(worker.desk)
