"""Deals out kills so that every victim meets every stage, in each kind of world."""

import itertools
import random
import shutil
import traceback
from collections import Counter
from typing import NamedTuple

from tests.faults.audit import audit
from tests.faults.rounds import OPERATIONS, Kill, Life
from tests.faults.world import World


class Setting(NamedTuple):
    link: str
    spares: bool
    elaborate: bool

    def __str__(self):
        return "-".join([self.link, *(name for name in ("spares", "elaborate") if getattr(self, name))])


# The plain repository is cheaper, and the elaborate one has every stage.
SETTINGS = [
    Setting("nats", True, False),
    Setting("local", False, True),
    Setting("local", True, False),
    Setting("nats", False, True),
    Setting("nats", False, False),
    Setting("local", True, True),
]


class Campaign:
    """The same seed deals the same kills. Where a delayed one lands still depends on the machine."""

    def __init__(self, folder, setting, seed, kills):
        self.struck = Counter()
        self.failures = []
        self.stages = {}  # by operation, then by whether the life is a thorough one
        self._folder, self._setting = folder, setting
        self._random = random.Random(f"{seed} {setting}")
        self._victims = ["host", "host and git", "desktop", *(["broker"] if setting.link == "nats" else [])]
        self._decks = {operation: [] for operation in OPERATIONS}
        self._numbers = itertools.count()
        self._left = kills

    def stop(self):
        self._left = 0

    def run(self):
        """A world in which something failed is left on disk, and the rest of the kills go to a new one."""
        while self._left > 0 and len(self.failures) < 5:
            folder, self._life = self._folder / f"{self._setting}-{len(self.failures)}", None
            try:
                with World(folder, **self._setting._asdict()) as world:
                    self._run_in(world)
                shutil.rmtree(folder)
            except Exception:
                under_way = self._life and (self._life.name, *self._life.under_way)
                self.failures.append(f"In {folder}, at {under_way}:\n{traceback.format_exc(-3)}")
                print(f"FAILED. {self.failures[-1]}")
        return self

    def _run_in(self, world):
        if not self.stages:
            plain, thorough = (self._live(world, {}, thorough=each).stages for each in (False, True))
            self.stages = {operation: (plain[operation], thorough[operation]) for operation in OPERATIONS}
        while self._left > 0:
            kills = {operation: self._deal(operation) for operation in OPERATIONS[: self._left]}
            needs_thorough = any(kill.stage not in (None, *self.stages[key][False]) for key, kill in kills.items())
            self._live(world, kills, thorough=needs_thorough or self._random.random() < 0.1)
        audit(world)

    def _live(self, world, kills, *, thorough):
        life = self._life = Life(world, f"task-{next(self._numbers)}", thorough=thorough)
        try:
            return life.run(kills)
        finally:
            self.struck += life.struck
            self._left -= life.struck.total()

    def _deal(self, operation):
        deck, (plain, thorough) = self._decks[operation], self.stages[operation]
        lasts_s = {None: sum(plain.values())} | thorough | plain
        if not deck:
            deck += itertools.product(self._victims, lasts_s)
            self._random.shuffle(deck)
        victim, stage = deck.pop()
        # At a stage no git is running, so only a delayed kill can catch one.
        delayed = victim == "host and git" or stage is None or self._random.random() < 0.4
        after_s = lasts_s[stage] * self._random.random() if delayed else 0
        return Kill(victim, stage, after_s, hasty=self._random.random() < 0.5)
