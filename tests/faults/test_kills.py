"""A short run of the kills, and proof that its checks can fail."""

import shutil

import pytest

from stead import HostUnreachable, Locked
from tests.faults import planted, user
from tests.faults.audit import Violation, audit
from tests.faults.campaign import Campaign, Setting
from tests.faults.world import World
from tests.support.git import git
from tests.support.trash_host import collect_garbage

QUICK_SEEDS = 1


@pytest.mark.parametrize("setting", [Setting("local", False, True), Setting("nats", True, False)], ids=str)
@pytest.mark.long
def test_killing_any_process_at_any_stage_harms_nothing(tmp_path, setting, seed):
    campaign = Campaign(tmp_path, setting, seed, kills=9).run()
    assert campaign.failures == []
    assert campaign.struck.total() == 9


def test_the_audit_names_each_kind_of_harm(tmp_path):
    with World(tmp_path / "world") as world:
        world.add_task("doomed")
        audit(world)
        (world.tasks["bystander"] / ".env").unlink()
        shutil.rmtree(world.repo.with_name("by-hand"))
        git(world.repo, "branch", "unasked")
        git(world.repo, "worktree", "lock", world.tasks["doomed"])
        (world.repo / ".git/config.lock").touch()
        (world.tasks["bystander"].parent / "debris").mkdir()
        with pytest.raises(Locked):
            world.desktop.call(user.delete, "doomed")
        world.desktop.call(planted.rewind_the_cursor)
        world.desktop.call(planted.drop_a_row)
        with pytest.raises(Violation) as caught:
            audit(world, patience_s=0)
    assert {line.partition(":")[0].partition(" in /")[0] for line in str(caught.value).split("\n")} >= {
        "work is lost",
        "removed without a tombstone",
        "the mirror went backwards",
        "tombstones",
        "mirror against host",
        "mirror against git",
        "branches",
        "folders",
        "locks",
    }


def test_the_audit_catches_a_tombstone_that_is_purged_early(tmp_path):
    with World(tmp_path / "world") as world:
        world.host.kill()
        world.desktop.call(user.delete, "bystander")
        world.desktop.call(planted.purge_every_tombstone)
        world.start_host()
        with pytest.raises(Violation, match="purged while its resource existed"):
            audit(world, patience_s=0)


def test_the_audit_catches_a_create_that_runs_after_it_was_reported_as_not_sent(tmp_path):
    with World(tmp_path / "world") as world:
        with pytest.raises(HostUnreachable):
            world.desktop.call(planted.create_and_deny_it, "ghost")
        with pytest.raises(Violation, match=r"worktrees: stray .*ghost"):
            audit(world, patience_s=0)


def test_the_audit_catches_a_trash_that_keeps_nothing(tmp_path):
    with World(tmp_path / "world", host_prepare=planted.keep_nothing) as world:
        world.add_task("work")
        world.desktop.call(user.delete, "work")
        work = world.expect_deleted("work")
        collect_garbage(world.repo)
        world.desktop.call(user.restore, "work")
        world.expect_restored("work", work)
        with pytest.raises(Violation, match=r"work is lost .*diff --cached"):
            audit(world, patience_s=0)
