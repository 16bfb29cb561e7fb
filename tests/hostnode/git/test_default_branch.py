import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.default_branch import DefaultBranch, default_branch
from stead.hostnode.git.reader import RefReader
from tests.support.git import git, make_repository


def found_in(path):
    return default_branch(RefReader(checkout_at(path).common_dir))


@pytest.fixture(params=["sha1", "sha256"])
def source(request, tmp_path):
    """Libgit2 reads the first kind, and the git command the second."""
    return make_repository(tmp_path / "source", init_args=("-b", "trunk", f"--object-format={request.param}"))


@pytest.mark.parametrize("remote", ["origin", "company/hub"])
def test_the_remotes_head_wins_over_main_and_over_what_is_checked_out(source, tmp_path, remote):
    git(tmp_path, "clone", "--origin", remote, source, "clone")
    clone = tmp_path / "clone"
    git(clone, "switch", "-c", "main")
    assert found_in(clone) == DefaultBranch("trunk", "refs/heads/trunk", f"refs/remotes/{remote}/trunk")
    git(clone, "branch", "-D", "trunk")
    assert found_in(clone).refs == (f"refs/remotes/{remote}/trunk",)


def test_a_remote_head_that_leads_nowhere_is_passed_over(source, tmp_path):
    git(tmp_path, "clone", source, "clone")
    git(tmp_path / "clone", "branch", "master")
    git(tmp_path / "clone", "update-ref", "-d", "refs/remotes/origin/trunk")
    assert found_in(tmp_path / "clone") == DefaultBranch("master", "refs/heads/master", None)


def test_a_bare_repository_names_its_own(source, tmp_path):
    git(source, "branch", "main")
    git(tmp_path, "clone", "--bare", source, "bare.git")
    assert found_in(tmp_path / "bare.git") == DefaultBranch("trunk", "refs/heads/trunk", None)


def test_what_is_checked_out_counts_last(source):
    assert found_in(source) == DefaultBranch("trunk", "refs/heads/trunk", None, is_guess=True)
    git(source, "switch", "--detach")
    assert found_in(source) is None
    git(source, "config", "init.defaultBranch", "develop")
    for name in ("master", "main", "develop"):
        git(source, "branch", name)
        assert found_in(source).name == name
