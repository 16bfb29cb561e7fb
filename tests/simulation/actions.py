"""What happens during a schedule: users at their desktops, hands on the disks, and faults."""

import itertools
import os
from contextlib import suppress
from functools import partial

from stead.messages.errors import SteadError
from stead.messages.protocol import Refresh, Withdraw
from stead.messages.workspace import Register
from tests.simulation.disk import Worktree


class Users:
    """Each goes through the desktop's own API, on one of its processes."""

    WEIGHTS = {
        "create": 16, "replay_create": 4, "delete_task": 11, "delete_workspace": 5, "delete_project": 1, "register": 4,
        "retry": 4, "untrack": 1, "withdraw": 1.5, "forget": 0.7, "refresh": 1,
    }  # fmt: skip

    def __init__(self, fleet):
        self._fleet = fleet
        self._world = fleet.world
        self._names = (f"task-{number}" for number in itertools.count())

    def perform(self, action):
        def attempt():
            try:
                getattr(self, action)(desktop)
            except SteadError as refusal:
                self._world.note("user refused", action, refusal)

        desktop = self._world.random.choice(self._fleet.desktops)
        if desktop.process:
            desktop.process.step(attempt)

    def create(self, desktop):
        for project in self._one([project for project in desktop.desk.projects.list() if project.repositories]):
            host = self._world.random.choice(project.repositories).host
            task = desktop.desk.tasks.create(project.id, next(self._names), host=host, wait=False)
            self._world.note("user creates", task.workspace_id[:8])
            if self._world.chance(0.2):
                regret_s = self._world.random.uniform(0, 0.3)
                desktop.process.call_later(regret_s, partial(self._delete_task, desktop, task))

    def replay_create(self, desktop):
        for task in self._one([task for task in desktop.desk.tasks.list() if self._is_unfinished(desktop, task)]):
            self._fleet.witness.on_create_asked_again(task.workspace_id)
            desktop.desk.tasks.create(task.project_id, task.name, host=task.host, wait=False)
            self._world.note("user replays a create", task.workspace_id[:8])

    def delete_task(self, desktop):
        for task in self._one(desktop.desk.tasks.list()):
            self._delete_task(desktop, task)

    def delete_workspace(self, desktop):
        rows = [row for row in self._fleet.witness.rows(desktop) if row.id != row.scope and row.listing != "intended"]
        for row in self._one(rows):
            desktop.desk.resources.delete(row.id, host=row.host)
            self._world.note("user deletes a workspace", row.id[:8])

    def delete_project(self, desktop):
        for project in self._one(desktop.desk.projects.list()):
            self._world.note("user deletes a project", project.name)
            desktop.desk.projects.delete(project.id)

    def register(self, desktop):
        def adopt():
            with suppress(SteadError), self._fleet.witness.user_drops_tombstones():
                desktop.core.tombstones.track_again(host.name, answer.result().id)
                if workspace := desktop.desk.workspaces.get(answer.result().id, host=host.name):
                    self._world.note("user adds a project", workspace.id[:8])
                    desktop.desk.projects.adopt(workspace)

        host = self._world.random.choice([*self._fleet.hosts.values()])
        answer = desktop.send(host.name, Register(self._world.random.choice([*host.disk.repositories])))
        answer.add_done_callback(lambda _: desktop.process.call_later(0, adopt))

    def retry(self, desktop):
        for row in self._one(desktop.core.rows.tombstones()):
            self._world.note("user retries", row.id[:8])
            desktop.desk.resources.retry(row.id, host=row.host)

    def untrack(self, desktop):
        for row in self._one(desktop.core.rows.tombstones()):
            self._world.note("user untracks", row.id[:8])
            with self._fleet.witness.user_drops_tombstones():
                desktop.desk.resources.untrack(row.id, host=row.host)

    def withdraw(self, desktop):
        for row in self._one(desktop.core.rows.tombstones()):
            self._world.note("user withdraws", row.id[:8])
            with self._fleet.witness.user_drops_tombstones():
                desktop.core.tombstones.withdraw(row.host, row.id)
            fence = desktop.send(row.host, Withdraw(row.id, row.attempt))
            fence.add_done_callback(partial(self._fleet.witness.on_fence_answered, row.attempt))

    def forget(self, desktop):
        host = self._world.random.choice([*self._fleet.hosts])
        self._world.note("user forgets a host", host)
        with self._fleet.witness.user_drops_tombstones():
            desktop.desk.hosts.forget(host)
        desktop.process.call_later(self._world.random.uniform(0, 3), lambda: desktop.core.add_host(host))

    def refresh(self, desktop):
        desktop.send(self._world.random.choice([*self._fleet.hosts]), Refresh())

    def _delete_task(self, desktop, task):
        if desktop.desk.tasks.get(task.id):
            self._world.note("user deletes a task", task.workspace_id[:8])
            desktop.desk.tasks.delete(task.id)

    def _is_unfinished(self, desktop, task):
        row = desktop.core.rows.get(task.host, task.workspace_id)
        return row and (row.listing == "intended" or row.outcome)

    def _one(self, candidates):
        return [self._world.random.choice(candidates)] if candidates else []


