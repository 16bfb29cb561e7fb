"""Today's code opens what each release stored. Only public names are used, so any migration may lie in between."""

import copy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stead import Broker, BrokerError, DesktopNode, HostNode, __version__, join, load_access
from tests.released import archive, contents
from tests.released.contents import assert_holds
from tests.released.releases import RELEASES, only
from tests.released.sample_story import serving
from tests.support.broker import free_port
from tests.support.fixtures import stop_any_host
from tests.support.git import git
from tests.support.waiting import until
from tests.support.worktree_state import state

DELETED = ["compacted", "compacted with branch", "fresh", "fresh with branch"]


class Sample:
    def __init__(self, version, root):
        self.root, self.port = root, free_port()
        self.home, self.app = root / "solo", root / "app"
        expected = archive.unpack(version, root, f"127.0.0.1:{self.port}")
        self.solo, self.broker = expected["solo"], expected["broker"]

    def assert_checkout_is_back(self, name, path):
        before = (self.solo["checkouts"] | self.broker["checkouts"])[name]
        assert path == before["path"]
        assert contents.of_checkout(path) == before["contents"]


# This version's own sample needs no migration, and test_landing_samples.py opens a part of it in every run.
@pytest.fixture(params=[pytest.param(each, marks=[pytest.mark.long] * (each == __version__)) for each in RELEASES])
def sample(request, monkeypatch):
    root = archive.new_root()
    monkeypatch.setenv("STEAD_HOME", str(root / "solo"))
    yield Sample(request.param, root)
    stop_any_host(root / "solo")
    shutil.rmtree(root)


@pytest.fixture
def desk(sample):
    with HostNode.open(sample.home), DesktopNode.open(sample.home, local_host=False) as desk:
        desk.hosts.add("local")
        desk.sync()
        yield desk


def forget_all_that_git_may(repository):
    """Only Stead's own hold keeps the objects of what was deleted. The live branches' reflogs stay, however old."""
    git(repository, "-c", "gc.reflogExpire=never", "-c", "gc.reflogExpireUnreachable=never", "gc", "--prune=now")


def test_a_desktop_file_shows_all_that_it_did_with_no_host(sample):
    for home, released in ((sample.home, sample.solo), (sample.root / "laptop", sample.broker)):
        with DesktopNode.open(home, local_host=False, connect=False) as desk:
            expected = copy.deepcopy(released["desktop"])
            for item in expected["trash"]:
                if item["pending"] and item["name"] == "waiting":
                    item["unsaved"]["commits"] = 0  # the release counted a commit whose branch stays
            assert_holds(contents.of_desktop(desk), expected)


def _stored(found):
    """Without what a running host works out afresh, and the release did not store."""
    if isinstance(found, dict):
        afresh = ("attention", "severity", "total", "conflicts")
        return {name: _stored(each) for name, each in found.items() if name not in afresh}
    return [*map(_stored, found)] if isinstance(found, list) else found


def test_a_host_lists_all_that_it_did_and_a_pending_delete_can_be_withdrawn(sample):
    released = sample.solo["desktop"]
    with DesktopNode.open(sample.home, local_host=False) as desk:
        assert desk.trash.restore("waiting").withdrawn
        withdrawn = contents.of_desktop(desk)
        with HostNode.open(sample.home):
            until(lambda: desk.hosts.require("local").reachable)
            desk.sync()
            assert _stored(contents.of_desktop(desk)) == _stored(withdrawn)
            assert len(withdrawn["trash"]) == len(released["trash"]) - 1
            for name in ("waiting", "fix login"):
                sample.assert_checkout_is_back(name, desk.workspaces.find(name).path)


def test_a_host_tells_a_new_desktop_of_its_workspaces_and_processes(sample):
    for file in sample.home.glob("desktop.db*"):
        file.unlink()
    with HostNode.open(sample.home), DesktopNode.open(sample.home, local_host=False) as desk:
        desk.hosts.add("local")
        desk.sync()
        found = contents.of_desktop(desk)
    for kind, fields in (("workspaces", "id path kind origin base git port"), ("processes", "id status exit_code")):
        released = [{name: each[name] for name in fields.split()} for each in sample.solo["desktop"][kind]]
        assert_holds(found[kind], released)


def test_a_pending_delete_is_carried_out_and_can_be_undone(sample, desk):
    assert desk.resources.pending() == []
    assert not Path(sample.solo["checkouts"]["waiting"]["path"]).exists()
    sample.assert_checkout_is_back("waiting", desk.trash.restore("waiting").workspace.path)


@pytest.mark.parametrize("name", DELETED)
def test_a_deleted_task_comes_back_whole(sample, desk, name):
    forget_all_that_git_may(sample.app)
    back = desk.trash.restore(name)
    sample.assert_checkout_is_back(name, back.workspace.path)
    assert desk.tasks.find(name).workspace_id == back.workspace.id
    assert name not in [item.name for item in desk.trash.list()]
    git(sample.app, "fsck", "--full")


def test_an_old_task_is_rewound_and_copied(sample, desk):
    task = desk.tasks.find("fix login")
    path = desk.workspaces.get(task.workspace_id).path
    before, saved = state(Path(path)), desk.checkpoints.take(task.workspace_id)
    git(path, "reset", "--hard")
    git(path, "clean", "-fd")

    assert desk.checkpoints.rewind(task.workspace_id, saved.id, while_running=True).changed
    copy = desk.tasks.create(task.project_id, "again", copy_of=task.workspace_id, activate=False)

    assert state(Path(path)) == before
    assert git(desk.workspaces.get(copy.workspace_id).path, "status", "-s") == git(path, "status", "-s")


