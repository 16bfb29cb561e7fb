"""A short run of the kills, and proof that its checks can fail."""

import re
import shutil
from collections import Counter

import pytest

from stead import HostUnreachable, Locked
from tests.faults import planted, user
from tests.faults.audit import Violation, audit
from tests.faults.campaign import SETTINGS, Campaign, Setting, share_out
from tests.faults.life import OPERATIONS, Kill
from tests.faults.world import World
from tests.support.git import git
from tests.support.trash_host import collect_garbage

QUICK_SEEDS = 1
LOCAL, FAR, PREPARED = Setting("local"), Setting("local", "far"), Setting("local", "prepared", spares=True)


class Aimed(Campaign):
    """Deals this one kill, in a plain life."""

    def __init__(self, folder, setting, operation, kill, bug=None):
        super().__init__(folder, setting, 0, {operation: 1}, bug)
        self._kill = kill

    def deal(self, operation, rehearsal):
        assert self._kill.stage in rehearsal.stages and self._kill.victim in rehearsal.victims
        return self._kill

    def is_thorough(self):
        return False

    def run(self):
        return super().run(most_failures=1)


@pytest.mark.parametrize(
    "setting", [Setting("local", elaborate=True), *(each for each in SETTINGS if each.link == "nats"), FAR], ids=str
)
@pytest.mark.long
@pytest.mark.timeout(600)
def test_killing_any_process_at_any_stage_harms_nothing(tmp_path, setting, seed):
    kills = {name: 1 for name, operation in OPERATIONS.items() if operation.runs_in(setting)}
    campaign = Campaign(tmp_path, setting, seed, kills).run()
    assert campaign.failures == []
    assert sorted(operation for operation, _, _ in campaign.struck.elements()) == sorted(kills)


@pytest.mark.long
def test_the_task_is_whole_on_one_side_and_the_same_call_finishes_the_move(tmp_path):
    assert Aimed(tmp_path, FAR, "move", Kill("desktop", "switching the task")).run().failures == []


@pytest.mark.parametrize("kill", [Kill("host", "uploading"), Kill("desktop", "downloading")], ids=lambda kill: kill[0])
@pytest.mark.long
def test_a_forwarded_connection_whose_carrier_is_killed_does_not_end_as_if_all_had_arrived(tmp_path, kill):
    assert Aimed(tmp_path, LOCAL, "forward", kill).run().failures == []


BUGS = {
    "rewind": (planted.leave_a_half_written_worktree, LOCAL, "host", "moving HEAD", "neither rewound nor as it was"),
    "checkpoint": (
        planted.rewrite_the_history_in_place,
        LOCAL,
        "host",
        "flushing the objects",
        "checkpoint .* is lost",
    ),
    "update": (planted.forget_the_files_that_were_moved_aside, LOCAL, "host", "among the files", "neither updated nor"),
    "land": (planted.take_a_lost_process_for_a_success, LOCAL, "host and all", "checking", "has not passed the check"),
    "move": (planted.forget_an_outdated_arrival, FAR, "desktop", "switching the task", "is not whole on far"),
    "prepare": (planted.announce_a_spare_before_its_script, PREPARED, "host and all", "installing", "is not prepared"),
    "forward": (planted.end_a_broken_connection_cleanly, LOCAL, "desktop", "downloading", "a clean end after only"),
}


@pytest.mark.parametrize("operation", BUGS)
@pytest.mark.long
def test_the_campaign_catches_a_bug_that_only_a_kill_shows(tmp_path, operation):
    bug, setting, victim, stage, verdict = BUGS[operation]
    campaign = Aimed(tmp_path, setting, operation, Kill(victim, stage), bug).run()
    assert campaign.struck == {(operation, stage, victim): 1}
    assert re.search(f"Violation: .*{verdict}", "".join(campaign.failures)), campaign.failures


def test_the_kills_are_shared_out_among_the_chosen_operations_on_both_links():
    shares = share_out(100, ["move", "prepare"])
    assert sum(shares.values(), Counter()) == {"move": 62, "prepare": 38}
    assert {(setting.link, *share) for setting, share in shares.items()} == {
        (link, operation) for link in ("local", "nats") for operation in ("move", "prepare")
    }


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