class Hands:
    """People and agents on a host, who tell Stead nothing."""

    WEIGHTS = {"work": 8, "rush in": 3, "add": 5, "remove": 2, "replace": 2, "lock": 4, "unmount": 1}

    def __init__(self, fleet):
        self._fleet = fleet
        self._world = fleet.world

    def perform(self, action):
        random = self._world.random
        host = random.choice([*self._fleet.hosts.values()])
        if action == "rush in":
            host.disk.waiting_hands.append(self.work)
        elif action in ("add", "unmount"):
            getattr(self, action)(random.choice([*host.disk.repositories.values()]))
        elif worktrees := host.disk.worktrees():
            getattr(self, action)(*random.choice(worktrees))
        else:
            return
        self._world.note(f"by hand: {action}", host.name)
        if host.process and self._world.chance(0.8):
            host.workspaces.look_soon()

    def work(self, repository, worktree):
        worktree.work.add(piece := os.urandom(4).hex())
        self._fleet.witness.work.add(piece)

    def add(self, repository, path=None):
        worktree = Worktree(path or f"/by-hand/{os.urandom(4).hex()}")
        repository.worktrees[worktree.path] = worktree
        self.work(repository, worktree)

    def remove(self, repository, worktree):
        self._fleet.witness.work -= repository.worktrees.pop(worktree.path).work | worktree.set_aside
        self._fleet.witness.moves.on_removed_by_hand(worktree)

    def replace(self, repository, worktree):
        self.remove(repository, worktree)
        self.add(repository, worktree.path)

    def lock(self, repository, worktree):
        worktree.locked = None if worktree.locked else "in use"

    def unmount(self, repository):
        repository.away = True
        self._world.after(self._world.random.uniform(0.5, 6), lambda: setattr(repository, "away", False))


class Faults:
    WEIGHTS = {
        "kill": 4, "crash": 4, "stop": 1, "lose_registry": 1.2, "restore_registry": 1.2, "back_up": 1.5, "freeze": 3,
        "partition": 3, "disconnect": 2,
    }  # fmt: skip

    def __init__(self, fleet):
        self._fleet = fleet
        self._world = fleet.world

    def perform(self, action):
        machines = self._fleet.machines if action in ("kill", "crash", "stop", "freeze") else self._fleet.hosts.values()
        self._strike(action, self._world.random.choice([*machines]))

    def strike_soon(self, machine, within_s):
        action = self._world.random.choice(["kill", "crash", "stop", "freeze"])
        self._world.after(
            self._world.random.uniform(0, within_s), lambda: self._fleet.is_healed or self._strike(action, machine)
        )

    def _strike(self, action, machine):
        if machine.process and not machine.process.is_frozen:
            role = "host" if machine.name in self._fleet.hosts else "desktop"
            self._world.note(f"fault: {action.replace('_', ' ')} ({role})", machine.name)
            getattr(self, action)(machine)

    def kill(self, machine):
        machine.kill()
        self._later(machine.start)

    def crash(self, machine):
        machine.process.steps_to_crash = self._world.random.randrange(6)
        self._world.after(self._world.random.uniform(1, 4), machine.start)

    def stop(self, machine):
        machine.stop()
        self._later(machine.start)

    def lose_registry(self, host):
        self.kill(host)
        host.lose_registry()

    def restore_registry(self, host):
        self.kill(host)
        host.restore_registry()

    def back_up(self, host):
        host.back_up()

    def freeze(self, machine):
        machine.process.freeze()
        self._world.after(self._world.random.uniform(0, 8), machine.process.thaw)

    def partition(self, host):
        desktop = self._world.random.choice(self._fleet.desktops)
        there, back = (desktop.name, host.name), (host.name, desktop.name)
        ways = self._world.random.choice([{there}, {back}, {there, back}])
        self._fleet.network.cut |= ways
        self._later(lambda: self._fleet.network.cut.difference_update(ways))

    def disconnect(self, host):
        for link in self._fleet.network.clients:
            if link.host == host.name and self._world.chance(0.6):
                link.process.call_later(0, partial(link.disconnect, for_s=self._world.random.uniform(0.01, 3)))

    def _later(self, repair):
        """Often at once, so that the old run's messages are still on their way, and often past the silence limit."""
        self._world.after(self._world.random.uniform(0, self._world.random.choice([0.3, 2, 7])), repair)
