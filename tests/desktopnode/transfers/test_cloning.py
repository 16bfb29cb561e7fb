import os
import shutil
from pathlib import Path

from tests.support.git import commit, git, make_repository
from tests.support.two_hosts import add_submodule, needs_lfs, refs, send_commits


def cloned(both, repo, path=None, **options):
    project = both.desk.projects.clone(both.desk.projects.add(repo).id, "box", path, **options)
    return project, Path(project.repository_on("box").path)


def test_only_what_the_other_lacks_travels_either_way_and_no_ref_changes(both, repo):
    commit(repo, {"big": os.urandom(200_000)})
    project, there = cloned(both, repo)
    assert git(there, "status", "--porcelain") == "" and (there / "big").exists()
    here_tip, there_tip = commit(repo, {"a": "here"}), commit(there, {"b": "there"})
    before = refs(repo), refs(there)
    assert 0 < send_commits(both.desk, project, "local", "box", here_tip) < 2000
    assert 0 < send_commits(both.desk, project, "box", "local", there_tip) < 2000
    assert send_commits(both.desk, project, "local", "box", here_tip) == 0
    assert (git(there, "show", f"{here_tip}:a"), git(repo, "show", f"{there_tip}:b")) == ("here", "there")
    assert (refs(repo), refs(there)) == before


@needs_lfs
def test_nested_submodules_and_large_files_come_too_and_reach_worktrees(both, repo, tmp_path):
    git(repo, "lfs", "install")
    tracked = {".gitattributes": "*.bin filter=lfs -text\n"}
    inner = make_repository(tmp_path / "gone/inner", {"deep": "deep", **tracked, "inner.bin": "inner large"})
    middle = make_repository(tmp_path / "gone/middle")
    add_submodule(middle, inner, "inner")
    add_submodule(repo, middle, "libs/middle")
    commit(repo, {**tracked, "data.bin": "large"})
    shutil.rmtree(tmp_path / "gone")
    notes = []
    project, there = cloned(both, repo, on_note=notes.append)
    task = both.desk.tasks.create(project.id, "work", host="box")
    for root in (there, Path(both.desk.workspaces.get(task.workspace_id).path)):
        assert (root / "data.bin").read_text() == "large"
        assert (root / "libs/middle/inner/inner.bin").read_text() == "inner large"
        assert git(root, "status", "--porcelain") == ""
    assert notes == []

    inner_tip = commit(root / "libs/middle/inner", {"deep": "deeper"})
    commit(root / "libs/middle")
    send_commits(both.desk, project, "box", "local", tip := commit(root, {"data.bin": "larger"}))
    assert git(repo / "libs/middle/inner", "show", f"{inner_tip}:deep") == "deeper"
    assert git(repo, "cat-file", "--filters", f"{tip}:data.bin") == "larger"
