"""A worktree's whole life under the settings and formats that newer versions of git bring."""

import os
import threading

import pytest

from stead.hostnode.git.branch_use import holder_of
from stead.hostnode.git.checkout import checkout_at
from stead.messages.errors import RemovalRefused
from tests.support.git import commit, git, make_repository, needs_git, write
from tests.support.waiting import until
from tests.support.workspace_host import RestoringHost, worktrees, write_script

SETTINGS = [
    "safe.bareRepository=explicit",
    "feature.manyFiles=true",
    "core.preferSymlinkRefs=true",
    pytest.param("init.defaultObjectFormat=sha256", marks=needs_git(2, 47)),
    pytest.param("init.defaultRefFormat=reftable", marks=needs_git(2, 47)),
    pytest.param("worktree.useRelativePaths=true", marks=needs_git(2, 48)),
    pytest.param("init.defaultSubmodulePathConfig=true", marks=needs_git(2, 54)),
]


@pytest.fixture
def spares_setting():
    return "1"


@pytest.fixture
def host_class():
    return RestoringHost


def set_globally(setting):
    git(".", "config", "--global", *setting.split("="))


@pytest.mark.parametrize("is_bare", [False, True], ids=["with a submodule", "bare"])
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.long
def test_a_worktree_is_made_observed_deleted_and_restored(host, tmp_path, setting, is_bare):
    set_globally(setting)
    source = make_repository(tmp_path / "app")
    if is_bare:
        git(tmp_path, "clone", "--bare", source, source := tmp_path / "app.git")
    else:
        git(source, "submodule", "add", make_repository(tmp_path / "library"), "library")
        commit(source)
    source_id = host.register(source)
    spare = until(lambda: list(host.home.glob("spares/*/*/ready")))[0].parent
    inode = (spare / "work/tree/README.md").stat().st_ino
    path = host.path(made := host.create(source_id))
    assert ((path / "README.md").stat().st_ino, (path / "library/README.md").exists()) == (inode, not is_bare)

    tip = commit(path, {"new": "new\n"})
    write(path, {"README.md": "edited\n", **({} if is_bare else {"library/README.md": "edited\n"})})
    status = git(path, "status", "--porcelain")
    assert (host.status(made), host[made].problem, host[source_id].problem) == ("ready", "", "")
    state = host[made].git
    assert (state.branch, state.head, state.ahead, state.dirty) == ("fix-login", tip, 1, True)
    assert holder_of(checkout_at(source).common_dir, "fix-login") == path

    host.delete(made)
    restored = host.restore_only_entry()
    assert (host.status(restored), host[restored].git.head) == ("ready", tip)
    assert git(path, "status", "--porcelain") == status


def test_a_bare_repository_among_a_projects_files_is_only_files(host, repo, repo_id, tmp_path):
    git(repo, "clone", "--bare", repo, "fixture.git")
    git(repo, "clone", "--bare", repo, "build/own.git")
    write(repo, {"fixture.git/refs/.keep": ""})
    write_script(repo / "fixture.git/hooks/post-checkout", f"touch {tmp_path}/ran")
    commit(repo)
    assert host.register(repo / "fixture.git") == repo_id
    assert host.register(repo / "build/own.git") != repo_id


@needs_git(2, 48)
def test_relative_links_stay_relative_and_survive_moves(host, tmp_path):
    set_globally("worktree.useRelativePaths=true")
    source = make_repository(tmp_path / "old/app")
    source_id = host.register(source)
    until(host.workspaces.spares.listing)
    made = host.create(source_id)
    assert not os.path.isabs((host.path(made) / ".git").read_text().removeprefix("gitdir: "))
    git(source, "worktree", "move", host.path(made), tmp_path / "old/moved")
    git(source, "worktree", "add", tmp_path / "old/by-hand")
    by_hand = host.id_at(tmp_path / "old/by-hand")
    assert host.id_at(tmp_path / "old/moved") == made

    (tmp_path / "old").rename(tmp_path / "new")
    assert host.register(tmp_path / "new/moved") == made
    assert (host.id_at(tmp_path / "new/app"), host.id_at(tmp_path / "new/by-hand")) == (source_id, by_hand)
    host.delete(made)
    assert worktrees(tmp_path / "new/app")[1:] == [tmp_path / "new/by-hand"]


@needs_git(2, 47)
def test_a_create_waits_for_a_reftable_that_another_git_has_locked(host, tmp_path):
    source = make_repository(tmp_path / "app", init_args=["--ref-format=reftable"])
    source_id = host.register(source)
    (lock := source / ".git/reftable/tables.list.lock").touch()
    other_git = threading.Timer(0.5, lock.unlink)
    host.on_stage = lambda verb, stage: stage == "add" and other_git.start()
    assert host.status(host.create(source_id)) == "ready"


@needs_git(2, 54)
@pytest.mark.parametrize("ref_format", ["files", "reftable"])
def test_refs_outside_the_repository_are_followed_and_never_left_behind(host, tmp_path, monkeypatch, ref_format):
    (tmp_path / "refs").mkdir()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_REFERENCE_BACKEND", f"{ref_format}://{tmp_path}/refs")
        source = make_repository(tmp_path / "app")
    path = host.path(made := host.create(host.register(source)))
    host.refresh()
    git(path, "switch", "--detach")
    tip = commit(path)
    assert (host.status(made), host[made].git.head, host[made].git.branch) == ("ready", tip, None)
    with pytest.raises(RemovalRefused, match="refStorage"):
        host.delete(made)
    assert (host.status(made), git(path, "rev-parse", "HEAD")) == ("ready", tip)
