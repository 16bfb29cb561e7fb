"""A rewind finishes or leaves all as it was, and the state that it left comes back."""

from typing import ClassVar

from stead.hostnode.rewinding.files import FilePlan
from stead.hostnode.rewinding.head import HeadMove
from stead.hostnode.rewinding.swapping import Swap
from stead.hostnode.rewinding.transaction import Transaction
from tests.faults import user
from tests.faults.audit import Violation, require_same
from tests.faults.operations.checkpoint import Milestone, with_ignored_of
from tests.faults.operations.operation import Operation
from tests.support.git import git
from tests.support.trash_host import collect_garbage
from tests.support.worktree_state import state

WRITING_BACK = {
    "locking the index": Transaction.begun,
    "noting the changes": Transaction.carry_out,
    "among the files": Swap._put,
    "replacing the index": Transaction._keep_old_index,
    "moving HEAD": HeadMove.carry_out,
}


class Rewind(Operation):
    """A thorough one goes back to a commit that git has pruned."""

    name, share = "rewind", 3
    steps: ClassVar = {**WRITING_BACK, "drafting the files": FilePlan.draft}

    def arrange(self):
        self._goal = Milestone(self.life, "to go back to")
        if self.life.thorough:
            git(self.path, "reset", "--quiet", "HEAD~")
        self.site.work_in(self.path, "rewind")
        if self.life.thorough:
            git(self.path, "reflog", "expire", "--expire=now", "HEAD", self.task)
            collect_garbage(self.site.repo)
        self._before = state(self.path)
        self._after = with_ignored_of(self._before, self._goal.state)
        self.call = (user.rewind, self.task, self._goal.label)

    def check_interrupted(self, kill):
        if (found := state(self.path)) != self._after:
            require_same("it is neither rewound nor as it was", found, self._before)

    def check(self, result):
        require_same("it is not rewound", state(self.path), self._after)
        history = self.ask(user.history, self.task)
        left = next((each for each in history if each.head == self._before["head"]), None)
        if not left:
            raise Violation("no checkpoint has the state that the rewind left")
        self.ask(user.rewind, self.task, left.id)
        require_same("the state that the rewind left differs", state(self.path), self._before)
        self.site.expect_as_it_is(self.path)
