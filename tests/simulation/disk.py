"""A model of a host's disk. It outlives the host's runs and its registry, as stamps and the trash do."""

from dataclasses import dataclass, field

from stead.messages.workspace import Origin, WorktreeSpec


@dataclass
class Worktree:
    path: str
    stamp: str | None = None
    origin: Origin = Origin.ADOPTED
    spec: WorktreeSpec | None = None
    finished: bool = True
    locked: str | None = None
    work: set[str] = field(default_factory=set)
    checkpoints: dict[str, frozenset[str]] = field(default_factory=dict)
    set_aside: set[str] = field(default_factory=set)  # work that only a checkpoint has
    named_in_trash: set[str] = field(default_factory=set)


@dataclass
class Repository:
    path: str
    stamp: str | None = None
    away: bool = False
    worktrees: dict[str, Worktree] = field(default_factory=dict)

    def stamped(self, resource_id):
        return next((worktree for worktree in self.worktrees.values() if worktree.stamp == resource_id), None)


class Disk:
    def __init__(self, world, paths=("/app", "/lib")):
        self.repositories = {path: Repository(path) for path in paths}
        self.trash = []
        self.failure_rates = dict.fromkeys(("scan", "checkout", "removal"), 0.0)
        self.slow_rate = 0.0
        self.slow_s = {}  # by id, how long its checkout or teardown takes
        self.waiting_hands = []  # each starts work in the next worktree that appears, without waiting for its checkout
        self._world = world

    def worktrees(self):
        return [(repo, worktree) for repo in self.repositories.values() for worktree in repo.worktrees.values()]

    def stamps(self):
        return {worktree.stamp for _, worktree in self.worktrees()}

    def work(self):
        worktrees = (*self.trash, *(each for _, each in self.worktrees()))
        return {piece for worktree in worktrees for piece in worktree.work | worktree.set_aside}

    def add(self, repository, worktree):
        repository.worktrees[worktree.path] = worktree
        if self.waiting_hands:
            self.waiting_hands.pop()(repository, worktree)

    def fails(self, operation):
        if failed := self._world.chance(self.failure_rates[operation]):
            self._world.note(f"{operation} failed")
        return failed

    def duration_s(self, resource_id):
        if self._world.chance(self.slow_rate):
            self._world.note("slow verb", resource_id[:8])
            return self._world.random.uniform(1, 10)
        return self.slow_s.get(resource_id, 0.01)

    def mend(self):
        self.failure_rates, self.slow_rate = dict.fromkeys(self.failure_rates, 0.0), 0.0
        for repository in self.repositories.values():
            repository.away = False
