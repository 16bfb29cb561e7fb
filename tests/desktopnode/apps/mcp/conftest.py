import pytest

from tests.support.landing import Shop
from tests.support.mcp_client import McpClient


@pytest.fixture(autouse=True)
def no_spares(sealed, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")


@pytest.fixture
def shop(desk, repo):
    return Shop(desk, repo)


@pytest.fixture
def serve(local_site, closing):
    """`serve(folder)` starts a server there, with no variables unless they are given."""
    return lambda folder, **environment: closing(McpClient(local_site.open_desk(), folder, environment))


@pytest.fixture
def lead(shop):
    """The folder of the task that `mcp` runs in."""
    return shop.task("lead")


@pytest.fixture
def mcp(serve, lead):
    return serve(lead)
