"""The soak's hosts, desktops and broker, with the faults that they meet and the samples taken of them."""

import itertools
import math
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from tests.faults import gauges
from tests.faults.errand import REPOSITORY_FILES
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
_RESTARTED = "host0"  # always the same, so that the rest can age
_SAMPLES_AT_REST = 4
_SAMPLE_EVERY_S = 2
_REST_S = 60  # a host keeps each result for so long, and an idle actor its thread for 20 s


class Rest:
    """What was measured while no work was under way."""

    def __init__(self):
        self.floors = defaultdict(dict)  # the lowest sample, by gauge and then by node
        self.tables = Counter()  # bytes by role and table, over all nodes
        self.files = {}  # those in every sample, by node

    def note(self, name, readings, files):
        for gauge, value in readings.items():
            self.floors[gauge][name] = min(value, self.floors[gauge].get(name, value))
        self.files[name] = files & self.files.get(name, files)


class Fleet(ExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self.folder, self.seed = folder, seed
        self.hosts, self.desktops, self.repositories = {}, {}, {}
        self._random = random.Random(seed)

    def start(self, hosts, desktops):
        (self.folder / "logs").mkdir()
        self.callback(end_processes_under, self.folder)
        self.callback(lambda: [node.kill(with_children=True) for node in (self.desktops | self.hosts).values()])
        self.broker = self.enter_context(Broker(self.folder / "nats"))
        origin = make_repository(self.folder / "repositories" / "origin", REPOSITORY_FILES)
        for name in (f"host{number}" for number in range(hosts)):
            self.repositories[name] = origin.with_name(name)
            git(origin, "clone", "--quiet", origin, self.repositories[name])
            self._start_host(name)
        self._first_errands = math.ceil(hosts / desktops)
        routes = itertools.pairwise(itertools.cycle(self.hosts))
        for name in (f"desk{number}" for number in range(desktops)):
            first_routes = list(itertools.islice(routes, self._first_errands))
            self.desktops[name] = self._node(name, Worker, self.broker.url, self.repositories, first_routes, self.seed)

    def warm_up(self):
        """However slow the machine is, each host has then seen a task begin and one arrive."""
        self.finish_errands(at_least=self._first_errands)

    def work(self, seconds):
        start, busy = time.monotonic(), set()
        faults = self._faults()
        next_fault_s = min(_FAULT_EVERY_S, seconds / 4)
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
            time.sleep(_STEP_S)
        faults.close()
        for desktop in busy:
            desktop.result()

    def finish_errands(self, at_least=0):
        """Returns what was done, once all of it has been cleared away again and every mirror is true."""
        stuck_at = time.monotonic() + PATIENCE_S
        while working := [each for each in self.desktops.values() if not each.call(Worker.has_finished, at_least)]:
            for desktop in working:
                desktop.begin(Worker.step)
            if sum(desktop.result() for desktop in working):
                stuck_at = time.monotonic() + PATIENCE_S
            assert time.monotonic() < stuck_at, f"every step has been interrupted for {PATIENCE_S} s"

        def is_true(desktop):
            records = {key: each for host in self.hosts.values() for key, each in host.call(Host.records).items()}
            return desktop.call(_mirrored) == records

        until(lambda: all(map(is_true, self.desktops.values())), PATIENCE_S)
        for name in self.hosts:
            assert not [*(self.folder / name).glob("worktrees/*/*"), *(self.folder / name).glob("trash/*")], name
        return sum((desktop.call(Worker.done) for desktop in self.desktops.values()), Counter())

    def rest(self):
        """Work under way raises the peaks, and only a leak raises the floor."""
        time.sleep(_REST_S)
        rest = Rest()
        for _ in range(_SAMPLES_AT_REST):
            time.sleep(_SAMPLE_EVERY_S)
            self.sample(rest)
        return rest

    def sample(self, rest):
        rest.tables.clear()
        for role, nodes, file in (("host", self.hosts, "host/registry.db"), ("desktop", self.desktops, "desktop.db")):
            for name, node in nodes.items():
                home, repository = self.folder / name, self.repositories.get(name)
                stored, tables = gauges.of_database(home / file)
                on_disk, files = gauges.of_files(home, self._temporary(name), repository)
                readings = stored | on_disk | gauges.of_process(node.process, home)
                readings |= gauges.of_repository(repository) if repository else {}
                readings |= node.call(gauges.of_memory)
                if name == _RESTARTED:
                    readings = {gauge: readings[gauge] for gauge in readings.keys() - gauges.OF_ONE_PROCESS}
                rest.note(name, readings, files)
                rest.tables.update({(role, table): size for table, size in tables.items()})
        return rest

    def _faults(self):
        """Yields the time until it next has something to do."""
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
                self.hosts[_RESTARTED].kill()
                self._start_host(_RESTARTED)
            yield _FAULT_EVERY_S

    def _start_host(self, name):
        self.hosts[name] = self._node(name, Host, name, self.broker.url)

    def _temporary(self, name):
        return self.folder / "temporary" / name

    def _node(self, name, opener, *args):
        self._temporary(name).mkdir(parents=True, exist_ok=True)
        log, environment = self.folder / "logs" / f"{name}.log", {"TMPDIR": str(self._temporary(name))}
        return Node(log, opener, self.folder / name, *args, environment=environment)


def _mirrored(worker):
    return mirrored(worker.desk)
