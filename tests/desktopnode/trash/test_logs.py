"""Logs through a delete and a restore, and teardown where the folder is gone."""

import shutil
from pathlib import Path

import pytest

from stead import DiskError
from stead.hostnode.attention.watcher import AttentionWatcher
from stead.hostnode.kinds.processes import Processes
from stead.hostnode.processes.folder import ProcessFolder
from stead.hostnode.processes.table import ProcessTable
from tests.support.git import commit, git, write
from tests.support.waiting import until

FINDINGS = ["sh", "-c", "echo findings; exit 3"]
AGENT = ["sh", "-c", "echo findings; exec sleep 300"]


def with_output(desk, process):
    until(lambda: desk.processes.read(process.id).data == b"findings\n")
    return process


def delete(desk, task, **options):
    desk.tasks.delete(task.id, **options)
    desk.sync()
    assert desk.resources.pending() == []


def with_teardown(stead, repo, script, *, trusted=True):
    commit(repo, {".stead.toml": f"[scripts]\nteardown = '{script}'\n", "down.sh": 'echo "$PWD $STEAD_BRANCH $1"'})
    path = Path(stead.json("new", "t", cwd=repo)["path"])
    if trusted:
        stead("trust", "t", "--yes")
    return path


def test_output_and_a_failed_teardown_come_back_with_the_worktree(stead, repo):
    with_teardown(stead, repo, "echo still up; exit 4")
    stead("run", "t", "--", *FINDINGS, code=3)
    assert "Its teardown failed with exit code 4." in stead("rm", "t", "--yes").stderr
    assert stead.json("ps") == []
    stead("host", "stop")
    workspace = stead.json("restore", "t")
    assert [(each["name"], each["exit_code"]) for each in workspace["processes"]] == [("sh", 3), ("teardown", 4)]
    assert (stead("logs", "t", "sh").stdout, stead("logs", "t", "teardown").stdout) == ("findings\n", "still up\n")


def test_a_teardown_that_went_well_does_not_hide_the_output(stead, repo):
    with_teardown(stead, repo, "echo down")
    stead("run", "t", "--", "echo", "findings")
    stead("rm", "t", "--yes"), stead("restore", "t")
    assert stead("logs", "t").stdout == "findings\n"


def test_a_process_that_came_back_is_not_listed_under_its_old_workspace_again(local_site, desk, project, monkeypatch):
    monkeypatch.setattr(AttentionWatcher, "_look", lambda watcher: None)  # all of this may come between two looks
    task = desk.tasks.create(project.id, "t")
    process = desk.processes.wait(desk.processes.start(task.workspace_id, ["true"]).id)
    table = local_site.node.core.context.definition(Processes)._table
    before = table.get(process.id)
    delete(desk, task)
    restored = desk.trash.restore("t").workspace
    table.publish_exactly([before])  # as a look does that was held up since before the delete
    desk.refresh()
    assert desk.processes.get(process.id).workspace_id == restored.id != task.workspace_id


def test_logs_count_in_the_size_and_go_when_it_is_emptied(desk, project, home):
    task = desk.tasks.create(project.id, "t")
    desk.processes.wait(desk.processes.start(task.workspace_id, ["head", "-c", "900000", "/dev/urandom"]).id)
    delete(desk, task)
    desk.trash.measure(desk.trash.list())
    assert desk.trash.find("t").bytes > 900_000
    desk.trash.empty()
    desk.sync()
    assert [*home.glob("trash/*"), *home.glob("host/processes/*")] == []


@pytest.mark.parametrize(
    ("owner", "step"), [(ProcessTable, "put_away"), (ProcessFolder, "move_into"), (ProcessFolder, "describe_anew")]
)
def test_a_move_that_was_cut_short_is_finished_by_the_next_host(local_site, desk, project, monkeypatch, owner, step):
    task = desk.tasks.create(project.id, "t")
    ids = [desk.processes.wait(desk.processes.start(task.workspace_id, FINDINGS).id).id for _ in range(2)]
    real = getattr(owner, step)

    def fails(*args):
        if owner is ProcessFolder:
            real(*args)
        raise OSError("cut short")

    def restore_fails():
        with pytest.raises(DiskError, match="cut short"):
            desk.trash.restore("t")

    def cut_short(action):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, fails)
            action()
        local_site.stop_host(), local_site.start_host(), desk.sync()

    cut_short(lambda: delete(desk, task))
    assert desk.processes.list() == []
    if owner is ProcessFolder:
        cut_short(restore_fails)
    back = desk.trash.restore("t").workspace
    assert [with_output(desk, each).id for each in desk.processes.list(back.id)] == ids


