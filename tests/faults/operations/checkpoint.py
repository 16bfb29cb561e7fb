"""A checkpoint is listed once and gives its state back, and so does each earlier one."""

from typing import ClassVar

from stead.hostnode.checkpoints.capturing import Capturer
from stead.hostnode.checkpoints.history import History
from stead.hostnode.checkpoints.storage import Storage
from tests.faults import user
from tests.faults.audit import Violation, require_same
from tests.faults.operations.operation import Operation
from tests.faults.world import IGNORED
from tests.support.git import write
from tests.support.worktree_state import state


class Checkpoint(Operation):
    """A thorough one has so many new files that they go into a pack."""

    name = "checkpoint"
    steps: ClassVar = {
        "reading the worktree": Capturer.capture,
        "flushing the objects": Storage.flush,
        "adding to the history": History.add,
    }

    def arrange(self):
        self._earlier = Milestone(self.life, "before the checkpoint")
        self.site.work_in(self.path, "checkpoint")
        self._many = {f"many/{number}": f"{self.task} {number}" for number in range(80 * self.life.thorough)}
        write(self.path, self._many)
        self.site.expect_as_it_is(self.path)
        self.call = (user.checkpoint, self.task, "interrupted")

    def check(self, result):
        if (labels := self.ask(user.labels, self.task)).count("interrupted") != 1:
            raise Violation(f"the checkpoint should be listed once among {labels}")
        self._earlier.revisit(back_to="interrupted")
        for name in self._many:
            (self.path / name).unlink()  # or they would land
        self.site.expect_as_it_is(self.path)


class Milestone:
    """A checkpoint that is taken now, with the state that it must give back."""

    def __init__(self, life, label):
        self._life, self.label = life, label
        life.world.ask(user.checkpoint, life.name, label)
        self.state = state(life.path)

    def revisit(self, back_to=None):
        """Rewinds to it, and back to the present."""
        life, ask = self._life, self._life.world.ask
        present = state(life.path)
        if self.label not in ask(user.labels, life.name):
            raise Violation(f"the checkpoint {self.label!r} is lost")
        back_to = back_to or ask(user.checkpoint, life.name, "")
        ask(user.rewind, life.name, self.label)
        require_same(f"the checkpoint {self.label!r} differs", state(life.path), with_ignored_of(present, self.state))
        ask(user.rewind, life.name, back_to)
        require_same("the way back from a rewind differs", state(life.path), present)
        life.site.expect_as_it_is(life.path)


def with_ignored_of(present, saved):
    """No checkpoint holds an ignored file, and no rewind touches one."""
    files = {name: file for name, file in saved["files"].items() if name not in IGNORED}
    return saved | {"files": files | {name: file for name, file in present["files"].items() if name in IGNORED}}
