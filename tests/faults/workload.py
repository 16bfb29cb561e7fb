"""The soak's mix of work. It runs in a desktop's process, and keeps the number of live things steady."""

import itertools
import random
from collections import Counter
from functools import partial

from stead import HostUnreachable, OutcomeUnknown
from tests.faults.errand import Errand
from tests.faults.nodes import open_desktop


class Worker:
    """Takes one errand at a time through its steps. A route is the two hosts of an errand."""

    def __init__(self, home, url, repositories, first_routes, seed):
        self.desk = open_desktop(home, url, repositories)
        self._counts = Counter()
        self._name, self._repositories = home.name, repositories
        self.desk.subscribe(lambda event: self._counts.update(["events"]))
        choose_route = partial(random.Random(f"{seed} {self._name}").sample, [*repositories], 2)
        self._steps = self._all_steps(itertools.chain(first_routes, iter(choose_route, None)))
        self._last, self._next = None, next(self._steps)

    def step(self):
        """Returns whether it succeeded. One that meets an absent host is tried again next time, as its user would."""
        name, action = self._next
        try:
            remark = action()
        except (HostUnreachable, OutcomeUnknown):
            self._counts["interrupted"] += 1
            return False
        self._counts.update([name, remark] if remark else [name])
        self._last, self._next = name, next(self._steps)
        return True

    def has_finished(self, errands):
        return self._last == "errands" and self._counts["errands"] >= errands

    def done(self):
        return self._counts.copy()

    def _all_steps(self, routes):
        for host in self._repositories:
            yield "add", partial(self._add_repository, host)
        for number, route in enumerate(routes):
            yield from Errand(self.desk, self._name, number, *route).steps()
            yield "errands", self.desk.sync

    def _add_repository(self, host):
        project = self.desk.projects.add(self._repositories[host], host=host, name="app")
        checkout = project.repository_on(host).workspace_id
        self.desk.activation.trust(checkout, self.desk.activation.scripts(checkout))
