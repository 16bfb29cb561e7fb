import json
import os
from pathlib import Path

import pytest

from stead import InvalidInput, SentFileState
from tests.support.git import commit, git, write
from tests.support.two_hosts import cloned, task_on_box
from tests.support.waiting import until


@pytest.fixture
def secrets(repo):
    commit(repo, {".stead.toml": 'copy = [".env", "build/*.key"]\n'})
    write(repo, {".env": "TOKEN=hunter2"})


def holding(folder, secret):
    return [file for file in folder.rglob("*") if file.is_file() and secret in file.read_bytes()]


def test_only_agreed_files_go_and_follow_their_changes_until_that_is_withdrawn(both, repo, secrets, tmp_path):
    project, there = cloned(both, repo, tmp_path / "there")
    projects = both.desk.projects
    made = task_on_box(both, project, "before")
    assert [".env. To send it: stead project send-files" in note for note in made.start_notes] == [True]
    assert holding(there, b"hunter2") == holding(both.host_home, b"hunter2") == []

    with pytest.raises(InvalidInput):
        projects.send_files(project.id, "box", ["README.md"])
    [sent] = projects.send_files(project.id, "box")
    assert (sent.path, sent.state, sent.agreed) == (".env", SentFileState.SAME, True)
    assert holding(there, b"hunter2") == [there / ".env"] and (there / ".env").stat().st_mode & 0o777 == 0o600
    assert holding(both.host_home, b"hunter2") == holding(both.desk_home, b"hunter2") == []

    write(repo, {".env": (changed := os.urandom(600_000)), "build/new.key": "later"})
    made = task_on_box(both, project, "after")
    assert Path(made.path, ".env").read_bytes() == changed and not (there / "build").exists()
    assert ["build/new.key" in note for note in made.start_notes] == [True]

    projects.send_files(project.id, "box")
    write(there, {"build/new.key": "the host's"})
    assert [file.state for file in projects.send_files(project.id, "box")] == [SentFileState.SAME, SentFileState.OWN]
    assert projects.withdraw_files(project.id, "box") == [".env"]
    assert not Path(task_on_box(both, project, "withdrawn").path, ".env").exists()
    assert (there / "build/new.key").read_text() == "the host's"


@pytest.mark.parametrize("is_forgotten", [True, False])
def test_another_machine_under_an_old_name_needs_its_own_agreement(both, repo, secrets, is_forgotten):
    project, there = cloned(both, repo, repo.with_name("there"))
    both.desk.projects.send_files(project.id, "box")
    both.stop_host()
    if is_forgotten:
        both.desk.hosts.forget("box")
        both.desk.hosts.add("box")
    else:
        both.host_home = both.host_home.with_name("another")
    both.start_host()
    write(repo, {".env": "TOKEN=rotated"})
    project = both.desk.projects.add(there, host="box", name=project.name)
    task_on_box(both, project, "work")
    assert holding(there, b"rotated") == holding(both.host_home, b"rotated") == []


def test_a_move_or_a_copy_takes_no_secret_along(both, repo, secrets):
    project, _ = cloned(both, repo)
    task = both.desk.tasks.create(project.id, "work")
    until(Path(both.desk.workspaces.get(task.workspace_id).path, ".env").exists)
    both.desk.tasks.create(project.id, "copy", host="box", copy_of=task.workspace_id)
    both.desk.moving.move(task.id, "box")
    assert both.desk.tasks.require(task.id).host == "box" and holding(both.host_home, b"hunter2") == []


def test_no_link_is_followed_and_an_older_checkout_ignores_what_arrives(both, repo, secrets, tmp_path):
    project, there = cloned(both, repo)
    (tmp_path / "outside").mkdir()
    (there / "build").symlink_to(tmp_path / "outside")
    commit(repo, {".gitignore": ".env\nbuild/\n*.pem\n", ".stead.toml": 'copy = ["*.pem", "build"]\n'})
    write(repo, {"a [1].pem": "key", "build/b": "key"})
    sent = both.desk.projects.send_files(project.id, "box")
    assert [file.state for file in sent] == [SentFileState.SAME, SentFileState.OWN]
    assert os.listdir(tmp_path / "outside") == [] and git(there, "status", "--porcelain") == "?? build"


def test_the_commands_ask_first_and_yes_to_a_clone_sends_no_secret(both, stead, repo, secrets):
    assert "--yes" in stead("new", "work", "--host", "box", cwd=repo, code=1).stderr
    git(repo, "switch", "--quiet", "--create", "topic")
    tip = commit(repo)
    result = stead("new", "work", "--host", "box", "--yes", "--json", cwd=repo)
    assert json.loads(result.stdout)["git"]["head"] == tip and "stead project send-files" in result.stderr
    assert ".env" in stead("project", "send-files", repo.name, "--host", "box", code=1).stderr
    assert holding(both.host_home, b"hunter2") == []
    [sent] = stead.json("project", "send-files", repo.name, "--host", "box", "--yes")
    assert (sent["path"], sent["state"]) == (".env", "same")
