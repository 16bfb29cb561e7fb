"""A real host process is killed between two steps. Afterwards the worktree is whole, in place or in the trash."""

import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.git import commit, git, write
from tests.support.trash_host import assert_sound, collect_garbage, files_of, pins, publish, state_of
from tests.support.waiting import until
from tests.support.workspace_host import branches, worktrees

ROOT = Path(__file__).parents[3]


def crash(host, action, subject, point, then=lambda: None):
    def run():
        command = [sys.executable, "-m", "tests.hostnode.trash.dying_host", host.home, action, subject, str(point)]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == -signal.SIGKILL or (isinstance(point, int) and not result.returncode), result.stderr
        then()

    host.restart(meanwhile=run)


@pytest.fixture
def before(repo, work):
    publish(repo)
    commit(work, {"own": "committed"})
    write(work, {"own": "staged", ".env": "KEY=1"})
    git(work, "add", "own")
    write(work, {"own": "edited"})
    return state_of(work)


def assert_whole(host, repo, work, before):
    collect_garbage(repo)
    entries = host.entries()
    assert len(entries) == (0 if work.exists() else 1)
    assert worktrees(repo) == ([repo] if entries else [repo, work])
    for entry_id in entries:
        host.restore(entry_id)
    assert state_of(work) == before
    assert host.status(host.id_at(work)) == "ready"
    until(lambda: not list(host.home.glob("trash/*")))
    assert (pins(repo), branches(repo)) == ([], ["main", "work"])
    assert_sound(repo)


@pytest.mark.parametrize(
    "stage", ["keep", "move folder", "cut links", "move admin folder", "keep again", "delete branch", "finish"]
)
@pytest.mark.long
def test_crash_in_a_delete(host, repo, work, before, stage):
    crash(host, "delete", work, stage)
    assert work.exists() == (stage in ("keep", "move folder"))
    assert_whole(host, repo, work, before)


@pytest.mark.parametrize("stage", ["free files", "free folders", "measure again"])
@pytest.mark.long
def test_crash_in_a_compaction(host, repo, work, before, stage):
    crash(host, "compact", host.trash(work), stage)
    assert_whole(host, repo, work, before)


@pytest.mark.parametrize(
    "stage",
    [
        "write files",
        "set times",
        "note in index",
        "write objects",
        "move folder",
        "branch",
        "move admin folder",
        "link",
        "finish",
    ],
)
@pytest.mark.long
def test_crash_in_a_restore(host, repo, work, before, stage):
    host.compact(entry_id := host.trash(work, with_branch=True))
    crash(host, "restore", entry_id, stage)
    for held in host.entries():
        host.compact(held)
    assert host.restore(entry_id).path == str(work)
    assert_whole(host, repo, work, before)


@pytest.mark.parametrize("stage", ["remove files", "let go"])
def test_crash_in_an_emptying(host, repo, work, stage):
    publish(repo)
    crash(host, "empty", host.trash(work), stage)
    assert host.entries() == {}
    until(lambda: not list(host.home.glob("trash/*")))
    assert pins(repo) == []


@pytest.mark.parametrize(("stage", "is_deleted"), [("delete branch", False), ("finish", True)])
def test_crash_in_a_branchs_delete(host, repo, stage, is_deleted):
    git(repo, "branch", "spike")
    crash(host, "delete-branch", repo, stage)
    assert [host.restore(entry_id).branch for entry_id in host.entries()] == ["spike"] * is_deleted
    assert (branches(repo), pins(repo)) == (["main", "spike"], [])


def test_branch_whose_name_was_reused_before_recovery_is_kept(host, repo):
    tip = git(repo, "commit-tree", "-p", "main", "-m", "Only on the branch", "main^{tree}")
    git(repo, "branch", "spike", tip)
    crash(host, "delete-branch", repo, "finish", then=lambda: git(repo, "branch", "spike", "main"))
    collect_garbage(repo)
    assert [host.restore(entry_id).branch for entry_id in host.entries()] == ["spike-restored"]
    assert git(repo, "log", "-1", "--format=%H", "spike-restored") == tip


def test_admin_name_that_was_pruned_and_reused_before_recovery_is_not_taken(host, repo, work, before, tmp_path):
    def reuse_name():
        git(repo, "worktree", "prune")
        git(repo, "worktree", "add", "--detach", tmp_path / "work")

    files = files_of(work)
    crash(host, "delete", work, "move admin folder", then=reuse_name)
    host.restore(*host.entries())
    assert sorted(worktrees(repo)) == sorted([repo, work, tmp_path / "work"])
    assert (files_of(work), git(work, "rev-parse", "HEAD")) == (files, before["rev-parse HEAD"])


def test_delete_that_was_cut_short_is_settled_when_its_repository_returns(host, repo, work, before, tmp_path):
    crash(host, "delete", work, "cut links", then=lambda: repo.rename(tmp_path / "away"))
    (tmp_path / "away").rename(repo)
    host.refresh()
    until(lambda: worktrees(repo) == [repo])
    assert_whole(host, repo, work, before)


def test_crash_before_any_single_change_to_the_disk(host, repo, work, before, seed):
    action, changes = [("delete", 55), ("compact", 35), ("restore", 80)][seed % 3]
    subject = work if action == "delete" else host.trash(work, with_branch=True)
    if action == "restore":
        host.compact(subject)
    crash(host, action, subject, random.Random(action).sample(range(changes), changes)[seed // 3 % changes])
    assert_whole(host, repo, work, before)
