"""Users who move tasks, with the desktop's real logic, and what else happens to a task while it moves."""

from functools import partial

from stead.messages.errors import HostUnreachable, OutcomeUnknown, SteadError
from stead.messages.status import WorkspaceStatus
from tests.simulation.actions import Faults, Hands
from tests.simulation.errands import Errand
from tests.simulation.world import Violation

FINISHES = "run again, a move finishes"


class Moves:
    WEIGHTS = {"move": 14, "move_again": 6, "call_off": 1, "sync": 1}

    def __init__(self, fleet):
        self._fleet = fleet
        self._world = fleet.world
        self._unfinished = {}  # by desktop file and task: the host that it was last told to move to
        self._errands = {}

    def perform(self, action):
        desktop = self._world.random.choice(self._fleet.desktops)
        if desktop.process:
            desktop.process.step(lambda: getattr(self, action)(desktop))

    def move(self, desktop):
        if tasks := [task for task in desktop.desk.tasks.list() if self._can_move(desktop, task)]:
            task = self._world.random.choice(tasks)
            (target,) = (host for host in self._fleet.hosts.values() if host.name != task.host)
            self._begin(desktop, task, target.name)
            self._meddle(desktop, task, target)

    def move_again(self, desktop):
        if unfinished := self._unfinished_on(desktop):
            task, host = self._world.random.choice(unfinished)
            self._world.note("user moves again", task.name)
            self._begin(desktop, task, host)

    def call_off(self, desktop):
        if unfinished := [task for task, _ in self._unfinished_on(desktop) if task.host]:
            task = self._world.random.choice(unfinished)
            self._world.note("user calls off a move", task.name)
            self._begin(desktop, task, task.host)

    def sync(self, desktop):
        Errand(desktop.process, desktop.desk._arrivals.discard_abandoned)

    def finish(self):
        """Once the faults have ended. One that can no longer move, as when its worktree is gone, is called off."""
        for desktop in self._fleet.desktops[:2]:
            for task, host in self._unfinished_on(desktop):
                if not self._can_move(desktop, task):
                    self._await(Errand(desktop.process, partial(desktop.desk._arrivals.discard, task.id)))
                    continue
                refusals = []
                self._await(self._begin(desktop, task, host, refusals.append))
                if refusals or desktop.desk.tasks.require(task.id).host != host:
                    raise Violation(FINISHES, f"{task.name}: {refusals}")
                self._world.note("move finished after healing", task.name)

    def _begin(self, desktop, task, host, on_refusal=lambda refusal: None):
        def move():
            self._world.note("move began", task.name, task.workspace_id, "to", host)
            if now := desk.tasks.get(task.id):
                self._fleet.witness.moves.on_command(desktop, now)
            try:
                desk.moving.move(task.id, host)
            except SteadError as refusal:
                is_cut = isinstance(refusal, HostUnreachable | OutcomeUnknown)
                self._world.note("move cut short" if is_cut else "move refused", task.name, refusal)
                on_refusal(refusal)
            else:
                self._world.note("move returned", task.name)
                if self._unfinished.get(key) == host:
                    del self._unfinished[key]

        desk, key, earlier = desktop.desk, (desktop.desktop, task.id), self._errands.get((desktop.name, task.id))
        if earlier is None or earlier.is_over:  # a rival comes from the other process on the same file
            if self._world.chance(0.7):
                self._work_in(task.workspace_id)
            self._unfinished[key] = host
            self._errands[desktop.name, task.id] = Errand(desktop.process, move)
        return self._errands[desktop.name, task.id]

    def _meddle(self, desktop, task, target):
        """A calm move takes some 50 ms, so chance alone would seldom hit one."""

        def delete():
            if desktop.desk.tasks.get(task.id):
                self._world.note("user deletes a task that moves", task.name)
                desktop.desk.tasks.delete(task.id)

        def strike(within_s):
            Faults(self._fleet).strike_soon(
                world.random.choice([desktop, desktop, *self._fleet.hosts.values()]), within_s
            )

        world = self._world
        longest_s = world.random.choice([0.06, 0.06, 0.5, 3])
        for _ in range(world.random.randrange(3)):
            world.after(world.random.uniform(0, longest_s), lambda: self._work_in(task.workspace_id))
        if world.chance(0.2):
            delay_s = world.random.uniform(0, world.random.choice([longest_s, 5]))
            world.after(delay_s, lambda: desktop.process and not self._fleet.is_healed and desktop.process.step(delete))
        if world.chance(0.15):
            strike(longest_s)
        elif world.chance(0.4):
            target.disk.waiting_hands.append(lambda *_: strike(0.03))

    def _work_in(self, workspace_id):
        for host in self._fleet.hosts.values():
            for repository, worktree in host.disk.worktrees():
                if worktree.stamp == workspace_id:
                    Hands(self._fleet).work(repository, worktree)

    def _unfinished_on(self, desktop):
        wishes = ((task_id, host) for (file, task_id), host in self._unfinished.items() if file == desktop.desktop)
        return [(task, host) for task_id, host in wishes if (task := desktop.desk.tasks.get(task_id))]

    def _can_move(self, desktop, task):
        """Another desktop may have unregistered one of the project's repositories."""

        def is_ready(workspace_id, host):
            workspace = host and desktop.desk.workspaces.get(workspace_id, host=host)
            return workspace and workspace.status is WorkspaceStatus.READY

        repositories = desktop.desk.projects.require(task.project_id).repositories
        hosts = {each.host for each in repositories if is_ready(each.workspace_id, each.host)}
        return is_ready(task.workspace_id, task.host) and hosts == {*self._fleet.hosts}

    def _await(self, errand):
        self._fleet.expect(lambda: errand.is_over, within_s=10)
