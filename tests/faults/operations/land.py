"""The target moves once, only to a tree that passed the check, and then has all of the task's work."""

from typing import ClassVar

from stead import CheckFailed
from stead.desktopnode.landing.api import Landings
from stead.hostnode.landing.files import FileMove
from tests.faults import user
from tests.faults.audit import Violation, require_same
from tests.faults.operations.checkpoint import with_ignored_of
from tests.faults.operations.move import CARRYING
from tests.faults.operations.operation import Operation
from tests.faults.operations.update import SWITCHING
from tests.support.git import commit, git
from tests.support.landing import status
from tests.support.worktree_state import on_disk


class Land(Operation):
    """A plain one rebases, and a thorough one first commits and then squashes or, between hosts, merges."""

    name, share = "land", 5
    excuses = (*Operation.excuses, CheckFailed)  # the check may have been killed too
    steps: ClassVar = {
        **SWITCHING,
        **CARRYING,
        "starting the check": Landings._check,
        "replacing the target's index": FileMove.adopt_index,
        "deleting the task": Landings._delete,
    }

    @staticmethod
    def runs_in(setting):
        return setting.purpose in ("daily", "far")

    @staticmethod
    def check_script(world):
        """Only one that runs to its end leaves its tree on the list."""
        return f"{world.gate.command('checking')} && git rev-parse 'HEAD^{{tree}}' >> '{world.logs}/passed'"

    def arrange(self):
        world = self.world
        if self.site is not world:
            self.hosts["target's host"] = world
        if not self.life.thorough:
            commit(self.path)
        news = {"news.md": self.task}
        world.commit_to_main(news)
        self._work = with_ignored_of({"files": {}}, {"files": on_disk(self.path)})["files"]
        self._files = self._work | {name: (text.encode(), False) for name, text in news.items()}
        self._before, self._moves = git(world.repo, "rev-parse", "main"), len(self._trees_of_main())
        strategy = "rebase" if not self.life.thorough else "merge" if world.far else "squash"
        self.call = (user.land, self.task, strategy, world.name)

    def check_interrupted(self, kill):
        self._require_only_checked_moves()
        if git(self.world.repo, "rev-parse", "main") == self._before:
            found = on_disk(self.path)
            kept = {name: file for name, file in self._work.items() if name != "news.md"}
            require_same("the task has lost work", {name: found.get(name) for name in kept}, kept)

    def check(self, result):
        world = self.world
        if (count := self._require_only_checked_moves()) != 1:
            raise Violation(f"the target moved {count} times")
        if git(world.repo, "rev-list", f"main..{self._before}") or status(world.repo):
            raise Violation(f"the target has lost commits, or its checkout has changes: {status(world.repo)}")
        require_same("what landed differs", on_disk(world.repo), self._files)
        world.expect_as_it_is(world.repo)
        self.site.expect_deleted(self.task, with_branch=True)

    def _require_only_checked_moves(self):
        trees, passed = self._trees_of_main()[self._moves :], self.world.logs / "passed"
        if unchecked := set(trees) - set(passed.read_text().split() if passed.exists() else ()):
            raise Violation(f"the target moved to a tree that has not passed the check: {unchecked}")
        return len(trees)

    def _trees_of_main(self):
        return git(self.world.repo, "reflog", "--format=%T", "main").split()[::-1]
