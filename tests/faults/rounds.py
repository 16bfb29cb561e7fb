"""One worktree's life, from create through delete to restore, with a kill in each of the three."""

import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from stead import HostUnreachable, OutcomeUnknown
from stead.hostnode.kinds.trash import Trash
from tests.faults import user
from tests.faults.audit import Violation, audit
from tests.faults.nodes import Host
from tests.faults.world import work_of
from tests.support.git import git, write
from tests.support.trash_host import collect_garbage
from tests.support.waiting import until

OPERATIONS = ("create", "delete", "restore")


class Kill(NamedTuple):
    victim: str  # host, desktop, broker, or "host and git" for the host with all of its children
    stage: tuple[str, str] | None  # None for the moment at which the operation is asked for
    after_s: float = 0  # with 0 the host waits at the stage for the kill; otherwise it goes on for this long
    hasty: bool = False  # the victim is back before the desktop has given the operation up


class Life:
    """A `thorough` one starts from a branch that must be fetched, deletes its own, and is compacted in the trash."""

    def __init__(self, world, name, *, thorough):
        self.world, self.name, self.thorough = world, name, thorough
        self.stages = {}
        self.struck = Counter()  # by operation, victim and stage

    def run(self, kills):
        """An operation that has no kill shows which stages there are."""
        for operation in OPERATIONS:
            self.under_way = operation, kills.get(operation)
            getattr(self, f"_{operation}")()
            audit(self.world)
        self.under_way = "clearing up", None
        self._clear_up(self.name)
        self.world.expect_deleted(self.name, with_branch=True)
        self.world.trashed.clear()
        return self

    def _create(self):
        world = self.world
        if self.thorough:
            git(world.folder / "origin", "branch", f"for-{self.name}", "main")
        if world.spares:
            until(lambda: any(world.host_home.glob("spares/*/*/ready")))
        self._early_work = None
        self._survive(user.create, f"origin/for-{self.name}" if self.thorough else None)
        path = world.expect_task(self.name)
        if (changes := git(path, "status", "--porcelain")) != ("?? early.txt" if self._early_work else ""):
            raise Violation(f"the new worktree should hold its commit and {self._early_work}, but git says: {changes}")
        if lacking := world.work[world.repo].keys() - work_of(path).keys():
            raise Violation(f"the new worktree lacks {sorted(lacking)}")
        world.work_in(path)

    def _delete(self):
        self.world.desktop.call(user.refresh)
        self._survive(user.delete, self.thorough)
        self._work = self.world.expect_deleted(self.name, with_branch=self.thorough)

    def _restore(self):
        if self.thorough:
            (item,) = self.world.desktop.call(user.trash)
            self.world.host.call(_compact, item.id)
            collect_garbage(self.world.repo)
        self._survive(user.restore)
        self.world.expect_restored(self.name, self._work)

    def _survive(self, action, *args):
        world, (operation, kill) = self.world, self.under_way
        world.host.call(Host.take_stages)
        if kill:
            self._interrupt(kill, action, args)
            self.struck[operation, kill.victim, kill.stage] += 1
        world.desktop.call(action, self.name, *args)
        self.stages[operation] = world.host.call(Host.take_stages)

    def _interrupt(self, kill, action, args):
        world = self.world
        if kill.stage:
            world.host.call(Host.hold_at, *kill.stage)
        world.desktop.begin(action, self.name, *args)
        if kill.stage:
            until(lambda: world.desktop.has_result() or world.host.call(Host.is_holding))
            assert world.host.call(Host.is_holding), f"{kill.stage} never came: {world.desktop.result()}"
        if kill.after_s:
            world.host.call(Host.release)
            time.sleep(kill.after_s)
        bring_back = self._kill(kill.victim)
        if kill.victim == "desktop":
            bring_back()
        elif kill.hasty:
            bring_back()
            self._hear_outcome()
        else:
            self._hear_outcome()
            self._use_unfinished_worktree()
            self._try_to_create_meanwhile(bring_back)
        world.reconnect()

    def _kill(self, victim):
        world = self.world
        if victim.startswith("host"):
            world.host.kill(with_children=victim == "host and git")
            return world.start_host
        (world.broker if victim == "broker" else world.desktop).kill()
        world.host.call(Host.release)
        return world.broker.start if victim == "broker" else world.start_desktop

    def _hear_outcome(self):
        with suppress(HostUnreachable, OutcomeUnknown):
            self.world.desktop.result()

    def _use_unfinished_worktree(self):
        path = self.world.tasks["bystander"].with_name(self.name)
        if self.under_way[0] == "create" and (path / "README.md").exists():
            self._early_work = "early.txt"
            write(path, {self._early_work: "written before the create was run again\n"})

    def _try_to_create_meanwhile(self, bring_back):
        """One that is reported as not sent is never asked for again, so the audit finds any trace of it."""
        name = f"{self.name}-meanwhile"
        try:
            self.world.desktop.call(user.create, name)
        except HostUnreachable:
            bring_back()
        except OutcomeUnknown:
            bring_back()
            self.world.reconnect()
            self.world.desktop.call(user.create, name)
            self._clear_up(name)
        else:
            raise Violation(f"{name} was created with no way to reach the host")

    def _clear_up(self, name):
        desktop = self.world.desktop
        desktop.call(user.delete, name, True)
        desktop.call(user.empty_trash, name)
        until(lambda: not any(each.name == name for each in desktop.call(user.pending)))


def _compact(host, entry_id):
    host.node.core.context.definition(Trash).compact(entry_id)
