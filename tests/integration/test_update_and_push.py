"""`update` and `push` from a desktop."""

from pathlib import Path

from stead import SetupState
from tests.support.git import commit, git, write
from tests.support.installers import settings
from tests.support.workspace_host import write_script


def test_an_update_prepares_again_only_for_new_inputs_and_is_pushed(remote_site, repo, tmp_path):
    desk = remote_site.desk
    scripts = '[scripts]\nsetup = "echo setup >> .env"\n'
    commit(repo, {".stead.toml": settings("cat lock >> .env", ["lock"]) + scripts, "lock": "one\n"})
    git(tmp_path, "clone", "-q", repo, "clone")
    project = desk.projects.add(tmp_path / "clone", host="box")
    workspace = desk.workspaces.get(desk.tasks.create(project.id, "fix", host="box").workspace_id)
    desk.activation.trust(workspace.id, desk.activation.scripts(workspace.id))
    desk.activation.wait(workspace.id)
    commit(workspace.path, {"own": "own\n"})
    for files in ({"other": "other\n"}, {"lock": "two\n"}):
        commit(repo, files)
        updated = desk.updating.update(workspace.id)
        assert desk.workspaces.get(workspace.id).git.head == updated.head
        assert desk.activation.wait(workspace.id).setup is SetupState.DONE
    assert Path(workspace.path, ".env").read_text() == "one\nsetup\ntwo\n"
    assert desk.pushing.push(workspace.id).commit == git(repo, "rev-parse", "fix") == updated.head


def test_one_task_that_fails_holds_up_no_other_and_the_base_is_fetched_once(desk, stead, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, "clone")
    project = desk.projects.add(tmp_path / "clone")
    clashing, other = (
        desk.workspaces.get(desk.tasks.create(project.id, name).workspace_id) for name in ("clashing", "other")
    )
    commit(clashing.path, {"README.md": "own\n"})
    tip = commit(repo, {"README.md": "base\n"})
    counting = write_script(tmp_path / "upload", f'echo >> {tmp_path}/fetches; exec git upload-pack "$@"')
    git(other.path, "config", "remote.origin.uploadpack", counting)

    result = stead.json("update", "--all", code=1)

    assert [(each["workspace_id"], each["head"]) for each in result["updated"]] == [(other.id, tip)]
    ((name, error),) = [(each["name"], each["error"]) for each in result["failed"]]
    assert (name, error["code"], error["hint"]) == ("clashing", "merge-conflict", "stead update clashing --resolve")
    assert (tmp_path / "fetches").read_text() == "\n"
    said = stead("update", "nobody", "clashing", "--resolve", code=1).stderr
    assert all(words in said for words in ("[not-found]", "\n  README.md\n", "rewind clashing before-update"))
    assert "once solved: stead update clashing --resolve" in stead("show", "clashing").stdout
    write(clashing.path, {"README.md": "both\n"})
    assert "is under way" in stead("update", "--all", "--resolve", code=1).stderr
    assert "its update is finished" in stead("update", "clashing", "--resolve").stderr
    assert git(clashing.path, "show", "clashing:README.md") == "both"