def test_a_deleted_branch_comes_back_with_its_reflog_and_settings(sample, desk):
    forget_all_that_git_may(sample.app)
    desk.trash.restore("old-idea")
    assert contents.of_branch(sample.app, "old-idea") == sample.solo["deleted_branch"]


@only("0.1.0", "sample")
def test_old_entries_let_go_of_the_repository_and_stay_whole(sample, desk):
    assert git(sample.app, "for-each-ref", "refs/stead/trash") == ""
    assert "Think again" not in git(sample.app, "log", "--all", "--format=%s")
    forget_all_that_git_may(sample.app)
    for name in DELETED:
        sample.assert_checkout_is_back(name, desk.trash.restore(name).workspace.path)


@pytest.mark.parametrize(
    "step", ["objects.store.write_atomically", "trash.migration.drop_pins", "trash.entry.FORMAT.write"]
)
@pytest.mark.long
@only("0.1.0", "sample")
def test_a_migration_that_is_killed_is_done_again(sample, step):
    program = f"""
import os, stead, stead.hostnode.trash.migration
stead.hostnode.{step} = lambda *arguments: os._exit(9)
stead.HostNode.open()"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    forget_all_that_git_may(sample.app)
    with HostNode.open(sample.home), DesktopNode.open(sample.home, local_host=False) as desk:
        desk.hosts.add("local")
        desk.sync()
        assert git(sample.app, "for-each-ref", "refs/stead/trash") == ""
        for name in DELETED:
            sample.assert_checkout_is_back(name, desk.trash.restore(name).workspace.path)


@only("0.1.0", "sample")
def test_upkeep_that_an_older_host_starts_only_measures(sample):
    def stored():
        files = (path for path in sample.home.glob("trash/**/*") if path.is_file() and path.name != "figures")
        return {path: path.read_bytes() for path in files}, git(sample.app, "for-each-ref")

    before = stored()
    for folder in sample.home.glob("trash/*"):
        command = [sys.executable, "-m", "stead.hostnode.trash.upkeep", folder, sample.app / ".git", "0", "0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as upkeep:
            assert upkeep.wait() == 0
    assert stored() == before


def test_the_trash_outlives_its_registry(sample):
    for file in sample.home.glob("host/registry.db*"):
        file.unlink()
    with HostNode.open(sample.home), DesktopNode.open(sample.home, local_host=False) as desk:
        desk.hosts.add("local")
        desk.sync()
        for name in ("compacted with branch", "fresh"):
            sample.assert_checkout_is_back(name, desk.trash.restore(name).workspace.path)


def test_emptying_the_trash_lets_go_of_its_files_and_commits(sample, desk):
    for item in desk.trash.empty():
        assert desk.resources.wait_deleted(item.id) is None
    assert desk.trash.list() == []
    until(lambda: list(sample.root.rglob("out.bin")) == [Path(desk.workspaces.find("fix login").path, "build/out.bin")])
    assert "Think again" not in git(sample.app, "log", "--all", "--format=%s")


def test_conversations_are_searched_continued_and_restored(sample, desk):
    assert [hit.title for hit in desk.conversations.search("cafe 期限")] == ["plan"]
    plan = desk.conversations.find("plan")
    assert desk.conversations.append(plan.id, "user", "And now?").number == 3
    resumed = desk.conversations.start(plan.id, resume=True)
    assert b"".join(chunk.data for each in desk.processes.follow(resumed.id) for chunk in each.chunks) == b"again\n"
    desk.trash.restore("fresh")
    found = desk.conversations.messages(desk.conversations.find("hidden").id)
    assert_holds(contents.plain(found), sample.solo["hidden_messages"])


def test_an_automation_runs_again_and_its_history_goes_on(desk):
    nightly = desk.automations.find("nightly")
    desk.automations.wait_run(desk.automations.run_now(nightly.id).id)
    assert [(run.number, run.exit_code) for run in desk.automations.history(nightly.id)] == [(3, 1), (2, 1), (1, 0)]


def test_a_log_keeps_its_two_streams_apart(desk):
    output = desk.processes.read(desk.processes.find("failing").id)
    assert {chunk.is_stderr: chunk.data for chunk in output.chunks} == {False: b"out\n", True: b"err\n"}


def test_the_command_starts_a_host_reads_logs_runs_a_trusted_script_and_restores(sample, stead):
    assert stead("logs", "counting").stdout.split() == [str(number) for number in range(1, 2001)]
    stead("wait", "failing", code=3)
    assert stead("run", "fix login", "--script", "greet").stdout == "hello\n"
    stead("restore", "compacted with branch")
    sample.assert_checkout_is_back("compacted with branch", stead("path", "compacted with branch").stdout.rstrip("\n"))


def test_a_broker_serves_its_members_tokens_and_refuses_a_revoked_one(sample, tmp_path):
    hub, box, laptop = (sample.root / name for name in ("hub", "box", "laptop"))
    assert_holds(contents.plain(Broker(hub).status().members), sample.broker["members"])
    with serving(hub, sample.port), HostNode.open(box, access=load_access(box, "host")):
        with DesktopNode.open(laptop, local_host=False) as desk:
            until(lambda: desk.hosts.require("box").reachable)
            desk.sync()
            assert not Path(sample.broker["checkouts"]["remote"]["path"]).exists()
            sample.assert_checkout_is_back("remote", desk.trash.restore("remote").workspace.path)
        assert join((laptop / "desktop.token").read_text(), home=tmp_path / "another").reachable
        assert join(Broker(hub).invite("host", "newcomer").token, "host", tmp_path / "newcomer").reachable
        with pytest.raises(BrokerError, match="refus"):
            join((sample.root / "revoked.token").read_text(), home=tmp_path / "thief")
