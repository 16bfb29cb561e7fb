import pytest

from stead.hostnode.git import command, profiles
from stead.messages.housekeeping import CheckLanded
from tests.support.git import commit, git
from tests.support.workspace_host import write_script


@pytest.fixture
def partial_clone(repo, tmp_path):
    """Its `origin/main` has changed README.md, and the new content is not here."""
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", repo.as_uri(), "partial")
    commit(repo, {"README.md": "zero\none\ntwo\n"})
    git(tmp_path / "partial", "fetch")
    return tmp_path / "partial"


@pytest.fixture
def contacted(partial_clone, tmp_path):
    """Exists once git has turned to the remote."""
    script = write_script(tmp_path / "upload-pack", f'touch {tmp_path}/contacted; exec git upload-pack "$@"')
    git(partial_clone, "config", "remote.origin.uploadpack", script)
    return tmp_path / "contacted"


@pytest.mark.parametrize(("name", "fetches"), [("ORDINARY", True), ("ASKING", False), ("PLUMBING", False)])
def test_whether_a_profile_fetches_what_a_partial_clone_lacks(partial_clone, contacted, name, fetches):
    arguments = ("cat-file", "blob", "origin/main:README.md")
    result = command.git(partial_clone / ".git", *arguments, profile=getattr(profiles, name), ok_codes=None)
    assert (result.code == 0, contacted.exists()) == (fetches, fetches)


def test_asking_whether_work_has_landed_fetches_nothing(host, partial_clone, contacted):
    made = host.create(host.register(partial_clone))
    commit(host.path(made), {"README.md": "one\ntwo\nthree\n"})
    assert (host.call(CheckLanded(made)).has_landed, contacted.exists()) == (False, False)
