from pathlib import Path

import pytest

from stead import InvalidInput, NotReady
from stead.hostnode.checkpoints import handlers
from tests.support.git import git, write
from tests.support.waiting import until


def test_take_and_history_on_each_link(site, repo, monkeypatch):
    desk = site.desk
    workspace = desk.workspaces.get(desk.tasks.create(desk.projects.add(repo, host=site.host).id, "fix").workspace_id)
    (first,) = until(lambda: desk.checkpoints.history(workspace.id))
    write(workspace.path, {"caf\udce9": "new\n"})
    taken = [desk.checkpoints.take(workspace.id, f"step {number}") for number in range(5)]
    assert taken[0].changed.paths == ["caf\udce9"]
    assert desk.checkpoints.take(workspace.id) == taken[-1]
    assert desk.checkpoints.history(workspace.id) == [*reversed(taken), first]
    monkeypatch.setattr(handlers, "_PAGE_MARGIN_BYTES", 2**40)
    assert desk.checkpoints.history(workspace.id) == [*reversed(taken), first]
    assert desk.checkpoints.history(workspace.id, limit=2) == [taken[4], taken[3]]
    with pytest.raises(InvalidInput, match="200 characters"):
        desk.checkpoints.take(workspace.id, "x" * 201)
    assert [use.checkpoint_bytes > 0 for use in desk.housekeeping.disk_use(host=site.host).hosts] == [True]


def test_a_workspace_that_stead_did_not_make_has_them_while_it_has_a_task(local_site, project, repo, tmp_path):
    desk = local_site.desk
    git(repo, "worktree", "add", tmp_path / "by-hand")
    workspace = desk.workspaces.register(tmp_path / "by-hand")
    in_place = desk.tasks.create(project.id, "in place", in_place=True)
    until(lambda: desk.checkpoints.history(in_place.workspace_id))
    assert desk.checkpoints.history(workspace.id) == []

    local_site.stop_host()
    desk.tasks.create(project.id, "by hand", workspace_id=workspace.id)
    local_site.start_host()
    desk.tasks.delete(in_place.id)
    desk.refresh()
    until(lambda: desk.checkpoints.history(workspace.id))
    for folder in (repo, tmp_path / "by-hand"):
        write(folder, {"new": "new\n"})
    until(lambda: len(desk.checkpoints.history(workspace.id)) == 2)
    assert len(desk.checkpoints.history(in_place.workspace_id)) == 1


def test_a_plain_folder_has_none(desk, tmp_path):
    (tmp_path / "plain").mkdir()
    with pytest.raises(NotReady, match="not a git repository"):
        desk.checkpoints.take(desk.workspaces.register(tmp_path / "plain").id)


def test_the_commands(desk, project, stead):
    path = Path(desk.workspaces.get(desk.tasks.create(project.id, "fix").workspace_id).path)
    write(path, {"bell\a": "new\n"})
    git(path, "init", "nested")
    result = stead("checkpoint", "fix", "-m", "tests pass")
    assert "tests pass" in result.stdout
    assert "bell\\x07" in result.stdout
    assert "not saved: nested" in result.stderr
    (newest,) = stead.json("history", "fix", "-n", "1")
    assert newest.keys() >= {"id", "at", "cause", "label", "changed"}
    assert newest["id"] in result.stdout
