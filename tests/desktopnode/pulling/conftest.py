import pytest

from tests.support.far_shop import FarShop
from tests.support.git import git
from tests.support.two_hosts import both  # noqa: F401


@pytest.fixture(autouse=True)
def no_spares(sealed, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "--fetch", "origin", tmp_path / "origin.git")
    git(repo, "branch", "--set-upstream-to", "origin/main")
    return tmp_path / "origin.git"


@pytest.fixture
def shop(both, repo, origin, tmp_path):  # noqa: F811
    return FarShop(both.desk, repo, tmp_path / "far")
