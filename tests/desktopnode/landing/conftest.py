import pytest

from tests.support.landing import Shop


@pytest.fixture(autouse=True)
def no_spares(sealed, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")


@pytest.fixture
def shop(desk, repo):
    return Shop(desk, repo)
