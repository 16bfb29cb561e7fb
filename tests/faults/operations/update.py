"""An update brings the base in once or changes nothing. Staged work stays staged, and unstaged work unstaged."""

from typing import ClassVar

from stead.hostnode.updating.switching import Switch
from tests.faults import user
from tests.faults.audit import Violation, require_same
from tests.faults.operations.checkpoint import Milestone
from tests.faults.operations.move import CARRYING
from tests.faults.operations.operation import Operation
from tests.faults.operations.rewind import WRITING_BACK
from tests.support.git import git, write
from tests.support.worktree_state import state

SWITCHING = {**WRITING_BACK, "checking out the new files": Switch._draft_all}

_SHARED = "src/part0/file0.py"


class Update(Operation):
    """The base changes a file that has unsaved edits. A thorough one merges, and fetches or comes from another host."""

    name, share = "update", 3
    steps: ClassVar = SWITCHING | CARRYING

    @staticmethod
    def runs_in(setting):
        return setting.purpose in ("daily", "far")

    def arrange(self):
        if self.site is not self.world:
            self.hosts["base's host"] = self.world
        old = (self.path / _SHARED).read_text()
        self._brought = {_SHARED: f"# {self.task}\n{old}", f"src/{self.task}.py": "new\n"}
        write(self.path, {_SHARED: f"{old}edited\n"})
        self._earlier = Milestone(self.life, "before the update")
        self._own_commits = int(git(self.path, "rev-list", "--count", f"{self.life.start}..HEAD"))
        self._staged = git(self.path, "show", ":README.md")
        self._base = self.life.advance_base(self._brought)
        self.call = (user.update, self.task, self.life.thorough, self.world.name)

    def check_interrupted(self, kill):
        if (found := state(self.path))["head"] == self._earlier.state["head"]:
            require_same("it is neither updated nor as it was", found, self._earlier.state)
        else:
            self._require_updated()

    def check(self, result):
        self._require_updated()
        self._earlier.revisit()
        git(self.path, "checkout", _SHARED)
        self.site.expect_as_it_is(self.path)

    def _require_updated(self):
        before, found = self._earlier.state, state(self.path)
        texts = self._brought | {_SHARED: f"{self._brought[_SHARED]}edited\n"}
        files = before["files"] | {name: (text.encode(), False) for name, text in texts.items()}
        expected = before | {"files": files, "head": found["head"], "index": found["index"]}
        require_same("the update differs", found, expected)
        if git(self.path, "show", ":README.md") != self._staged:
            raise Violation("what was staged has changed")
        counts = git(self.path, "rev-list", "--count", "--left-right", f"{self._base}...HEAD").split()
        if counts != ["0", str(self._own_commits + self.life.thorough)]:
            raise Violation(f"it had {self._own_commits} commits, and is now behind and ahead by {counts}")