@pytest.mark.parametrize("way", ["with its worktree", "worktree kept", "in place", "with its project"])
def test_a_conversation_s_agent_is_stopped_and_its_log_comes_back(site, repo, way):
    desk = site.desk
    project = desk.projects.add(repo, host=site.host)
    task = desk.tasks.create(project.id, "t", in_place=way in ("in place", "with its project"))
    talk = desk.conversations.create(task.id, "plan", AGENT)
    process = with_output(desk, desk.conversations.start(talk.id))
    if way == "with its project":
        desk.projects.delete(project.id), desk.sync()
    else:
        delete(desk, task, keep_worktree=way == "worktree kept")
    back = desk.trash.restore("t").workspace
    assert desk.conversations.get(talk.id).process_ids == (process.id,)
    assert [(each.id, each.status) for each in desk.processes.list(back.id)] == [(process.id, "stopped")]
    with_output(desk, process)


def test_an_automation_s_run_finds_its_log_again(desk, project):
    automation = desk.automations.create(project.id, "nightly", "0 3 * * *", FINDINGS)
    run = desk.automations.run_now(automation.id)
    desk.processes.wait(run.process_id)
    delete(desk, desk.tasks.get(run.task_id))
    desk.trash.restore(run.task_name)
    assert with_output(desk, desk.processes.get(run.process_id)).exit_code == 3


def test_teardown_of_a_missing_folder_runs_in_a_checkout_of_its_own(stead, repo, tmp_path):
    path = with_teardown(stead, repo, f"sh down.sh $STEAD_WORKSPACE_PATH > {tmp_path}/said; rm down.sh")
    commit(repo, {".stead.toml": ""})
    shutil.rmtree(path)
    assert "teardown" not in stead("rm", "t", "--yes").stderr
    folder, branch, workspace_path = (tmp_path / "said").read_text().split()
    assert (Path(folder).name, branch, workspace_path) == ("t", "t", str(path))
    assert (repo / "down.sh").exists() and not Path(folder).parent.exists()


def test_teardown_of_a_missing_folder_is_told_its_base(stead, repo, tmp_path):
    shutil.rmtree(with_teardown(stead, repo, f"echo $STEAD_BASE > {tmp_path}/said"))
    stead("rm", "t", "--yes")
    assert (tmp_path / "said").read_text() == "main\n"


def test_a_missing_folder_falls_back_on_the_main_checkout_s_settings(stead, repo):
    write(repo, {".stead.toml": "[scripts]\nteardown = 'exit 5'\n"})
    path = stead.json("new", "t", cwd=repo)["path"]
    stead("trust", "t", "--yes")
    shutil.rmtree(path)
    assert "already missing. Its teardown failed with exit code 5." in stead("rm", "t", "--yes").stderr


def test_a_missing_folder_s_unapproved_teardown_is_skipped_aloud(stead, repo, tmp_path):
    shutil.rmtree(with_teardown(stead, repo, f"touch {tmp_path}/ran", trusted=False))
    assert "teardown was skipped, because its text is not approved" in stead("rm", "t", "--yes").stderr
    assert not (tmp_path / "ran").exists()


def test_it_is_said_when_git_has_forgotten_the_worktree_too(stead, repo):
    git(repo, "worktree", "remove", "--force", with_teardown(stead, repo, "true"))
    assert "no teardown" in stead("rm", "t", "--yes").stderr
    assert "not known on its host" in stead("restore", "t").stderr
    assert [task["name"] for task in stead.json("task", "ls")] == ["t"]
