import pytest

from tests.support.moving import Pair


@pytest.fixture
def unshared(remote_site, repo, monkeypatch):
    """Only `local` has the project."""
    monkeypatch.setenv("STEAD_SPARES", "0")
    with Pair(remote_site, repo) as running:
        yield running


@pytest.fixture
def pair(unshared):
    unshared.clone_to("box")
    return unshared
