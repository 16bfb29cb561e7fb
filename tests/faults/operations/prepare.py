"""A task counts as prepared only if a whole run of the script, for its own inputs, has made what it holds."""

from pathlib import Path
from typing import ClassVar

from stead import SetupState
from stead.hostnode.spares.ahead import Ahead
from stead.hostnode.spares.spare import Spare
from tests.faults import user
from tests.faults.audit import Violation
from tests.faults.operations.operation import Operation
from tests.support.waiting import until

LOCK_FILE = "packages.lock"

_OUTPUTS = ("build/first", "build/last")


class Prepare(Operation):
    """A plain one takes a prepared spare, and the next is built. A thorough one has new inputs, so none serves."""

    name, share = "prepare", 3
    steps: ClassVar = {
        "filling a spare": Spare.fill,
        "starting the script in a spare": Ahead.run,
        "verifying the spare": Spare.verify,
        "announcing the spare": Spare.announce,
    }

    @staticmethod
    def runs_in(setting):
        return setting.purpose == "prepared"

    @staticmethod
    def script(world):
        first, last = (f"cp {LOCK_FILE} {output}" for output in _OUTPUTS)
        return f"mkdir -p build && {first} && {world.gate.command('installing')} && {last}"

    def arrange(self):
        until(self._prepared_spares, self.world.patience_s)
        if self.life.thorough:
            self.world.commit_to_main({LOCK_FILE: self.task})
        self._spares = self._prepared_spares()
        self.call = (_start, self.task)

    def has_ended(self, within_s=0):
        """The next spare is part of it, unless the caller has given up."""
        if not super().has_ended(within_s):
            return False
        return bool(within_s or self._prepared_spares() - self._spares)

    def check_interrupted(self, kill):
        """Further tasks take each spare that the kill has left."""
        workspace = self.ask(user.tasks).get(self.task)
        if workspace and workspace.setup is SetupState.DONE and not self._is_prepared(Path(workspace.path)):
            raise Violation(f"{self.task} is not prepared, though its setup shows as done")
        for number in range(max(1, len(self._ready_spares()))):
            self.ask(_start, name := f"{self.task}-next-{number}")
            self._require_prepared(name)
            self.life.clear_away(name)
            self.site.expect_deleted(name, with_branch=True)
            self.site.trashed.remove(name)

    def run(self):
        super().run()
        until(lambda: self._prepared_spares() - self._spares, self.world.patience_s)

    def check(self, result):
        self._require_prepared(self.task)
        self.site.expect_as_it_is(self.path)

    def _require_prepared(self, name):
        path, setup = self.site.expect_task(name), self.ask(user.tasks)[name].setup
        if setup is not SetupState.DONE or not self._is_prepared(path):
            raise Violation(f"{name} is not prepared, and its setup is {setup}")

    def _is_prepared(self, tree):
        try:
            return {(tree / name).read_text() for name in _OUTPUTS} == {(self.world.repo / LOCK_FILE).read_text()}
        except FileNotFoundError:
            return False

    def _ready_spares(self):
        return {marker.parent for marker in self.site.host_home.glob("spares/*/*/ready")}

    def _prepared_spares(self):
        return {spare for spare in self._ready_spares() if self._is_prepared(spare / "work/tree")}


def _start(desk, name):
    """A script that was killed with its host has failed, and its user starts it again."""
    user.create(desk, name)
    if desk.activation.wait(workspace_id := user.workspace_id(desk, name)).setup is not SetupState.DONE:
        desk.activation.activate(workspace_id)
