"""Create, delete and restore: the same call finishes each, and one that was reported as not sent never runs."""

from stead import HostUnreachable, OutcomeUnknown
from stead.hostnode.kinds.trash import Trash
from stead.hostnode.trash.upkeep import Policy, tend
from tests.faults import user
from tests.faults.audit import Violation
from tests.faults.operations.operation import Operation
from tests.faults.world import work_of
from tests.support.git import git, write
from tests.support.trash_host import collect_garbage
from tests.support.waiting import until


class _CreatingMeanwhile(Operation):
    def while_away(self, bring_back):
        """One that is reported as not sent is never asked for again, so the audit finds any trace of it."""
        name = f"{self.task}-meanwhile"
        try:
            self.world.desktop.call(user.create, name)
        except HostUnreachable:
            bring_back()
        except OutcomeUnknown:
            bring_back()
            self.world.reconnect()
            self.ask(user.create, name)
            self.life.clear_away(name)
        else:
            raise Violation(f"{name} was created with no way to reach the host")


class Create(_CreatingMeanwhile):
    """A thorough one starts from a branch that must be fetched."""

    name, share = "create", 3

    def arrange(self):
        self._early_work, life = None, self.life
        if life.remote_base:
            life.publish_main()
        if self.site is self.world.far:
            self.world.pull_main_to_far()
        if self.world.spares:
            until(lambda: any(self.world.host_home.glob("spares/*/*/ready")), self.world.patience_s)
        self.call = (user.create, self.task, life.remote_base and f"origin/{life.remote_base}", None, self.site.name)

    def while_away(self, bring_back):
        path = self.world.tasks["bystander"].with_name(self.task)
        if (path / "README.md").exists():
            self._early_work = "early.txt"
            write(path, {self._early_work: "written before the create was run again\n"})
        super().while_away(bring_back)

    def check(self, result):
        path = self.site.expect_task(self.task)
        if (changes := git(path, "status", "--porcelain")) != ("?? early.txt" if self._early_work else ""):
            raise Violation(f"the new worktree should hold its commit and {self._early_work}, but git says: {changes}")
        if lacking := self.site.work[self.site.repo].keys() - work_of(path).keys():
            raise Violation(f"the new worktree lacks {sorted(lacking)}")
        if self._early_work:
            (path / self._early_work).unlink()  # or it would land
        self.life.start = git(path, "rev-parse", "HEAD")
        self.site.work_in(path)


class Delete(_CreatingMeanwhile):
    """A thorough one takes the branch too."""

    name = "delete"

    def arrange(self):
        self.ask(user.refresh)
        self.call = (user.delete, self.task, self.life.thorough)

    def check(self, result):
        self.life.trashed_work = self.site.expect_deleted(self.task, with_branch=self.life.thorough)


class Restore(_CreatingMeanwhile):
    """A thorough one finds its entry compacted, and the repository pruned."""

    name = "restore"

    def arrange(self):
        if self.life.thorough:
            (item,) = self.ask(user.trash)
            self.site.host.call(_compact, item.id)
            collect_garbage(self.site.repo)
        self.call = (user.restore, self.task)

    def check(self, result):
        self.site.expect_restored(self.task, self.life.trashed_work)


def _compact(host, entry_id):
    """In the host itself, since a process of the lowest priority all but stands still on a crowded machine."""
    trash = host.node.core.context.definition(Trash)
    with trash._upkeep.holding(entry_id):
        entry = trash._inventory.load(entry_id)
        tend(entry, trash._inventory.reach(entry), Policy(quiet_s=0.0))
    trash._inventory.publish(entry_id)
