"""What is emptied leaves no byte in the state folder, and what cannot be removed is named."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from stead import Busy, DesktopNode, Held
from stead.actors.state.store import Store
from stead.desktopnode.storage.schema import APPLICATION_ID, MIGRATIONS
from tests.support import fixtures
from tests.support.git import git, write

WORD = "zyxsecret"
# The index stores a word without the letters that it shares with the one before it.
TRACE = "xsecret"


def files_with_traces(home):
    """By another process, since closing a file drops the locks that SQLite holds on it in this one."""
    return subprocess.run(["grep", "-rlaF", "-D", "skip", TRACE, home], capture_output=True, text=True).stdout.split()


def talk_in(desk, task):
    """Among other messages, so that its own are moved from page to page."""
    talk = desk.conversations.create(task.id, f"{WORD} plan", ["echo", WORD])
    bystander = desk.tasks.create(desk.projects.find("other").id, "bystander", in_place=True)
    other = desk.conversations.create(bystander.id, "other")
    for number in range(30):
        desk.conversations.append(talk.id, "user", f"{WORD} {number} " * (1 + number**2))
        desk.conversations.append(other.id, "user", f"harmless {number}")
    desk.processes.wait(desk.conversations.start(talk.id).id)
    return talk


@pytest.fixture
def project(desk, project, tmp_path):
    (tmp_path / "other").mkdir()
    desk.projects.add(tmp_path / "other")
    return project


def test_a_removed_conversation_leaves_no_trace_while_another_desktop_is_open(stead, desk, project, home):
    talk = talk_in(desk, desk.tasks.create(project.id, "t"))
    assert files_with_traces(home)
    stead("conversation", "rm", talk.id, "--yes")
    assert files_with_traces(home) == []
    assert len(desk.conversations.search("harmless")) == 30


@pytest.mark.parametrize("way", ["worktree", "task", "project"])
def test_emptying_erases_all_that_was_deleted(stead, desk, project, home, way):
    task = desk.tasks.create(project.id, "t", in_place=way != "worktree")
    talk_in(desk, task)
    desk.tasks.rename(task.id, f"{WORD} task")
    if way != "task":  # a plain command belongs to the workspace, which stays
        desk.processes.wait(desk.processes.start(task.workspace_id, ["echo", WORD], name=WORD).id)
    if way == "project":
        desk.automations.create(project.id, WORD, "0 3 * * *", ["echo", WORD])
    stead(*(("project", "rm", project.name) if way == "project" else ("rm", task.id)), "--yes")
    assert [item["holds"] for item in stead.json("trash", "ls")] == [way]
    assert "conversations" in stead("trash", "empty", code=1).stderr
    assert "Emptied 1 item." in stead("trash", "empty", "--yes").stderr
    assert files_with_traces(home) == []
    assert desk.trash.list() == desk.processes.list() == []
    assert len(desk.conversations.search("harmless")) == 30


def test_a_task_outlasts_an_emptying_that_is_called_off(local_site, desk, project):
    talk = talk_in(desk, task := desk.tasks.create(project.id, "t"))
    desk.tasks.delete(task.id), desk.sync()
    local_site.stop_host()
    (item,) = desk.trash.empty()
    desk.core.tombstones.withdraw(item.host, item.id)
    local_site.start_host()
    desk.trash.restore("t")
    assert desk.conversations.get(talk.id).message_count == 30


def test_a_task_that_was_restored_since_it_was_listed_is_not_erased(desk, project):
    desk.tasks.delete((task := desk.tasks.create(project.id, "t", in_place=True)).id)
    (item,) = desk.trash.list()
    desk.trash.restore("t")
    assert (item.holds, desk.trash.empty([item]), desk.tasks.get(task.id)) == (Held.TASK, [], task)


def test_a_reader_that_holds_the_log_is_named_and_only_delays_it(stead, desk, project, home):
    talk = desk.conversations.create(desk.tasks.create(project.id, "t", in_place=True).id, WORD)
    with closing(apsw.Connection(str(home / "desktop.db"))) as reader:
        reader.execute("BEGIN; SELECT * FROM tasks").fetchall()
        with pytest.raises(Busy, match="another program"):
            desk.conversations.delete(talk.id)
    stead("ls")
    assert files_with_traces(home) == []


def test_the_upgrade_scrubs_what_the_first_format_had_deleted(home):
    home.mkdir(parents=True)
    with closing(Store(home / "desktop.db", APPLICATION_ID, MIGRATIONS[:1])) as old:
        old.change("INSERT INTO projects VALUES ('p', 'kept', 0, NULL)")
        old.change("INSERT INTO message_words (rowid, text) VALUES (1, ?)", WORD)
        old.change("DELETE FROM message_words WHERE rowid = 1")
    assert files_with_traces(home)
    with DesktopNode.open(home, local_host=False, connect=False) as desk:
        assert [project.name for project in desk.projects.list()] == ["kept"]
    assert files_with_traces(home) == []


@pytest.fixture
def unprivileged(stead, monkeypatch):
    """Root without its capabilities is refused what any user is, and so is the host that it starts."""
    if os.geteuid() == 0:
        drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        if not shutil.which("setpriv") or subprocess.run([*drop, "true"], capture_output=True).returncode:
            pytest.skip("root cannot give up its rights here")
        monkeypatch.setattr(fixtures, "STEAD", [*drop, *fixtures.STEAD])
    return stead


def test_locked_and_bottomless_folders_are_measured_and_emptied(unprivileged, repo, home):
    path = Path(unprivileged.json("new", "t", cwd=repo)["path"])
    for mode in (0o000, 0o400, 0o500, 0o300):
        write(path, {f"mode-{mode}/inner/file": "x"})
        (path / f"mode-{mode}").chmod(mode)
    dig = "import os\nfor _ in range(1200): os.mkdir('deeper'); os.chdir('deeper')\n"
    dig += "open('x', 'wb').write(os.urandom(10**7))"
    subprocess.run([sys.executable, "-c", dig], cwd=path, check=True)
    unprivileged("rm", "t", "--yes")
    assert unprivileged.json("trash", "ls")[0]["bytes"] > 10**7
    unprivileged("trash", "empty", "--yes")
    assert os.listdir(home / "trash") == []


@pytest.mark.parametrize("obstacle", ["another user's", "immutable"])
def test_what_cannot_be_removed_is_named_stays_listed_and_can_be_retried(unprivileged, repo, home, obstacle):
    stead = unprivileged
    path = Path(stead.json("new", "t", cwd=repo)["path"])
    write(path, {"a/.env": "x" * 500_000, "db/data": "x" * 100_000, "z/.env": "x" * 500_000})
    stead("rm", "t", "--yes")
    files = Path(stead.json("trash", "ls")[0]["location"])
    lock, unlock = (["chattr", "+i"], ["chattr", "-i"]) if obstacle == "immutable" else (["chown", "1"], ["chown", "0"])
    if not shutil.which(lock[0]) or subprocess.run([*lock, files / "db"], capture_output=True).returncode:
        pytest.skip(f"{lock[0]} is not allowed here")
    try:
        said = stead("trash", "empty", "--yes", code=1).stderr
        assert "db/data (" in said and "stead retry t" in said and "Emptied" not in said
        assert not list(home.rglob(".env"))
        stead("host", "stop")
        (item,) = (item for item in stead.json("trash", "ls") if item["holds"] == "worktree")
        assert 100_000 <= item["bytes"] < 200_000 and "db/data" in item["problem"]
        assert "cannot be restored" in stead("restore", item["id"], code=1).stderr
        stead("retry", "t", code=1)
    finally:
        subprocess.run([*unlock, *home.glob("trash/*/files/db")], check=True)
    stead("retry", "t")
    assert stead.json("trash", "ls") == os.listdir(home / "trash") == []


def test_emptying_leaves_no_name_in_the_receipts_of_earlier_restores(stead, project, home):
    stead("new", WORD, "--project", project.name, "--branch", "plain")
    for command in ("rm", "restore", "rm"):
        stead(command, WORD)
    stead("trash", "empty", "--yes")
    assert files_with_traces(home) == []


def test_emptying_a_project_takes_the_logs_of_its_hand_made_worktrees(stead, project, repo, home, tmp_path):
    git(repo, "worktree", "add", "--quiet", tmp_path / "by-hand")
    stead("run", "by-hand", "--", "echo", WORD)
    stead("project", "rm", project.name, "--yes")
    stead("trash", "empty", "--yes")
    assert files_with_traces(home) == []
