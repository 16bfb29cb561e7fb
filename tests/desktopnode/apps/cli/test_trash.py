import shutil
from pathlib import Path

from stead.desktopnode.apps.cli import common
from tests.support.git import git, write
from tests.support.trash_host import publish
from tests.support.waiting import until


def deleted(desk, project, name, files=None):
    task = desk.tasks.create(project.id, name)
    path = Path(desk.workspaces.get(task.workspace_id).path)
    write(path, files or {})
    desk.refresh()
    desk.tasks.delete(task.id)
    desk.resources.wait_deleted(task.workspace_id)
    return path


def test_trash_lists_unsaved_work_and_restore_prints_the_workspace(stead, desk, project):
    path = deleted(desk, project, "[bold]fix", {"new": "x"})
    assert all(words in stead("trash").stdout for words in ("[bold]fix", "1 untracked file", ".stead/trash/"))
    assert [item["path"] for item in stead.json("trash", "ls", "--cached")] == [str(path)]
    back = stead.json("restore", "[bold]fix")
    assert (back["path"], back["status"], back["tasks"][0]["name"]) == (str(path), "ready", "[bold]fix")
    assert stead.json("restore", "[bold]fix", code=1)["error"]["code"] == "not-found"


def test_restore_says_what_had_to_differ(stead, desk, project):
    deleted(desk, project, "fix").mkdir()
    result = stead("restore", "fix")
    assert result.stdout.endswith("/fix-restored\n")
    assert "path was not free" in result.stderr


def test_empty_says_what_will_be_gone_and_takes_only_what_is_chosen(stead, desk, project):
    deleted(desk, project, "one", {"new": "x", ".env": "y"}), deleted(desk, project, "two")
    error = stead.json("trash", "empty", code=1)["error"]
    assert error["code"] == "needs-confirmation"
    assert "1 untracked file, 1 ignored file" in error["message"]
    stead("trash", "--project", "other", "empty", "--yes", code=2)
    assert stead.json("trash", "empty", "--older-than", "1", "--yes")["emptied"] == []
    stead("trash", "empty", "one", "--yes")
    assert [item.name for item in desk.trash.list()] == ["two"]


def test_size_is_mentioned_only_once_it_is_large(desk, project, capsys, monkeypatch):
    deleted(desk, project, "big", {"data": "x" * 100_000})
    until(desk.trash.total_bytes, 120)
    common.mention_trash_size(desk)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(common, "_LARGE_TRASH_BYTES", 100_000)
    common.mention_trash_size(desk)
    assert "The trash holds" in capsys.readouterr().err


def test_fresh_clone_takes_the_old_repositorys_place(stead, repo):
    remote = publish(repo)
    stead("new", "fix", cwd=repo)
    assert "Its branch fix stays" in stead("rm", "fix", "--yes").stderr
    shutil.rmtree(repo)
    git(repo.parent, "clone", remote, repo)
    stead("project", "add", repo)
    until(lambda: [row["status"] for row in stead.json("ls")] == ["ready"])
    assert [item["project"] for item in stead.json("trash")] == [repo.name]
    assert stead.json("restore", "fix")["tasks"][0]["name"] == "fix"


def test_the_branch_that_is_said_to_stay_is_one_that_exists(stead, desk, project):
    renamed, gone = (desk.workspaces.get(desk.tasks.create(project.id, name).workspace_id).path for name in "ab")
    git(renamed, "branch", "--move", "later")
    git(gone, "checkout", "--quiet", "--detach")
    git(gone, "branch", "--delete", "b")
    said = stead("rm", "a", "b", "--yes").stderr
    assert "Its branch later stays" in said and said.count("Its branch") == 1
