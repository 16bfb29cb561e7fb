"""The witness's eye on moves. It goes by the disks and the bindings, and never by what a move returns."""

from collections import defaultdict

from stead.messages.workspace import Origin
from tests.simulation.errands import Errand
from tests.simulation.world import Violation

WHOLE = "a task is whole where it is bound"
NAMED = "the trash names what a move left behind"
TIDY = "a move leaves nothing stray"


class MoveWitness:
    def __init__(self, world):
        self.disks = {}
        self._world = world
        self._places = defaultdict(dict)  # by desktop and task: its host and workspace
        self._owed = defaultdict(set)  # by task: the work that its worktree must hold
        self._at_start = {}  # by process and task: its work when the command was given
        self._carried = {}  # by old worktree: the work that the new one had at the switch
        self._unwanted = set()  # a user deleted these, with Stead or by hand
        self._given_up = set()  # a user took back their deletes, or forgot their host

    def on_command(self, desktop, task):
        self._places[desktop.desktop][task.id] = place = task.host, task.workspace_id
        self._at_start[desktop.process, task.id] = self._work_at(place) or set()

    def on_removed_by_hand(self, worktree):
        self._unwanted.add(worktree.stamp)

    def on_desktop_commit(self, desktop, before, rows, is_dropping_tombstones):
        had, has = ({row.id for row in each.values() if row.attempt} for each in (before, rows))
        if is_dropping_tombstones:
            self._given_up |= (had - has) | {resource_id for _, resource_id in before.keys() - rows.keys()}
        if not Errand.current():
            self._unwanted |= has - had
        places = self._places[desktop.desktop]
        bound = desktop.core.store.rows("SELECT owner_id, host, resource_id FROM bindings WHERE active")
        self._places[desktop.desktop] = {owner: tuple(place) for owner, *place in bound if owner in places}
        for task_id, place in self._places[desktop.desktop].items():
            if place != places[task_id]:
                self._on_switch(desktop, task_id, places[task_id][1], place)

    def on_trashed(self, worktree):
        for places in self._places.values():
            for task_id, place in places.items():
                if place[1] == worktree.stamp:
                    self._check_whole(task_id, place)
        if worktree.stamp in self._carried and worktree.stamp not in self._unwanted | self._given_up:
            if unnamed := worktree.work - self._carried[worktree.stamp] - worktree.named_in_trash:
                raise Violation(NAMED, sorted(unnamed))
            if worktree.named_in_trash:
                self._world.note("move left a late edit in the trash", worktree.stamp[:8])

    def check_end(self):
        bound = {task_id: place for places in self._places.values() for task_id, place in places.items()}
        for task_id, place in bound.items():
            if task_id in self._owed:
                self._check_whole(task_id, place)
        for host, disk in self.disks.items():
            for _, worktree in disk.worktrees():
                took_part = worktree.origin is Origin.MADE and (
                    worktree.spec.copy_of or worktree.stamp in self._carried
                )
                if took_part and (host, worktree.stamp) not in bound.values() and worktree.stamp not in self._given_up:
                    raise Violation(TIDY, f"{worktree.stamp} on {host}")

    def _on_switch(self, desktop, task_id, old_id, place):
        self._world.note("move switched its task", old_id[:8], place[1][:8])
        self._owed[task_id] = self._at_start[desktop.process, task_id]
        self._check_whole(task_id, place)
        if (work := self._work_at(place)) is not None:
            self._carried[old_id] = work

    def _check_whole(self, task_id, place):
        work = self._work_at(place)
        if place[1] not in self._unwanted and (work is None or self._owed[task_id] - work):
            lack = "its worktree" if work is None else sorted(self._owed[task_id] - work)
            raise Violation(WHOLE, f"{place[1]} on {place[0]} lacks {lack}")

    def _work_at(self, place):
        """None without a finished worktree."""
        worktrees = self.disks[place[0]].worktrees() if place[0] else ()
        return next((set(each.work) for _, each in worktrees if each.stamp == place[1] and each.finished), None)
