"""A delete asks about all that it takes and ends, about nothing else, and takes no more than it showed."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from stead import Busy
from stead.hostnode.deletion import programs
from stead.hostnode.trash import upkeep
from stead.messages.preview import Asker
from tests.support.fixtures import STEAD
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until

ONE_COMMIT = "1 commit that no other ref holds"


def risks(desk, *tasks, **options):
    return [removal.risks for removal in desk.deletions.preview(tasks=tasks, **options).removals]


def question(stead, *args, **options):
    error = stead.json(*args, code=1, **options)["error"]
    assert error["code"] == "needs-confirmation"
    return error["message"]


def test_a_clean_task_whose_branch_stays_raises_no_alarm(stead, desk, new):
    task, path = new()
    commit(path)
    assert risks(desk, task) == risks(desk, task, cached=True) == [()]
    assert risks(desk, task, delete_branch=True) == [(ONE_COMMIT,)]
    stead("rm", "feature")


def test_branches_that_hold_each_others_commits_are_counted_when_they_go_together(desk, new):
    first, path = new("a")
    commit(path)
    second, _ = new("b", base="a")
    assert risks(desk, first, delete_branch=True) == risks(desk, second, delete_branch=True) == [()]
    assert risks(desk, first, second, delete_branch=True) == [(ONE_COMMIT,)] * 2


def test_commits_of_a_detached_head_count_also_once_its_folder_is_missing(desk, new):
    task, path = new()
    git(path, "switch", "--detach")
    commit(path)
    assert risks(desk, task) == [(ONE_COMMIT,)]
    shutil.rmtree(path)
    assert risks(desk, task) == [(ONE_COMMIT,)]


def test_the_own_branch_counts_while_another_is_checked_out(desk, new):
    task, path = new()
    commit(path)
    git(path, "switch", "--detach", "main")
    assert (risks(desk, task), risks(desk, task, delete_branch=True)) == ([()], [(ONE_COMMIT,)])


def test_a_conflicted_rebase_tells_of_its_branch_and_its_autostash(desk, repo, new):
    task, path = new()
    commit(path, {"README.md": "mine\n"})
    commit(repo, {"README.md": "theirs\n"})
    write(path, {"src/app.py": "unsaved\n"})
    git(path, "rebase", "--autostash", "main", check=False)
    files = ("1 changed file", "1 changed file in an autostash")
    assert risks(desk, task) == [(*files, "an unfinished rebase of feature, which stays with its 1 commit")]
    assert risks(desk, task, delete_branch=True) == [(*files, "an unfinished rebase of feature", ONE_COMMIT)]


def test_a_bisection_counts_the_commits_after_the_one_that_is_checked_out(desk, new):
    task, path = new()
    for number in range(4):
        commit(path, {"n": str(number)})
    git(path, "bisect", "start", "HEAD", "main")
    assert risks(desk, task, delete_branch=True)[0][-1] == "4 commits that no other ref holds"


def test_edits_that_git_overlooks_and_commits_of_an_ignored_clone(desk, new):
    task, path = new()
    git(path, "update-index", "--skip-worktree", "README.md", "src/app.py")
    write(path, {"README.md": "mine\n"})
    make_repository(path / "build/deps/library")
    assert risks(desk, task) == [
        ("1 changed file that git was told to overlook", "1 commit that only a submodule or clone in it has")
    ]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("layout", ["sha256", "--index-version=4", "--split-index"])
def test_an_overlooked_edit_is_found_in_every_kind_of_index(desk, tmp_path, layout, mark):
    repository = make_repository(tmp_path / "other", init_args=["--object-format=sha256"] * (layout == "sha256"))
    task = desk.tasks.create(desk.projects.add(repository).id, "feature")
    path = desk.workspaces.get(task.workspace_id).path
    git(path, "update-index", mark, "src/app.py")
    if layout != "sha256":
        git(path, "update-index", layout)
    write(path, {"src/app.py": "mine\n"})
    assert risks(desk, task.id) == [("1 changed file that git was told to overlook",)]


def test_a_submodule_counts_only_commits_that_were_made_in_this_worktree(desk, repo, new, tmp_path):
    git(repo, "submodule", "add", make_repository(tmp_path / "library"), "library")
    commit(repo / "library")
    commit(repo)
    task, path = new()
    assert risks(desk, task) == [()]
    commit(path / "library")
    commit(path)
    assert risks(desk, task) == [("1 commit that only a submodule or clone in it has",)]


def test_a_program_in_the_folder_is_named_and_left_running(stead, new):
    _, path = new()
    with subprocess.Popen(["cat"], cwd=path / "src", stdin=subprocess.PIPE) as cat:
        assert f"will not be stopped: cat (pid {cat.pid})\n" in question(stead, "rm", "feature")
        stead("rm", "feature", "--yes")
        assert cat.poll() is None


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_pipeline_is_told_from_the_other_programs_of_its_script(tmp_path, monkeypatch, platform):
    script = "sleep 600 & echo $!; sleep 0.5; sh -c 'echo $$ >&2; exec cat' | cat | cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, **pipes) as shell:
        stranger, asker = int(shell.stdout.readline()), int(shell.stdout.readline())
        try:
            until(lambda: len(psutil.Process(shell.pid).children()) == 4)
            monkeypatch.setattr(programs, "sys", SimpleNamespace(platform=platform))
            asked_by = Asker(socket.gethostname(), asker)
            until(lambda: programs.Programs(asked_by).working_in(tmp_path) == [f"sleep (pid {stranger})"])
        finally:
            os.kill(stranger, signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a path be followed upward")
def test_a_program_deeper_than_any_path_is_named(desk, new):
    task, path = new()
    descend = "import os\nos.makedirs('build'); os.chdir('build')\n"
    descend += "for _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)\nprint(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", descend], cwd=path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as deep:
        deep.stdout.readline()
        found = risks(desk, task)
        assert upkeep._is_unused(path.parent / "elsewhere") and not upkeep._is_unused(path)
        deep.communicate(b"\n")
    assert f"(pid {deep.pid})" in str(found)


def test_the_ended_processes_of_a_deleted_project_are_listed_again_once_it_is_restored(stead, project):
    stead("run", project.name, "--", "true")
    stead("project", "rm", project.name, "--yes")
    assert stead.json("ps") == []
    stead("restore", project.name)
    assert len(stead.json("ps")) == 1


def test_the_callers_own_shell_and_pipeline_are_no_news(stead, new):
    _, path = new()
    subprocess.run(["sh", "-c", f"{shlex.join(STEAD)} rm feature 2>&1 | cat | cat"], cwd=path, check=True)
    assert not path.exists()


def test_what_commands_left_in_the_background_is_named_and_a_running_one_once(stead, desk, new):
    task, _ = new()
    workspace_id = desk.tasks.get(task).workspace_id
    desk.processes.wait(desk.processes.start(workspace_id, ["sh", "-c", "cd /; sleep 600 >/dev/null 2>&1 &"]).id)
    desk.processes.start(workspace_id, ["sh", "-c", "cat; :"], name="agent", open_input=True)
    until(lambda: "sleep" in str(risks(desk, task)))
    running, left = risks(desk, task)[0]
    assert running == "running, and will be stopped: agent"
    assert left.startswith("left in the background by its commands, and will be stopped: sleep (pid ")
    assert left.count("pid") == 1


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_tmux_server_is_named_with_the_sessions_that_others_began(stead, desk, new, tmp_path):
    task, _ = new()
    tmux = ["tmux", "-f", "/dev/null", "-S", str(tmp_path / "tmux"), "new-session", "-d"]
    desk.processes.wait(desk.processes.start(desk.tasks.get(task).workspace_id, [*tmux, "sleep", "600"]).id)
    subprocess.run([*tmux, "tail", "-f", "/dev/null"], cwd=tmp_path, check=True)
    asked = question(stead, "rm", "feature")
    assert all(name in asked for name in ("will be stopped: tmux", "sleep", "tail")) and "not be stopped" not in asked


def test_deleting_a_project_names_what_it_stops_in_every_checkout_whoever_started_it(
    stead, remote_site, repo, tmp_path, closing
):
    git(repo, "worktree", "add", tmp_path / "by-hand")
    desk, other = remote_site.desk, closing(remote_site.open_desk(tmp_path / "other"))
    for each in (desk, other):
        each.projects.add(repo, host="box", name="app")
    for owner, place, name in ((desk, "by-hand", "agent"), (other, "main", "server")):
        owner.processes.start(owner.workspaces.find(place).id, ["cat"], name=name, open_input=True)
    asked = question(stead, "project", "rm", "app")
    assert f"{tmp_path / 'by-hand'}: agent" in asked and f"{repo}: server" in asked
    said = stead("project", "rm", "app", "--yes").stderr
    assert "Stopped in" in said and "agent" in said and "untouched" not in said


def test_with_the_host_away_it_says_that_there_may_be_more(local_site, desk, project, new):
    task, path = new()
    commit(path)
    desk.refresh()
    local_site.stop_host()
    assert risks(desk, task, delete_branch=True) == [(ONE_COMMIT, "host local is away, so there may be more")]
    assert desk.projects.preview_delete(project.id).doubts == ("host local is away, so this may stop more",)


@pytest.mark.parametrize("news", ["task", "process", "process in the main checkout"])
def test_nothing_is_deleted_if_more_would_go_than_was_shown(desk, project, new, news):
    task, path = new()
    plan = desk.projects.preview_delete(project.id)
    if news == "task":
        new("later")
    else:
        workspace = desk.workspaces.find("feature" if news == "process" else "main")
        desk.processes.start(workspace.id, ["cat"], name="later", open_input=True)
    with pytest.raises(Busy, match="later"):
        desk.deletions.carry_out(plan)
    assert desk.tasks.get(task) and path.exists() and not desk.resources.pending()


def test_a_commit_after_the_preview_keeps_the_branch(desk, repo, new):
    task, path = new()
    plan = desk.tasks.preview_delete(task, delete_branch=True)
    tip = commit(path)
    desk.refresh()
    desk.deletions.carry_out(plan)
    desk.sync()
    assert not path.exists() and git(repo, "rev-parse", "feature") == tip
