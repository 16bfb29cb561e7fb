"""Deals out kills so that every victim meets every stage of every operation, in each kind of world."""

import itertools
import json
import pkgutil
import random
import shutil
import traceback
from collections import Counter
from functools import partial
from typing import NamedTuple

from tests.faults import user
from tests.faults.audit import audit
from tests.faults.gate import Gate
from tests.faults.life import OPERATIONS, REQUEST, STEPS, Kill, Life
from tests.faults.operations.forward import Forward
from tests.faults.operations.land import Land
from tests.faults.operations.prepare import LOCK_FILE, Prepare
from tests.faults.world import World


class Setting(NamedTuple):
    link: str
    purpose: str = "daily"  # or far, with a second host, or prepared, with a script that spares run
    spares: bool = False
    elaborate: bool = False

    def __str__(self):
        return "-".join([self.link, self.purpose, *(name for name in ("spares", "elaborate") if getattr(self, name))])


# The plain repository is cheaper, and the elaborate one has every stage. The slowest come first.
SETTINGS = [
    Setting("nats", "far", spares=True),
    Setting("local", "far"),
    Setting("nats", spares=True),
    Setting("nats", elaborate=True),
    Setting("nats"),
    Setting("nats", "prepared", spares=True),
    Setting("local", elaborate=True),
    Setting("local", spares=True, elaborate=True),
    Setting("local", spares=True),
    Setting("local", "prepared", spares=True),
]


def share_out(kills, names):
    """For each setting, how many kills each operation gets. A setting with a second host counts for three."""
    turns = [
        name
        for turn in range(max(OPERATIONS[name].share for name in names))
        for name in names
        if turn < OPERATIONS[name].share
    ]
    places = {}
    for name in names:
        settings = [setting for setting in SETTINGS if OPERATIONS[name].runs_in(setting)]
        places[name] = itertools.cycle(settings + 2 * [each for each in settings if each.purpose == "far"])
    shares = {setting: Counter() for setting in SETTINGS}
    for name in itertools.islice(itertools.cycle(turns), kills):
        shares[next(places[name])][name] += 1
    return {setting: share for setting, share in shares.items() if share}


class Campaign:
    """The same seed deals the same kills. Where a delayed one lands still depends on the machine.

    `kills` has a number for each operation. `planted` runs in each node before it starts.
    """

    def __init__(self, folder, setting, seed, kills, planted=None):
        self.struck = Counter()
        self.failures = []
        self._folder, self._setting, self._planted = folder, setting, planted
        self._random = random.Random(f"{seed} {setting}")
        self._rehearsals = {}  # by whether the life is a thorough one, then by operation
        self._dealt = Counter()
        self._numbers = itertools.count()
        self._left = Counter(kills)

    def stop(self):
        self._left = Counter()

    def run(self, most_failures=5):
        """A world in which something failed is left on disk, and the rest of the kills go to a new one."""
        while self._left and len(self.failures) < most_failures:
            folder, self._life = self._folder / f"{self._setting}-{len(self.failures)}", None
            try:
                with self._make_world(folder) as world:
                    self._run_in(world)
                shutil.rmtree(folder)
            except Exception:
                under_way = self._life and (self._life.name, f"thorough={self._life.thorough}", *self._life.under_way)
                self.failures.append(f"In {folder}, at {under_way}:\n{traceback.format_exc(-4)}")
                print(f"FAILED. {self.failures[-1]}")
        return self

    def _make_world(self, folder):
        link, purpose, spares, elaborate = self._setting
        prepare = partial(_equip, folder.resolve() / "logs", self._planted)
        options = {"spares": spares, "elaborate": elaborate, "far": purpose == "far"}
        return World(folder, link, **options, desk_prepare=prepare, host_prepare=prepare)

    def deal(self, operation, rehearsal):
        """Of the pairs of stage and victim, one of those that have been dealt least."""
        cards = [*itertools.product([operation], rehearsal.stages, rehearsal.victims)]
        self._random.shuffle(cards)
        _, stage, victim = card = min(cards, key=self._dealt.__getitem__)
        self._dealt[card] += 1
        # At a stage no git is running, so only a delayed kill can catch one.
        delayed = victim.endswith("and all") or stage == REQUEST or self._random.random() < 0.4
        after_s = rehearsal.stages[stage] * self._random.random() if delayed else 0
        return Kill(victim, stage, after_s, hasty=self._random.random() < 0.5)

    def is_thorough(self):
        return self._random.random() < 0.4

    def _run_in(self, world):
        self._add_scripts(world)
        while left := self._left:
            if (thorough := self.is_thorough()) not in self._rehearsals:
                self._rehearsals[thorough] = self._live(world, dict.fromkeys(left), thorough).rehearsals
            self._live(world, {name: self.deal(name, self._rehearsals[thorough][name]) for name in left}, thorough)
        Forward.wait_for_loose_ends(world)
        audit(world)

    def _add_scripts(self, world):
        settings = f"[land]\ncheck = {json.dumps(Land.check_script(world))}\n"
        if self._setting.purpose == "prepared":
            settings += f"[prepare]\nrun = {json.dumps(Prepare.script(world))}\ninputs = ['{LOCK_FILE}']\n"
        world.commit_to_main({".stead.toml": settings, LOCK_FILE: "first"})
        if world.far:
            world.pull_main_to_far()
        world.ask(user.trust_scripts)

    def _live(self, world, kills, thorough):
        life = self._life = Life(world, f"task-{next(self._numbers)}", thorough=thorough)
        try:
            return life.run(kills)
        finally:
            self.struck += life.struck
            self._left = self._left - Counter(operation for operation, _, _ in life.struck.elements())


def _equip(logs, planted):
    for stage, function in STEPS.items():
        _make_a_stage_of(function, partial(Gate(logs).passing, stage))
    if planted:
        planted()


def _make_a_stage_of(function, passing):
    def gated(*args, **options):
        passing()
        return function(*args, **options)

    owner = pkgutil.resolve_name(f"{function.__module__}:{function.__qualname__.rpartition('.')[0]}")
    setattr(owner, function.__name__, gated)
