"""One task's life, from its create to its landing, with a kill in each operation that is dealt one."""

import time
from collections import Counter
from typing import NamedTuple

from tests.faults import user
from tests.faults.audit import audit
from tests.faults.nodes import PATIENCE_S, Host
from tests.faults.operations.checkpoint import Checkpoint
from tests.faults.operations.forward import Forward
from tests.faults.operations.land import Land
from tests.faults.operations.lifecycle import Create, Delete, Restore
from tests.faults.operations.move import Move
from tests.faults.operations.prepare import Prepare
from tests.faults.operations.rewind import Rewind
from tests.faults.operations.update import Update
from tests.support.git import git
from tests.support.waiting import until

OPERATIONS = {
    each.name: each for each in (Prepare, Create, Checkpoint, Rewind, Update, Forward, Move, Delete, Restore, Land)
}
STEPS = {stage: step for operation in OPERATIONS.values() for stage, step in operation.steps.items()}
REQUEST, END = "the request", "the end"

_ABSENCE_S = 5.0  # by when a desktop has given a silent host up


class Kill(NamedTuple):
    victim: str  # the desktop, the broker, or a host by its role, which with " and all" takes all that it started
    stage: str
    after_s: float = 0  # with 0 the operation waits at the stage for the kill; otherwise it goes on for this long
    hasty: bool = False  # the victim is back before the desktop has given the operation up


class Rehearsal(NamedTuple):
    stages: dict[str, float]  # how long each lasted
    victims: list[str]


class Life:
    """Each operation says what a `thorough` life changes for it."""

    def __init__(self, world, name, *, thorough):
        self.world, self.name, self.thorough = world, name, thorough
        self.site = world.far if world.far and thorough else world
        self.remote_base = f"for-{name}" if thorough and not world.far else None
        self.start = self.trashed_work = None
        self.under_way = ()
        self.rehearsals = {}
        self.struck = Counter()  # by operation, stage and victim

    @property
    def path(self):
        return self.site.tasks[self.name]

    def run(self, kills):
        """Takes a kill for each operation that is to run. One that has None shows which stages there are."""
        for name in _with_prerequisites(kills, is_far=bool(self.world.far and not self.thorough)):
            self.under_way = name, kills.get(name)
            self._perform(OPERATIONS[name](self), kills.get(name))
            if name in kills:
                audit(self.world)
        self.under_way = ("clearing up",)
        self.clear_away(self.name)
        if self.name in self.site.tasks:
            self.site.expect_deleted(self.name, with_branch=True)
        for site in self.world.sites:
            site.trashed.clear()
        return self

    def publish_main(self):
        git(self.world.folder / "origin", "fetch", "--quiet", self.world.repo, f"main:{self.remote_base}")

    def advance_base(self, files):
        """Returns its new commit."""
        self.world.commit_to_main(files)
        if self.remote_base:
            self.publish_main()
        return git(self.world.repo, "rev-parse", "main")

    def clear_away(self, name):
        ask = self.world.ask
        ask(user.delete, name, True)
        ask(user.empty_trash, name)
        until(lambda: not any(each.name == name for each in ask(user.pending)), PATIENCE_S)

    def _perform(self, operation, kill):
        gate = self.world.gate
        operation.arrange()
        if kill:
            kill = self._interrupt(operation, kill)
            operation.check_interrupted(kill)
        gate.take_stages()
        start = time.monotonic()
        result = operation.run()
        stages = gate.take_stages(lambda stage: stage in operation.steps or stage not in STEPS)
        self.rehearsals[operation.name] = Rehearsal(
            {REQUEST: time.monotonic() - start, **stages}, self._victims(operation)
        )
        operation.check(result)

    def _victims(self, operation):
        uses_broker = any(site.url for site in operation.hosts.values())
        hosts = [f"{role}{more}" for role in operation.hosts for more in ("", " and all")]
        return [*hosts, "desktop", *["broker"] * uses_broker]

    def _interrupt(self, operation, kill):
        """Returns the kill as it fell: an operation may get by without a stage that it once had."""
        world, gate = self.world, self.world.gate
        gate.hold_at(kill.stage)
        operation.begin()
        if kill.stage != REQUEST:
            until(lambda: gate.is_holding() or operation.has_ended(), PATIENCE_S, pause_s=0.02)
            kill = kill if gate.is_holding() else kill._replace(stage=END)
        if kill.after_s:
            gate.release()
            time.sleep(kill.after_s)
        bring_back = self._kill(operation, kill.victim)
        self.struck[operation.name, kill.stage, kill.victim] += 1
        gate.release()
        if kill.hasty or kill.victim == "desktop" or not operation.has_ended(_ABSENCE_S):
            bring_back()
            operation.hear_of(kill)
        else:
            operation.hear_of(kill)
            operation.while_away(bring_back)
        world.reconnect()
        until(lambda: not any(site.host.call(Host.is_busy) for site in world.sites), PATIENCE_S, pause_s=0.05)
        return kill

    def _kill(self, operation, victim):
        """Returns what brings it back."""
        world = self.world
        if site := operation.hosts.get(victim.removesuffix(" and all")):
            site.kill_host(with_all=victim.endswith(" and all"))
            return site.start_host
        (world.broker if victim == "broker" else world.desktop).kill()
        return world.broker.start if victim == "broker" else world.start_desktop


def _with_prerequisites(names, *, is_far):
    wanted = {*names, *["create"] * ("prepare" not in names)}
    if "restore" in wanted or {"delete", "land"} <= wanted:
        wanted |= {"delete", "restore"}
    if is_far and "land" in wanted:
        wanted.add("move")  # so that it lands from afar
    return [name for name in OPERATIONS if name in wanted]
