"""A task that moves is whole on one side at every moment, and ends on the other alone, with its checkpoints."""

import random
from typing import ClassVar

from stead.desktopnode.moving.api import Moving
from stead.desktopnode.transfers.commits import Shipment
from stead.hostnode.rewinding.swapping import Swap
from tests.faults import user
from tests.faults.audit import Violation, require_same
from tests.faults.operations.checkpoint import Milestone, with_ignored_of
from tests.faults.operations.operation import Operation
from tests.support.git import write
from tests.support.worktree_state import state

CARRYING = {"asking what is lacking": Shipment.send, "carrying commits": Shipment._carry}

_TOO_MUCH_FOR_A_MESSAGE = 100_000


class Move(Operation):
    """A plain one goes to the far host, and a thorough one comes from there."""

    name, share = "move", 5
    steps: ClassVar = {
        **CARRYING,
        "carrying files": Shipment.relay,
        "noting the arrival": Moving._arrive,
        "among the files": Swap._put,
        "switching the task": Moving._switch,
        "leaving": Moving._leave,
    }

    @staticmethod
    def runs_in(setting):
        return setting.purpose == "far"

    def arrange(self):
        (self._target,) = (site for site in self.world.sites if site is not self.site)
        self.hosts = {"source": self.site, "target": self._target}
        self._earlier = Milestone(self.life, "before the move")
        self._id = self.ask(_task_id, self.task)
        self._work("move")
        self.call = (user.move, self.task, self._target.name)

    def check_interrupted(self, kill):
        """Whoever waited for the victim goes on working, so that what had arrived is out of date."""
        if self._require_whole().host == self.site.name and not kill.hasty:
            self._work("meanwhile")

    def check(self, result):
        self.site.expect_deleted(self.task, with_branch=True)
        self.life.site = self._target
        self._target.expect_task(self.task)
        self._require_whole()
        self._earlier.revisit()
        (self.path / "untracked.bin").unlink()  # or it would land
        self._target.expect_as_it_is(self.path)
        self.ask(user.empty_trash, f"{self.task} (unfinished move)")

    def _work(self, mark):
        chance = random.Random(f"{self.task} {mark}")
        write(self.path, {"committed.bin": chance.randbytes(_TOO_MUCH_FOR_A_MESSAGE)})
        (self.path / "untracked.bin").unlink(missing_ok=True)
        self.site.work_in(self.path, mark)
        write(self.path, {"untracked.bin": chance.randbytes(_TOO_MUCH_FOR_A_MESSAGE)})
        self._wanted = state(self.path)

    def _require_whole(self):
        workspace = self.ask(user.tasks)[self.task]
        if self.ask(_task_id, self.task) != self._id:
            raise Violation("the task has another id")
        found = state(workspace.path)
        wanted = self._wanted if workspace.host == self.site.name else with_ignored_of(found, self._wanted)
        require_same(f"the task is not whole on {workspace.host}", found, wanted)
        return workspace


def _task_id(desk, name):
    return desk.tasks.find(name).id
