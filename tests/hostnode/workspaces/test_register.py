import os
import shutil

import msgspec
import pytest

from stead.messages.errors import InvalidInput, UnknownPath
from stead.messages.workspace import Register, Registered, Unregister, WorkspaceKind
from tests.support.direct_host import new_id
from tests.support.git import git, make_repository


def test_any_path_inside_a_repository_registers_it_once(host, repo, repo_id, tmp_path):
    (tmp_path / "link").symlink_to(repo)
    for path in (repo / "src", repo / "README.md", repo / ".git" / "refs", tmp_path / "link"):
        assert host.register(path) == repo_id
    assert list(host.records.all()) == [repo_id]
    assert host[repo_id].path == str(repo)


def test_the_reply_comes_after_the_look(host, repo, repo_id):
    assert host[repo_id].git.head == git(repo, "rev-parse", "HEAD")
    assert host.registry.has_looked(repo_id)


def test_a_worktree_brings_its_repository_and_stays_listed_when_gone(host, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "side")
    side = host.call(Register(str(tmp_path / "side")))
    assert (host[side.id].origin, host.path(side.repository_id)) == ("registered", repo)
    git(repo, "worktree", "remove", tmp_path / "side")
    assert host.status(side.id) == "missing"


def test_a_plain_folder_is_found_under_the_hosts_home(host, tmp_path):
    notes = tmp_path / "user" / "notes"
    notes.mkdir()
    folder_id = host.register("~/notes")
    assert (host[folder_id].kind, host.register(notes)) == ("directory", folder_id)
    notes.rmdir()
    assert host.status(folder_id) == "missing"
    notes.mkdir()
    assert host.status(folder_id) == "ready"


def test_a_path_that_cannot_be_used_is_refused(host, tmp_path):
    for path, error in (("relative", InvalidInput), ("/a\0b", InvalidInput), (tmp_path / "nowhere", UnknownPath)):
        with pytest.raises(error):
            host.register(path)
    with pytest.raises(UnknownPath, match="not in a git repository"):
        host.register(tmp_path, require_git=True)
    assert not host.records.all()


def test_a_path_that_is_not_text_works(host, tmp_path):
    odd = make_repository(tmp_path / os.fsdecode(b"caf\xe9 a:b"))
    made = host.create(host.register(odd))
    assert host.status(made) == "ready"


def test_stamps_bring_every_id_back_after_a_lost_registry(host, repo, repo_id, tmp_path):
    made = host.create(repo_id)
    git(repo, "worktree", "add", tmp_path / "side")
    adopted, branch_ids, before = host.id_at(tmp_path / "side"), host.branch_ids(repo_id), host[made]
    before = msgspec.structs.replace(before, start_notes=None)  # only the registry has these
    host.restart(lose_registry=True)
    assert not host.registry.has_looked(repo_id)
    assert host.register(repo, known_id=repo_id) == repo_id
    assert (host.id_at(tmp_path / "side"), host.branch_ids(repo_id), host[made]) == (adopted, branch_ids, before)


def test_a_known_id_is_listed_as_missing_until_its_repository_returns(host, repo, repo_id, tmp_path):
    host.restart(lose_registry=True, meanwhile=lambda: repo.rename(tmp_path / "away"))
    make_repository(repo)
    assert host.call(Register(str(repo), known_id=repo_id)) == Registered(repo_id, repo_id)
    assert (host[repo_id].status, host.registry.has_looked(repo_id)) == ("missing", False)
    shutil.rmtree(repo)
    (tmp_path / "away").rename(repo)
    assert (host.status(repo_id), host.registry.has_looked(repo_id)) == ("ready", True)


def test_a_known_folder_keeps_its_id(host, tmp_path):
    known = new_id()
    assert host.register(tmp_path, known_id=known, known_kind=WorkspaceKind.DIRECTORY) == known
    assert host[known].status == "ready"


@pytest.mark.parametrize("lose_registry", [False, True])
def test_a_copied_repository_is_a_new_one_and_has_no_claim_on_the_worktrees(host, repo, repo_id, lose_registry):
    made = host.create(repo_id)
    copy = shutil.copytree(repo, repo.with_name("copy"), symlinks=True)
    host.restart(lose_registry=lose_registry)
    copy_id = host.register(copy)
    assert host.register(repo) == repo_id != copy_id
    assert (list(host.records.all(copy_id)), host.status(made)) == ([copy_id], "ready")


def test_a_new_repository_at_an_old_place_is_a_new_resource(host, repo, repo_id):
    shutil.rmtree(repo)
    assert host.register(make_repository(repo)) != repo_id
    assert host.status(repo_id) == "missing"


def test_a_moved_repository_keeps_its_id_when_registered(host, repo, repo_id, tmp_path):
    repo.rename(tmp_path / "moved")
    assert host.register(tmp_path / "moved") == repo_id
    assert (host.path(repo_id), host[repo_id].git.branch) == (tmp_path / "moved", "main")


def test_a_copy_of_a_worktrees_folder_is_refused(host, repo_id, tmp_path):
    shutil.copytree(host.path(host.create(repo_id)), tmp_path / "copy")
    with pytest.raises(UnknownPath, match="moved or copied"):
        host.register(tmp_path / "copy")


def test_unregister_forgets_without_touching_the_disk_or_the_ids(host, repo, repo_id):
    made = host.create(repo_id)
    for _ in range(2):
        host.call(Unregister(repo_id))
    assert (host.records.all(), host.branch_ids(repo_id), host.registry.has_looked(repo_id)) == ({}, {}, False)
    assert (host.register(repo), host.status(made)) == (repo_id, "ready")
